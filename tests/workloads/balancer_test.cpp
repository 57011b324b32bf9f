#include <boost/algorithm/string/replace.hpp>
#include <csignal>

#include "os/http.hpp"
#include "python.hpp"

namespace allot::test {
namespace {

std::optional<std::string> find_haproxy() {
  const reply found =
      child_process{{.command = {"sh", "-c", "PATH=$PATH:/usr/sbin; command -v haproxy"}}}.finish();
  if (found.code == 0) return found.out.substr(0, found.out.find('\n'));
  WARN("Skipped: there is no haproxy");
  return std::nullopt;
}

/// The example's files in a daemon's folder, and a real HAProxy on a port of its own.
struct balanced_site {
  explicit balanced_site(std::string balancer) : haproxy_program{std::move(balancer)} {
    for (const char* name : {"haproxy.cfg", "tell_haproxy.py", "service.py"})
      std::filesystem::copy(workload(name), node.folder());
    std::filesystem::copy(source_dir() / "tests/workloads/traffic.py", node.folder());
    start_haproxy();
  }

  [[nodiscard]] runtime::launch in_folder(words command) const {
    runtime::launch what{.command = std::move(command), .folder = node.folder()};
    runtime::set_variable(what.environment, "CHAT_PORT", port);
    return what;
  }

  void start_haproxy() { haproxy.emplace(in_folder({haproxy_program, "-f", "haproxy.cfg"})); }

  /// The example's config, with the test's own replica.
  [[nodiscard]] static std::string config(const std::string& version) {
    return boost::replace_first_copy(runtime::read_file(workload("balanced.toml")),
                                     R"("service.py", "--port", "{port}")",
                                     R"("traffic.py", "replica", "{port}", ")" + version + "\"");
  }

  [[nodiscard]] runtime::launch traffic(const std::string& kind) const {
    return in_folder({"python3", "traffic.py", kind, port});
  }

  [[nodiscard]] nlohmann::json replicas() const { return node.queue()["services"][0]["replicas"]; }

  /// Whether just so many serve, the balancer has them all, and none is to be replaced.
  [[nodiscard]] bool settles_at(std::size_t count) const {
    return eventually([&] {
      const reply queue = node.allot({"queue"});
      const auto says = [&](const char* text) { return queue.out.find(text) != std::string::npos; };
      return !says("warming") && !says("leaving") && !says("balancer") && !says("outdated") &&
             std::ranges::count(queue.out, '\n') == static_cast<std::ptrdiff_t>(count) + 1;
    });
  }

  /// Whether each replica comes to answer the client, with that version.
  [[nodiscard]] bool all_answer(const child_process& client, const std::string& version) const {
    const nlohmann::json all = replicas();
    const std::size_t before = client.out().size();
    return eventually([&] {
      return std::all_of(all.begin(), all.end(), [&](const nlohmann::json& one) {
        return client.out().find(version + " " + one["port"].dump(), before) != std::string::npos;
      });
    });
  }

  std::string haproxy_program;
  std::string port = std::to_string(runtime::free_port());
  test_daemon node{{.config = config("first"), .start = false}};
  std::optional<child_process> haproxy;
};

void check_no_failure(const std::string& answers) {
  std::istringstream lines{answers};
  words failures;
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("200 ")) failures.push_back(line);
  }
  CHECK(!answers.empty());
  CAPTURE(failures);
  CHECK(failures.empty());
}

}  // namespace

TEST_CASE("behind HAProxy, a steady client sees no failure as replicas come, go and roll",
          "[haproxy]") {
  const std::optional<std::string> haproxy = find_haproxy();
  if (!haproxy || !python_with("http")) return;
  balanced_site site{*haproxy};
  test_daemon& node = site.node;
  node.start();
  REQUIRE(site.settles_at(1));
  child_process client{site.traffic("client")};
  for (const std::size_t count : {3U, 1U, 2U, 1U, 3U}) {
    REQUIRE(node.allot({"demand", "chat", std::to_string(count)}).code == 0);
    REQUIRE(site.settles_at(count));
    REQUIRE(site.all_answer(client, "first"));
  }

  node.write("allot.toml", balanced_site::config("second"));
  REQUIRE(node.allot({"reload"}).code == 0);
  REQUIRE(site.settles_at(3));
  REQUIRE(site.all_answer(client, "second"));

  node.stop(SIGKILL);
  node.write("allot.toml", balanced_site::config("third"));
  node.start();
  REQUIRE(site.settles_at(3));
  REQUIRE(site.all_answer(client, "third"));

  REQUIRE(node.allot({"cancel", site.replicas()[0]["label"]}).code == 0);
  REQUIRE(site.settles_at(3));
  REQUIRE(site.all_answer(client, "third"));

  node.write("stop", "");
  check_no_failure(client.finish().out);
}

TEST_CASE("behind HAProxy, a long request holds back its replica's notice", "[haproxy]") {
  const std::optional<std::string> haproxy = find_haproxy();
  if (!haproxy || !python_with("http")) return;
  balanced_site site{*haproxy};
  site.node.start();
  REQUIRE(site.settles_at(1));
  child_process client{site.traffic("long")};
  static_cast<void>(site.node.await_line("long.port"));
  site.node.write("allot.toml", balanced_site::config("second"));
  REQUIRE(site.node.allot({"reload"}).code == 0);
  REQUIRE(eventually([&] {
    return site.node.allot({"why", "chat.1"}).out.find("finishing its requests") !=
           std::string::npos;
  }));
  site.node.write("finish", "");
  CHECK(client.finish().out.starts_with("200 b'first"));
  CHECK(site.settles_at(1));
}

TEST_CASE("behind HAProxy, GETs outlive a replica's crash", "[haproxy]") {
  const std::optional<std::string> haproxy = find_haproxy();
  if (!haproxy || !python_with("http")) return;
  balanced_site site{*haproxy};
  site.node.start();
  REQUIRE(site.node.allot({"demand", "chat", "2"}).code == 0);
  REQUIRE(site.settles_at(2));
  site.node.write("only-get", "");
  child_process client{site.traffic("client")};
  REQUIRE(site.all_answer(client, "first"));
  const std::string answers = client.out();
  const std::string first = answers.substr(0, answers.find('\n'));
  REQUIRE(first.starts_with("200 "));
  ::kill(std::stoi(first.substr(first.rfind(' '))), SIGKILL);
  REQUIRE(eventually([&] { return site.node.allot({"why", "chat.3"}).code == 0; }));
  REQUIRE(site.settles_at(2));
  REQUIRE(site.all_answer(client, "first"));
  site.node.write("stop", "");
  check_no_failure(client.finish().out);
}

TEST_CASE("the HAProxy example serves, and again when HAProxy has restarted", "[haproxy]") {
  const std::optional<std::string> haproxy = find_haproxy();
  if (!haproxy || !python_with("http")) return;
  balanced_site site{*haproxy};
  site.node.write("allot.toml", runtime::read_file(workload("balanced.toml")));
  site.node.start();
  site.node.write("only-get", "");
  const auto answers = [&] {
    return child_process{site.traffic("long")}.finish().out.find("GPU-virtual") !=
           std::string::npos;
  };
  CHECK(eventually(answers));
  site.start_haproxy();
  CHECK(eventually(answers));
}

}  // namespace allot::test
