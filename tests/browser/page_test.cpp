#include <iostream>

#include "browser/chromium.hpp"
#include "support/catch.hpp"
#include "support/shell.hpp"

namespace allot::test {
namespace {

constexpr const char* gpu_chart = "#gpus .u-over";
/// Comparing with this, a failure shows the complaints.
constexpr std::string_view nothing;

/// A user who makes reports and looks at them.
struct reader : shell {
  chromium browser;

  [[nodiscard]] bool lacks_browser() const {
    if (!browser.is_installed()) std::cout << "skipped: chromium is not installed\n";
    return !browser.is_installed();
  }

  void open(const std::string& command, int width = 1200) {
    const int code = allot(command + " --report report.html");
    INFO(err);
    REQUIRE(code == 0);
    browser.open(folder() / "report.html", width);
  }

  /// Empty if the element is hidden.
  std::string text_of(const std::string& selector) {
    return browser.value_of("[...document.querySelectorAll('" + selector +
                            "')].filter((found) => found.checkVisibility())"
                            ".map((found) => found.innerText).join('|')");
  }

  std::string tip_at(const std::string& selector, double across, double down = 0.5) {
    browser.move_to(browser.place_in(selector, across, down));
    return text_of("#tooltip");
  }

  /// The red, green and blue that the first GPU chart shows at a place.
  nlohmann::json colour_at(double across, double down) {
    const chromium::point place = browser.place_in(gpu_chart, across, down);
    const chromium::point corner = browser.place_in("#gpus canvas", 0, 0);
    // Reading the chart's own canvas would draw a warning.
    return browser.value_of(
        "{ const copy = new OffscreenCanvas(1, 1).getContext('2d');"
        "copy.drawImage(document.querySelector('#gpus canvas')," +
        std::to_string(corner.x - place.x) + "," + std::to_string(corner.y - place.y) +
        "); return [...copy.getImageData(0, 0, 1, 1).data].slice(0, 3); }");
  }

  void write_scenario(const std::string& jobs, const std::string& more = "") const {
    write("scenario.toml", more + "[[nodes]]\ngpus = 4\n[workload]\njobs = \"jobs.csv\"\n");
    write("jobs.csv", "id,submit,duration,gpus,account,user,observed_start\n" + jobs);
  }
};

TEST_CASE("the report shows each job where it ran, and zooms") {
  reader user;
  if (user.lacks_browser()) return;
  user.write_scenario("first,0,4h,4,x,ann,2h\nsecond,3h,2h,2,y,bob,6h\nthird,7h,1h,4,x,ann,8h\n");
  user.open("compare . --policies fifo,fair-share");
  CHECK(mentions(user.text_of("#headline"), "Against what really happened, fifo "));
  CHECK(mentions(user.text_of("#caveats"), "assumes that 3 jobs"));
  CHECK(user.text_of("h2") ==
        "Who held each GPU|Use against share|Waits by job size|Demand against GPUs "
        "held|Fragmentation");
  CHECK(user.text_of("#gpus figcaption .name") == "fifo|observed");
  CHECK(user.text_of("#range") == "0 to 9h");

  // Under fifo, the second job has GPUs 0 and 1 from 4h to 6h.
  const double at_5h = 5.0 / 9;
  CHECK(user.tip_at(gpu_chart, at_5h, 0.75) ==
        "second\nAccount\ny\nUser\nbob\nGPUs\n2 (0–1)\nSubmitted\n3h\nStarted\n4h\nLasted\n2h\n"
        "Outcome\ncompleted");
  CHECK(user.tip_at(gpu_chart, at_5h, 0.25).empty());
  CHECK(mentions(user.tip_at("#gpus figure + figure .u-over", at_5h), "first"));
  CHECK(mentions(user.tip_at("#demand .u-over", 3.5 / 9), "held\n4\nasked for\n6"));
  CHECK(mentions(user.tip_at("#waits .u-over", 0.25), "fifo\n60 min"));
  CHECK(mentions(user.tip_at("#accounts td.use", 0.5), "Used, funded\n20"));

  const nlohmann::json of_x = user.colour_at(0.1, 0.5);
  const nlohmann::json idle = user.colour_at(at_5h, 0.25);
  CHECK(idle == nlohmann::json{255, 255, 255});
  CHECK((of_x == user.colour_at(7.5 / 9, 0.5) && of_x != user.colour_at(at_5h, 0.75) &&
         of_x != idle));

  user.browser.drag(user.browser.place_in(gpu_chart, 4.5 / 9),
                    user.browser.place_in(gpu_chart, 5.5 / 9));
  CHECK(mentions(user.text_of("#range"), " to 5h "));
  CHECK(mentions(user.tip_at(gpu_chart, 0.1, 0.75), "second"));
  CHECK(mentions(user.tip_at("#demand .u-over", 0.1), "held\n2\n"));
  user.browser.click(user.browser.place_in(gpu_chart), 2);
  CHECK(user.text_of("#range") == "0 to 9h");

  user.browser.drag(user.browser.place_in(gpu_chart, 0.5, 0.6),
                    user.browser.place_in(gpu_chart, 0.6, 0.95));
  CHECK(mentions(user.tip_at(gpu_chart, 0.5, 0.1), "second"));
  user.browser.click(user.browser.place_in("#reset"));
  user.browser.click(user.browser.place_in("#closer"));
  user.browser.click(user.browser.place_in("#later"));
  CHECK(user.text_of("#range") == "4h 30m to 9h");

  user.browser.click(user.browser.place_in("#picker button:nth-of-type(2)"));
  CHECK(user.text_of("#gpus figcaption .name") == "fifo|fair-share|observed");
  user.browser.click(user.browser.place_in("#reset"));
  user.browser.click(user.browser.place_in("#gpus .key button:nth-of-type(2)"));
  CHECK(user.colour_at(0.1, 0.5) != of_x);
  CHECK(user.browser.complaints() == nothing);
}

TEST_CASE("names stay text in the report") {
  reader user;
  if (user.lacks_browser()) return;
  const std::string job = "</script><img src=job.png onerror=console.log(1)>";
  const std::string account = "<img src=account.png><!--&amp;";
  const std::string name = "<b>'${1}`\\";
  user.write_scenario(job + ",0,1h,4," + account + "," + name + ",\nb,1h,1s,1,__proto__,,\n");
  std::filesystem::rename(user.folder() / "scenario.toml", user.folder() / "<b>.toml");
  user.open("compare '<b>.toml' --set 'nodes.model=<b>,<img src=model.png>'");
  const std::string tip = user.tip_at(gpu_chart, 0.5);
  CHECK((mentions(tip, job) && mentions(tip, account) && mentions(tip, name)));
  CHECK(user.text_of("#title") == "<b>");
  CHECK(mentions(user.text_of("#headline"), "nodes.model=<img src=model.png>"));
  CHECK(user.text_of("#accounts tbody th") == account + "|__proto__");
  CHECK(user.browser.value_of("document.querySelectorAll('img, b').length") == 0);
  CHECK(user.browser.complaints() == nothing);

  // The same names do get noticed where they are markup.
  user.write("unsafe.html", job);
  user.browser.open(user.folder() / "unsafe.html");
  user.browser.value_of("0");
  CHECK((mentions(user.browser.complaints(), "job.png") &&
         mentions(user.browser.complaints(), "consoleAPI")));
}

TEST_CASE("reports of every kind open cleanly, and fit a narrow window") {
  reader user;
  if (user.lacks_browser()) return;
  const auto check = [&](const std::string& command, const std::string& headline) {
    CAPTURE(command, user.read("jobs.csv"));
    user.open(command, 380);
    CHECK(mentions(user.text_of("#headline"), headline));
    user.tip_at(gpu_chart, 0.5);
    user.browser.click(user.browser.place_in("#stacked"));
    user.browser.click(user.browser.place_in("#closer"));
    CHECK(user.browser.value_of("document.documentElement.scrollWidth <= innerWidth") == true);
    CHECK(user.browser.complaints() == nothing);
  };
  check("demo --policies fifo", "fifo completes");
  CHECK(mentions(user.text_of("h2"), "Services"));
  check("compare '" + (source_dir() / "examples/maintenance-drain").string() + "'",
        "Against backfill");
  CHECK(mentions(user.text_of("#gpus .key"), "drained or failed"));
  user.write_scenario("");
  user.open("compare .");
  CHECK((user.text_of("#headline") == "No job ran." && user.text_of("h2").empty()));
  user.write_scenario("too-wide,0,1h,9,x,,0\n");
  check("compare .", "Against what really happened");
  user.write_scenario("long,0,3000d,1," + std::string(200, 'x') + ",,\n");
  check("simulate . --policy fifo", "completes 1 of 1 job");
}

}  // namespace
}  // namespace allot::test
