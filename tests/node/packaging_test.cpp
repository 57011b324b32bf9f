#include "node/scripts.hpp"

namespace allot::test {

TEST_CASE("systemd finds no fault in the units") {
  const scratch place;
  std::string unit = runtime::read_file(source_dir() / "packaging/systemd/allot.service");
  // systemd looks for the program only where it would be installed.
  for (const std::string key : {"ExecStart=", "ExecReload="}) {
    unit.replace(unit.find(key + "allot ") + key.size(), 5, '"' + program().string() + '"');
  }
  place.write("allot.service", unit);
  place.write("allot-jobs.service",
              runtime::read_file(source_dir() / "packaging/systemd/allot-jobs.service"));
  const reply verdict =
      child_process{{{"systemd-analyze", "verify", place.folder() / "allot.service",
                      place.folder() / "allot-jobs.service"}}}
          .finish();
  if (verdict.code == 127) {
    WARN("Skipped: there is no systemd-analyze");
    return;
  }
  CHECK_FALSE(mentions(verdict.out + verdict.err, "allot"));
  CHECK(verdict.code == 0);
}

}  // namespace allot::test
