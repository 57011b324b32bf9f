#include <set>

#include "python.hpp"

namespace allot::test {

TEST_CASE("the HTTP service scales up and down beside batch jobs") {
  const std::optional<std::string> python = python_with("http");
  if (!python) return;
  const test_daemon node{
      {.arguments = {"--virtual-gpus", "4", "--config", workload("service.toml")}}};
  const auto replicas = [&] { return node.queue()["services"][0]["replicas"]; };
  const auto count_in = [](const nlohmann::json& list, const char* state) {
    return std::count_if(list.begin(), list.end(),
                         [state](const nlohmann::json& one) { return one["state"] == state; });
  };
  const auto settles_at = [&](int serving, int batch) {
    return eventually([&] {
      return count_in(replicas(), "serving") == serving && std::ssize(replicas()) == serving &&
             count_in(node.queue()["jobs"], "running") == batch;
    });
  };
  for (int count = 0; count < 4; ++count) {
    node.submit("exec sleep 600", {"--resumable", "--min-runtime", "0"});
  }
  REQUIRE(settles_at(0, 4));

  REQUIRE(node.allot({"demand", "chat", "5"}).code == 0);
  REQUIRE(settles_at(3, 1));
  std::set<std::string> gpus;
  const std::string get =
      "import http.client, sys; to = http.client.HTTPConnection('127.0.0.1', int(sys.argv[1]));"
      "to.request('GET', '/'); print(to.getresponse().read().decode())";
  const nlohmann::json at_peak = replicas();
  for (const nlohmann::json& replica : at_peak) {
    const reply answer =
        child_process{{.command = {*python, "-c", get, replica["port"].dump()}}}.finish();
    const std::string gpu = answer.json()["gpus"][0];
    CHECK(gpu == "GPU-virtual-" + replica["on"].get<std::string>());
    gpus.insert(gpu);
  }
  CHECK(gpus.size() == 3);

  REQUIRE(node.allot({"demand", "chat", "1"}).code == 0);
  REQUIRE(settles_at(1, 3));
  REQUIRE(node.allot({"demand", "chat", "0"}).code == 0);
  REQUIRE(settles_at(0, 4));
  for (const nlohmann::json& replica : at_peak) {
    CHECK(mentions(node.allot({"logs", replica["label"]}).out, "drained"));
  }
}

}  // namespace allot::test
