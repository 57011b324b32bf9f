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

TEST_CASE("a PyTorch job with a DataLoader saves on notice, however it is started", "[pytorch]") {
  const std::optional<std::string> python = python_with("torch");
  if (!python) return;
  // Debian 12's torchrun cannot read its own defaults for these two options.
  const test_daemon node{{.environment = {"PYTHON=" + *python, "TRAIN=" + workload("train.py"),
                                          "TORCHRUN=-m torch.distributed.run --redirects 2 --tee 2",
                                          "OPTIONS=--checkpoint model.pt --steps 100000"}}};
  const auto [script, signal] = GENERATE(table<std::string, std::string>(
      {{R"("$PYTHON" "$TRAIN" $OPTIONS | tee out; touch next)", "TERM"},
       {R"(trap exit TERM; "$PYTHON" "$TRAIN" $OPTIONS; touch next)", "TERM"},
       {R"("$PYTHON" $TORCHRUN "$TRAIN" $OPTIONS; touch next)", "TERM"},
       {R"("$PYTHON" $TORCHRUN "$TRAIN" $OPTIONS; touch next)", "USR1"}}));
  CAPTURE(script, signal);
  const std::string job = node.submit(script, {"--signal", signal});
  const auto log = [&] { return node.allot({"logs", job}).out; };
  REQUIRE(eventually([&] { return log().find("step 100 ") != std::string::npos; }));
  CHECK(node.allot({"cancel", job}).code == 0);
  CHECK(node.reaches(job, "cancelled"));
  CHECK(mentions(log(), "saved step "));
  CHECK_FALSE(mentions(log(), "DataLoader worker"));
  CHECK_FALSE(std::filesystem::exists(node.folder() / "next"));
}

}  // namespace allot::test
