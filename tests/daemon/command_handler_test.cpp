#include "daemon/command_handler.hpp"

#include "support/catch.hpp"
#include "support/scratch.hpp"
#include "text/input_error.hpp"

namespace allot::test {
namespace {

/// Like the Slurm bridge, it does not say that it takes bookings.
class plain_host final : public runtime::host {
 public:
  explicit plain_host(runtime::daemon_base& base)
      : scheduler_{runtime::open_scheduler(base.config.setup.policy, base.config.setup)},
        roster_{base.config, base.store} {}

  runtime::any_scheduler& scheduler() override { return *scheduler_; }
  runtime::replica_roster& roster() override { return roster_; }
  void wake() override {}
  std::vector<runtime::job_entry> jobs(bool /*ended*/) override { return {}; }
  std::optional<runtime::job_entry> find_job(job_id /*id*/) override { return {}; }
  void handle(runtime::request& /*asked*/) override {}

 private:
  std::unique_ptr<runtime::any_scheduler> scheduler_;
  runtime::replica_roster roster_;
};

TEST_CASE("a host that takes no bookings refuses a config that lists one") {
  const scratch place;
  place.write("allot.toml",
              "\n[[bookings]]\nat = 2090-01-01T09:00:00Z\nlength = '1h'\nnodes = [0]");
  runtime::daemon_base base{
      place.folder() / "state",
      runtime::read_serve_config(place.folder() / "allot.toml", cluster::uniform(1, 2), {})};
  plain_host served{base};
  const std::string said = message_of<runtime::input_error>([&] {
    const runtime::command_handler commands{base, served};
  });
  CHECK(mentions(said, "allot.toml:2: [[bookings]] are for one machine"));
}

}  // namespace
}  // namespace allot::test
