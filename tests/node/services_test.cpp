#include <arpa/inet.h>

#include <set>

#include "node/scripts.hpp"
#include "os/http.hpp"
#include "support/paths.hpp"

namespace allot::test {
namespace {

std::string chat_service(const std::string& more) {
  return "[[services]]\nname = \"chat\"\nheadroom = 0\n" + more;
}

constexpr const char* sleeping_replica = R"(command = ["sleep", "600"])"
                                         "\n";

nlohmann::json chat_replicas(const test_daemon& node) {
  return node.queue().at("services")[0].at("replicas");
}

bool comes_to_serve(const test_daemon& node, std::size_t count) {
  return eventually([&] {
    const nlohmann::json all = chat_replicas(node);
    const auto serves = [](const nlohmann::json& one) { return one.at("state") == "serving"; };
    return all.size() == count && std::all_of(all.begin(), all.end(), serves);
  });
}

std::string http_get(int port, const std::string& path) {
  const runtime::descriptor socket{::socket(AF_INET, SOCK_STREAM, 0)};
  const sockaddr_in address{
      AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}, {}};
  REQUIRE(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) ==
          0);
  runtime::write_all(socket.get(), "GET " + path + " HTTP/1.1\r\nHost: localhost\r\n\r\n");
  return runtime::read_rest(socket.get());
}

}  // namespace

TEST_CASE("a service follows demand, each replica with its own GPUs and port") {
  test_daemon node{{.config = chat_service(R"(gpus_per_replica = 2
      command = ["sh", "-c", "echo {port} $URL $CUDA_VISIBLE_DEVICES; echo > up{port}; exec sleep 600"]
      env = { URL = "localhost:{port}" })")}};
  const std::string batch = node.submit("echo > began; test $ALLOT_ATTEMPT = 2 || exec sleep 600",
                                        {"--gpus", "2", "--resumable", "--min-runtime", "0"});
  // A run that has notice before its program begins is no attempt.
  static_cast<void>(node.await_line("began"));
  CHECK(node.allot({"demand", "chat", "3"}).code == 0);
  REQUIRE(comes_to_serve(node, 2));
  const nlohmann::json before = chat_replicas(node);
  CHECK(before[0].at("port") != before[1].at("port"));
  CHECK(before[0].at("on") != before[1].at("on"));
  for (const nlohmann::json& one : before) {
    const std::string port = one.at("port").dump();
    static_cast<void>(node.await_line("up" + port));
    const words expected{port, " localhost:", port, one.at("on") == "0-1" ? " 0,1\n" : " 2,3\n"};
    CHECK(node.allot({"logs", one.at("label")}).out ==
          expected[0] + expected[1] + port + expected[3]);
  }
  CHECK(node.state_of(batch) == "waiting");

  node.stop(SIGKILL);
  node.start();
  CHECK(chat_replicas(node) == before);
  CHECK(node.allot({"demand", "chat", "1"}).code == 0);
  CHECK(node.allot({"wait", batch}).code == 0);
  CHECK(comes_to_serve(node, 1));
  CHECK(refused(node.allot({"demand", "chta", "1"}), 2, "\"chat\""));
}

TEST_CASE("a replica serves once it answers, and is replaced when it stops answering") {
  test_daemon node{{.config = chat_service("min_gpus = 1\nhealth = \"/metrics\"\n"
                                           R"(command = ["sh", "replica.sh", "{port}"])"),
                    .environment = {"PROGRAM=" + program().string()},
                    .start = false}};
  // Another daemon's metrics page stands in for an HTTP server.
  node.write("replica.sh", until_file("loaded") + R"(
      printf '[runtime]\nmetrics = %s\n' $1 > $1.toml
      "$PROGRAM" serve --virtual-gpus 1 --state $1 --config $1.toml & echo $! > server
      exec sleep 600)");
  node.start();
  static_cast<void>(node.await_line("loaded.pid"));
  CHECK(chat_replicas(node)[0].at("state") == "warming");
  node.write("loaded", "");
  REQUIRE(comes_to_serve(node, 1));
  ::kill(std::stoi(node.await_line("server")), SIGKILL);
  CHECK(eventually([&] { return chat_replicas(node)[0]["label"] == "chat.2"; }));
  CHECK(comes_to_serve(node, 1));
  CHECK(mentions(node.process().err(), "the replica chat.1 failed its health check"));
}

TEST_CASE("a replica that keeps failing is restarted ever more slowly") {
  const test_daemon node{
      {.config = chat_service("min_gpus = 1\n"
                              R"(command = ["sh", "-c", "date +%s.%N >> starts; exit 3"])")}};
  std::vector<double> starts;
  REQUIRE(eventually([&] {
    std::istringstream lines{node.read("starts")};
    starts.assign(std::istream_iterator<double>{lines}, {});
    return starts.size() >= 3;
  }));
  CHECK(starts[1] - starts[0] > 0.24);
  CHECK(starts[2] - starts[1] > 0.49);
  CHECK(mentions(node.allot({"queue"}).err, "exited with 3"));
}

TEST_CASE("demand comes from a polled command, and stays as it was when that fails") {
  const test_daemon node{{.config = chat_service(sleeping_replica) +
                                    "demand_every = \"100ms\"\n"
                                    R"(demand_command = ["cat", "load"])"}};
  const auto warns = [&](const std::string& text) {
    return eventually([&] { return node.allot({"queue"}).err.find(text) != std::string::npos; });
  };
  CHECK(warns("it exited with 1"));
  node.write("load", " 1.5\r\n");
  CHECK(comes_to_serve(node, 2));
  node.write("load", "many\n");
  CHECK(warns("\"many\""));
  CHECK(chat_replicas(node).size() == 2);
  node.write("load", "0");
  CHECK(comes_to_serve(node, 0));
}

TEST_CASE("demand comes from a curve, and a reload adds a service") {
  const test_daemon node{{.config = "# Nothing yet.\n"}};
  node.write("curve.csv", "time,service,gpus\n0,chat,1\n1,chat,3\n");
  node.write("allot.toml",
             chat_service(sleeping_replica) + "forecast = \"exact\"\ncurve = \"curve.csv\"\n");
  REQUIRE(node.allot({"reload"}).code == 0);
  CHECK(comes_to_serve(node, 3));
  CHECK(node.queue().at("services")[0].at("demand_gpus") == 3);
}

TEST_CASE("replicas stop when a restart finds their service gone") {
  test_daemon node{
      one_gpu(chat_service("min_gpus = 1\n"
                           R"(command = ["sh", "-c", "echo $$ > replica; exec sleep 600"])"))};
  const std::string replica = node.await_line("replica");
  node.stop(SIGTERM);
  node.options.config.clear();
  node.start();
  CHECK(node.allot({"run", "--", "test", "-e", "/proc/" + replica}).code == 1);
}

TEST_CASE("metrics are served to Prometheus, with users' text escaped") {
  const int port = runtime::free_port();
  const test_daemon node{{.config = chat_service(sleeping_replica) +
                                    "min_gpus = 1\n[runtime]\nmetrics = " + std::to_string(port)}};
  CHECK(node.allot({"run", "--account", "a\"b\\c\nd\xff", "--", "true"}).code == 0);
  const std::string page = http_get(port, "/metrics");
  CHECK(page.starts_with("HTTP/1.1 200 OK\r\n"));
  for (const char* line :
       {"# TYPE allot_jobs_ended_total counter\nallot_jobs_ended_total{state=\"completed\"} 1\n",
        "\nallot_gpus{state=\"free\"} 3\n", "\nallot_service_gpus{service=\"chat\"} 1\n",
        "\nallot_account_share{account=\"a\\\"b\\\\c\\\\x0ad\xEF\xBF\xBD\"} 1\n"}) {
    CHECK(mentions(page, line));
  }
  CHECK(http_get(port, "/").starts_with("HTTP/1.1 404"));
  CHECK(refused(
      node.allot({"serve", "--virtual-gpus", "1", "--config", "allot.toml", "--state", "other"}), 1,
      "cannot serve metrics on port"));
}

}  // namespace allot::test
