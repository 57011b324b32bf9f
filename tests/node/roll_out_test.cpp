#include "node/scripts.hpp"

namespace allot::test {
namespace {

/// Fails while there is a file `broken`, hangs while there is one `hung`, and prints `busy`.
constexpr const char* balancer_script = R"(
    while [ -e hung ]; do sleep 0.02; done
    if [ -e broken ]; then echo "no route to the balancer" >&2; exit 7; fi
    echo "$ALLOT_SERVICE:" "$@" >> lists
    cat busy 2>/dev/null || true)";

/// On SIGTERM it notes the last list. It is healthy while another daemon's metrics page is up.
constexpr const char* replica_script = R"(
    trap 'tail -n 1 lists > noticed-$1; exit' TERM
    echo "version $2 $VERSION"
    while [ -e wait-$2 ]; do sleep 0.02; done
    printf '[runtime]\nmetrics = %s\n' $1 > $1.toml
    "$PROGRAM" serve --virtual-gpus 1 --state $1 --config $1.toml & echo $! > server-$1
    while :; do sleep 0.05; done)";

std::string web_service(const std::string& version, const std::string& more = "min_gpus = 2\n",
                        const std::string& health = "/metrics") {
  return "[[services]]\nname = 'web'\nheadroom = 0\nhealth = '" + health +
         "'\nbalancer_command = ['sh', 'balancer.sh']\n"
         "command = ['sh', 'replica.sh', '{port}', '" +
         version + "']\n" + more;
}

struct web_site : test_daemon {
  explicit web_site(std::string config, const std::string& gpus = "4",
                    std::filesystem::path binary = program())
      : test_daemon{{.config = std::move(config),
                     .arguments = {"--virtual-gpus", gpus},
                     .environment = {"PROGRAM=" + program().string()},
                     .start = false,
                     .binary = std::move(binary)}} {
    write("balancer.sh", balancer_script);
    write("replica.sh", replica_script);
    write("lists", "");
    start();
  }

  void reload(const std::string& config) const {
    write("allot.toml", config);
    REQUIRE(allot({"reload"}).code == 0);
  }

  void erase(const std::string& name) const { std::filesystem::remove(folder() / name); }

  /// Such as `web.1 serving, web.2 warming`.
  [[nodiscard]] std::string states() const {
    std::string all;
    const nlohmann::json replicas = queue()["services"][0]["replicas"];
    for (const nlohmann::json& one : replicas) {
      all += (all.empty() ? "" : ", ") + one["label"].get<std::string>() + " " +
             one["state"].get<std::string>();
    }
    return all;
  }

  [[nodiscard]] bool comes_to(const std::string& wanted) const {
    const bool came = eventually([&] { return states() == wanted; });
    UNSCOPED_INFO(states() << "\n" << allot({"queue"}).err);
    return came;
  }

  [[nodiscard]] std::string port(std::size_t place) const {
    return queue()["services"][0]["replicas"].at(place)["port"].dump();
  }

  /// Whether the balancer comes to have just these.
  [[nodiscard]] bool lists(words ports) const {
    std::ranges::sort(ports, {}, [](const std::string& next) { return std::stoi(next); });
    std::string line = "web:";
    for (const std::string& next : ports) line += " 127.0.0.1:" + next;
    return eventually([&] { return read("lists").ends_with(line + "\n"); });
  }

  [[nodiscard]] bool says(const words& command, const std::string& text) const {
    return eventually([&] {
      const reply answer = allot(command);
      return (answer.out + answer.err).find(text) != std::string::npos;
    });
  }
};

constexpr const char* first_two = "web.1 serving, web.2 serving";
constexpr const char* next_two = "web.3 serving, web.4 serving";

}  // namespace

TEST_CASE("a replica is listed once it serves, and is off the list and idle before its notice") {
  const web_site site{web_service("a", "")};
  CHECK(site.lists({}));
  site.write("wait-a", "");
  REQUIRE(site.allot({"demand", "web", "1"}).code == 0);
  REQUIRE(site.says({"why", "web.1"}, "will serve once it answers /metrics"));
  const std::string port = site.port(0);
  CHECK(site.read("lists").find(port) == std::string::npos);
  site.erase("wait-a");
  CHECK(site.lists({port}));

  site.write("busy", "127.0.0.1:" + port);
  REQUIRE(site.allot({"demand", "web", "0"}).code == 0);
  CHECK(site.says({"queue"}, "it is finishing its requests"));
  CHECK(site.states() == "web.1 leaving");
  CHECK(site.allot({"logs", "web.1"}).out.find("notice") == std::string::npos);
  site.erase("busy");
  CHECK(site.await_line("noticed-" + port) == "web:");
  CHECK(site.says({"why", "web.1"}, "This replica has ended; it was replaced, or not needed"));
}

TEST_CASE("a balancer that hangs holds back a notice for only part of the grace") {
  web_site site{web_service("a", "[time_slice]\ngrace = 2\n")};
  REQUIRE(site.allot({"demand", "web", "1"}).code == 0);
  REQUIRE(site.comes_to("web.1 serving"));
  REQUIRE(site.lists({site.port(0)}));
  site.write("hung", "");
  REQUIRE(site.allot({"demand", "web", "0"}).code == 0);
  CHECK(site.comes_to(""));
  CHECK(mentions(site.process().err(), "web.1 gets notice, though it may be on its balancer's"));
  CHECK(site.says({"queue"}, "the balancer_command of \"web\" has been running for"));
  site.erase("hung");
  CHECK(site.lists({}));
}

TEST_CASE("a roll-out waits for each successor to serve, and for the balancer to take it") {
  web_site site{web_service("a")};
  REQUIRE(site.comes_to(first_two));
  REQUIRE(site.lists({site.port(0), site.port(1)}));
  site.write("wait-b", "");
  // The old replicas must not be asked for the new path.
  site.reload(web_service("b", "min_gpus = 2\n", "/missing"));
  REQUIRE(site.comes_to("web.1 serving, web.2 serving, web.3 warming"));
  CHECK(site.says({"queue"}, "has 2 old replicas to replace, and waits for web.3 to serve"));
  restart(site);
  CHECK(site.states() == "web.1 serving, web.2 serving, web.3 warming");
  CHECK(site.says({"why", "web.1"}, "it is outdated."));

  site.write("broken", "");
  site.reload(web_service("c"));
  CHECK(site.says({"queue"}, "fails: it exited with 7: no route to the balancer"));
  CHECK(site.says({"queue"}, "waits for its balancer to take web.4"));
  CHECK(site.comes_to("web.1 serving, web.2 serving, web.4 serving"));
  site.erase("broken");
  REQUIRE(site.comes_to("web.4 serving, web.5 serving"));
  CHECK(site.lists({site.port(0), site.port(1)}));
  CHECK(mentions(site.allot({"logs", "web.5"}).out, "version c"));
  CHECK(site.queue()["warnings"].empty());
}

TEST_CASE("with no spare GPUs, a roll-out replaces replicas in place once the balancer works") {
  const web_site site{web_service("a", "min_gpus = 2\nbalancer_every = '200ms'\n"), "2"};
  REQUIRE(site.comes_to(first_two));
  REQUIRE(site.lists({site.port(0), site.port(1)}));
  site.write("broken", "");
  REQUIRE(site.says({"queue"}, "no route to the balancer"));
  site.write("lists", "");
  site.reload(web_service("b"));
  CHECK(site.says({"queue"}, "has 2 old replicas to replace, and waits for its balancer"));
  CHECK(site.states() == first_two);
  site.erase("broken");
  CHECK(site.comes_to(next_two));
  CHECK(site.read("lists").find("web:\n") == std::string::npos);
}

TEST_CASE("a restart that cannot adopt a replica takes it off the list before its notice") {
  web_site site{web_service("a", "min_gpus = 1\n")};
  REQUIRE(site.comes_to("web.1 serving"));
  const std::string port = site.port(0);
  REQUIRE(site.lists({port}));
  site.stop(SIGTERM);
  site.write("allot.toml", web_service("a", "min_gpus = 2\ngpus_per_replica = 2\n"));
  site.start();
  CHECK(site.await_line("noticed-" + port).find(port) == std::string::npos);
  CHECK(site.says({"queue"}, "serving"));
}

TEST_CASE("a command that fails at once replaces no replica, even with no health check") {
  const auto service = [](const std::string& command) {
    return "[[services]]\nname = 'web'\nheadroom = 0\nmin_gpus = 2\ncommand = " + command;
  };
  web_site site{service("['sleep', '600']")};
  REQUIRE(site.comes_to(first_two));
  site.reload(service("['false']"));
  CHECK(site.says({"why", "web.5"}, "exited with 1"));
  CHECK(site.states().starts_with(first_two));
}

TEST_CASE("a restart keeps the list whole, and rolls only what has changed") {
  web_site site{web_service("a")};
  REQUIRE(site.comes_to(first_two));
  const words ports{site.port(0), site.port(1)};
  REQUIRE(site.lists(ports));
  site.stop(SIGKILL);
  SECTION("with its own records") {}
  SECTION("with the state of a release that kept none") {
    edit_store(site, "DELETE FROM replicas");
  }
  site.write("lists", "");
  site.start();
  CHECK(site.lists(ports));
  const std::string lists = site.read("lists");
  CHECK(std::ranges::count(lists.substr(0, lists.find('\n')), ' ') == 2);
  CHECK(site.states() == first_two);

  site.stop(SIGTERM);
  site.write("allot.toml", web_service("a") + "env = { VERSION = 'new' }\n");
  site.start();
  CHECK(site.comes_to(next_two));
  CHECK(mentions(site.allot({"logs", "web"}).out, "version a new"));
}

TEST_CASE("replicas from release 1 are listed as they are, and rolled at the next change") {
  const std::string release = runtime::environment_value("ALLOT_RELEASE_1");
  if (release.empty()) {
    WARN("Skipped: ALLOT_RELEASE_1 names no build of release 1");
    return;
  }
  std::string config = web_service("a");
  const std::size_t new_key = config.find("balancer_command");
  config.erase(new_key, config.find('\n', new_key) - new_key);
  web_site site{config, "4", release + "/allot"};
  REQUIRE(site.comes_to(first_two));
  const words ports{site.port(0), site.port(1)};
  site.stop(SIGTERM);
  site.options.binary = program();
  site.write("allot.toml", web_service("a"));
  site.start();
  CHECK(site.lists(ports));
  CHECK(site.states() == first_two);
  site.reload(web_service("b"));
  CHECK(site.comes_to(next_two));
  for (const std::string& port : ports)
    CHECK(site.await_line("noticed-" + port).find(port) == std::string::npos);
}

TEST_CASE("a replica that misses a health check leaves the list, unless it is the last") {
  const web_site site{web_service("a")};
  REQUIRE(site.comes_to(first_two));
  const words ports{site.port(0), site.port(1)};
  REQUIRE(site.lists(ports));
  site.write("wait-a", "");
  ::kill(std::stoi(site.await_line("server-" + ports[0])), SIGKILL);
  CHECK(site.await_line("noticed-" + ports[0]) == "web: 127.0.0.1:" + ports[1]);
  ::kill(std::stoi(site.await_line("server-" + ports[1])), SIGKILL);
  CHECK(site.await_line("noticed-" + ports[1]) == "web:");
}

TEST_CASE("a lone replica with no spare GPUs stays outdated until it is cancelled") {
  web_site site{web_service("a", "min_gpus = 1\n"), "1"};
  REQUIRE(site.comes_to("web.1 serving"));
  site.reload(web_service("b", "min_gpus = 1\n"));
  CHECK(site.says({"queue"}, "has 1 old replica to replace, and waits for GPUs"));
  CHECK(refused(site.allot({"cancel", "web.1", "web.9"}), 2, "there is no replica \"web.9\""));
  CHECK(refused(site.allot({"cancel", "web.1", "4"}), 2, "jobs in another command"));
  CHECK(refused(site.allot({"why", "web.9"}), 2, "there is no replica"));
  CHECK(site.allot({"why", "web", "--json"}).json()["state"] == "serving");

  site.write("hung", "");
  CHECK(refused(site.allot({"cancel", "web.1"}), 0, "no other replica of \"web\" serves"));
  restart(site);
  CHECK(site.says({"why", "web.1"}, "it was cancelled by"));
  site.erase("hung");
  CHECK(site.comes_to("web.2 serving"));
  CHECK(mentions(site.allot({"logs", "web.2"}).out, "version b"));
  CHECK(refused(site.allot({"cancel", "web.1"}), 0, "web.1 has ended already"));
  CHECK(site.process().err().find("refused") == std::string::npos);
}

TEST_CASE("a replica is its user's or an administrator's to cancel, and a new user rolls it") {
  if (!can_be_other_users()) return;
  const std::string config =
      "[[services]]\nname = 'web'\nheadroom = 0\nmin_gpus = 1\ncommand = ['sleep', '600']\n";
  web_site site{config};
  const runtime::identity nobody = runtime::find_user("nobody").value();
  REQUIRE(site.comes_to("web.1 serving"));
  CHECK(refused(site.allot({"cancel", "web.1"}, nobody), 1, "only its user and administrators"));
  site.reload(config + "user = 'nobody'\n");
  REQUIRE(site.comes_to("web.2 serving"));
  CHECK(site.allot({"why", "web.2"}, user_number(61001)).code == 0);
  CHECK(refused(site.allot({"cancel", "web.2"}, user_number(61001)), 1, "nothing is changed"));
  CHECK(site.allot({"cancel", "web.2"}, nobody).code == 0);
  CHECK(site.comes_to("web.3 serving"));
}

}  // namespace allot::test
