#include <grp.h>

#include "node/scripts.hpp"

namespace allot::test {

TEST_CASE("under root, a job has its submitter's user and groups, and no more") {
  if (!can_be_other_users()) return;
  const test_daemon node;
  const runtime::identity ann = user_number(61001, {61100, 61101});
  CHECK(node.allot({"run", "--", "sh", "-c", "id -u; id -G"}, ann).out ==
        "61001\n61001 61100 61101\n");
  const std::string id = node.submit(
      "echo out > /dev/stdout; ! ls state/logs state/runs &&"
      " ! cat state/allot.db state/allot.db-wal && ! kill -0 $PPID",
      {}, ann);
  CHECK(node.allot({"wait", id}, ann).code == 0);
  CHECK(node.allot({"logs", id}, ann).out.starts_with("out\n"));
  CHECK(node.job(id).at("user") == "61001");

  // Its folder is entered as the user, when the job starts.
  std::filesystem::create_directory(node.folder() / "closed");
  const std::string first = node.submit(until_file("go"));
  runtime::launch from_there = node.command({"submit", "--after", first, "--", "true"}, ann);
  from_there.folder += "/closed";
  REQUIRE(child_process{from_there}.finish().out == "4\n");
  std::filesystem::permissions(node.folder() / "closed", std::filesystem::perms::owner_all);
  node.write("go", "");
  CHECK(refused(node.allot({"wait", "4"}), 126, "cannot enter its folder"));
  // Everybody sees how a job ended, so only its log names the path.
  CHECK_FALSE(mentions(node.allot({"show", "4"}, user_number(61999)).out, "/closed"));
  CHECK(mentions(node.allot({"logs", "4"}, ann).out, "/closed"));
}

TEST_CASE("users see the whole queue, but touch only their own jobs and budgets") {
  if (!can_be_other_users()) return;
  const std::string staff = ::getgrgid(1)->gr_name;  // NOLINT(concurrency-mt-unsafe)
  test_daemon node{
      {.config = "[budgets]\nann = { users = [\"61001\"] }\nopen = 1\nstaff = { groups = [\"" +
                 staff +
                 "\"] }\n[runtime]\nadmins = [\"61003\"]\n[[services]]\nname = \"chat\"\n"
                 "user = \"nobody\"\nheadroom = 0\ncommand = [\"sh\", \"-c\", \"id -un; env; echo "
                 "> up; exec sleep 600\"]\n",
       .environment = {"TOKEN=secret"}}};
  const runtime::identity ann = user_number(61001);
  const runtime::identity bob = user_number(61002, {1});
  const runtime::identity admin = user_number(61003);
  const std::string id = node.submit("echo secret; sleep 600", {"--account", "ann"}, ann);

  for (const words& reading : {words{"queue", "--json"}, words{"why", id}, words{"usage"}}) {
    const reply seen = node.allot(reading, bob);
    CHECK(mentions(seen.out, "ann"));
    CHECK_FALSE(mentions(seen.out, "secret"));
  }
  CHECK(refused(node.allot({"logs", id}, bob), 1, "not yours"));
  CHECK(refused(node.allot({"logs", id}, admin), 1, "not yours"));
  CHECK(refused(node.allot({"cancel", id}, bob), 1, "not yours"));
  CHECK(refused(node.allot({"submit", "--account", "ann", "--", "true"}, bob), 1, "lists neither"));
  CHECK(
      refused(node.allot({"submit", "--account", "staff", "--", "true"}, ann), 1, "lists neither"));
  for (const char* account : {"staff", "open"}) {
    CHECK(node.allot({"run", "--account", account, "--", "true"}, bob).code == 0);
  }
  for (const words& guarded :
       {words{"drain", "0"}, words{"restore"}, words{"reload"}, words{"demand", "chat", "1"}}) {
    CHECK(refused(node.allot(guarded, ann), 1, "only an administrator"));
    CHECK(node.allot(guarded, admin).code == 0);
  }
  CHECK(node.state_of(id) == "running");
  CHECK(node.allot({"cancel", id}, admin).code == 0);
  CHECK(node.reaches(id, "cancelled"));

  static_cast<void>(node.await_line("up"));
  CHECK(refused(node.allot({"logs", "chat"}, bob), 1, "only its user and administrators"));
  const std::string replica = node.allot({"logs", "chat"}, admin).out;
  CHECK(replica.starts_with("nobody\n"));
  CHECK_FALSE(mentions(replica, "secret"));
}

TEST_CASE("under the packaged config, each user has one account, and cannot spend another's") {
  if (!can_be_other_users()) return;
  const test_daemon node{
      {.config = runtime::read_file(source_dir() / "packaging/systemd/allot.toml")}};
  const runtime::identity ann = user_number(61001);
  CHECK(node.job(node.submit("true", {}, ann)).at("account") == "61001");
  for (const char* account : {"61001", "fresh"}) {
    CHECK(refused(node.allot({"run", "--account", account, "--", "true"}, user_number(61002)), 2,
                  "there is no account"));
  }
}

TEST_CASE("a daemon that is not root serves only its own user") {
  if (!can_be_other_users()) return;
  const test_daemon node{{.user = user_number(61001)}};
  CHECK(node.allot({"run", "--", "id", "-u"}).out == "61001\n");
  CHECK(refused(node.allot({"queue"}, user_number(61002)), 1, "you may not enter it"));
  CHECK(refused(node.allot({"queue"}, runtime::own_identity()), 1, "serves only its own user"));
  CHECK(refused(node.allot({"serve", "--virtual-gpus", "1"}, runtime::own_identity()), 1,
                "belongs to another user"));
}

}  // namespace allot::test
