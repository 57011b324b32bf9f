#include "python.hpp"

namespace allot::test {

TEST_CASE("a PyTorch job that is preempted ends with an uninterrupted run's weights", "[pytorch]") {
  const std::optional<std::string> python = python_with("torch");
  if (!python) return;
  const test_daemon node{{.arguments = {"--virtual-gpus", "1"}}};
  const std::string train = "exec '" + *python + "' '" + workload("train.py") + "' --steps 700 ";
  const auto log_of = [&](const std::string& job) { return node.allot({"logs", job}).out; };
  const auto weights_of = [&](const std::string& job) {
    const int code = node.allot({"wait", job}).code;
    const std::string log = log_of(job);
    REQUIRE(mentions(log, "weights "));
    CHECK(code == 0);
    return log.substr(log.rfind("weights "), 72);
  };
  const std::string straight = weights_of(node.submit(train + "--checkpoint straight.pt"));

  // The first attempt is slow enough to be preempted on any machine.
  const std::string job = node.submit("pause=0; [ $ALLOT_ATTEMPT = 1 ] && pause=0.05; " + train +
                                          "--checkpoint preempted.pt --pause $pause",
                                      {"--resumable", "--min-runtime", "1s"});
  REQUIRE(eventually([&] { return log_of(job).find("step 100 ") != std::string::npos; }));
  CHECK(node.allot({"run", "--priority", "10", "--", "true"}).code == 0);

  CHECK(weights_of(job) == straight);
  const std::string log = log_of(job);
  REQUIRE(mentions(log, "saved step "));
  const int saved = std::stoi(log.substr(log.find("saved step ") + 11));
  CHECK(mentions(log, "attempt 2 starts after step " + std::to_string(saved) + " "));
}

}  // namespace allot::test
