#include <sys/stat.h>

#include "node/scripts.hpp"

namespace allot::test {

TEST_CASE("a job gets its arguments as given, with no shell") {
  const test_daemon node;
  const words odd{"[a,b]", "[]", "",    "{}",      "--",    "--gpus",      "--help",
                  "%%",    "++", "a b", "$HOME;*", "queue", "line\nbreak", "\xff\xfe"};
  words command{"submit", "--name", "[x,y]", "--", "printf", "<%s>"};
  std::string expected;
  for (const std::string& next : odd) {
    command.push_back(next);
    expected += "<" + next + ">";
  }
  const reply submitted = node.allot(command);
  CHECK(submitted.out == "1\n");
  CHECK(mentions(submitted.err, "job 1 is protected for 8h from its start"));
  CHECK(node.allot({"wait", "1"}).code == 0);
  CHECK(node.allot({"logs", "1"}).out == expected);
  CHECK(node.job("1").at("name") == "[x,y]");
  CHECK(node.job("1").at("account") == runtime::own_identity().name);
}

TEST_CASE("flags after a job's program are the program's, even with no --") {
  const test_daemon node;
  CHECK(node.allot({"run", "--gpus", "2", "echo", "run", "--gpus", "4", "--", "--help"}).out ==
        "run --gpus 4 -- --help\n");
  CHECK(node.job("1").at("gpus") == 2);
  CHECK(refused(node.allot({"run", "--gpu", "2", "true"}), 2, "--gpu; see `allot run --help`"));
}

TEST_CASE("a job gets its submitter's folder and environment, and exactly its GPUs") {
  test_daemon node{{.environment = {"DAEMON_ONLY=1"}}};
  node.options.environment = {"MINE=a=b c", "CUDA_VISIBLE_DEVICES=7", "ALLOT_ARRAY_INDEX=9"};
  const std::string other =
      node.submit("echo $MASTER_PORT > port; " + until_file("go"), {"--gpus", "2"});
  const mode_t before = ::umask(027);
  const std::string id = node.submit("pwd; umask; env; ls /proc/self/fd | wc -l", {"--gpus", "2"});
  ::umask(before);
  REQUIRE(node.allot({"wait", id}).code == 0);

  const std::string log = node.allot({"logs", id}).out;
  const nlohmann::json gpus = node.queue().at("gpus");
  CHECK(log.starts_with(std::filesystem::canonical(node.folder()).string() + "\n0027\n"));
  for (const std::string& line :
       words{"MINE=a=b c", "CUDA_VISIBLE_DEVICES=2,3", "ALLOT_JOB_ID=2", "ALLOT_ATTEMPT=1",
             "CUDA_DEVICE_ORDER=PCI_BUS_ID", "TORCH_ELASTIC_SHUTDOWN_TIMEOUT=300",
             "ALLOT_GPU_UUIDS=" + gpus[2]["uuid"].get<std::string>() + "," +
                 gpus[3]["uuid"].get<std::string>()}) {
    CHECK(mentions(log, "\n" + line + "\n"));
  }
  CHECK(mentions(log, "\nPET_MASTER_PORT="));
  CHECK_FALSE(mentions(log, "MASTER_PORT=" + node.await_line("port") + "\n"));
  CHECK_FALSE(mentions(log, "DAEMON_ONLY"));
  CHECK_FALSE(mentions(log, "ALLOT_ARRAY_INDEX"));
  // Three streams, and the folder that `ls` reads.
  CHECK(log.ends_with("\n4\n"));
  CHECK(node.job(other).at("on") == "0-1");

  node.options.environment = {"MASTER_PORT=1234"};
  CHECK(node.allot({"run", "--", "printenv", "MASTER_PORT", "PET_MASTER_PORT"}).out ==
        "1234\n1234\n");
}

TEST_CASE("wait exits as the job did, and a failed exec says why") {
  const test_daemon node;
  const std::string good = node.submit("true");
  const std::string bad = node.submit("exit 7");
  const std::string killed = node.submit("kill -KILL $$");
  CHECK(node.allot({"wait", good}).code == 0);
  CHECK(node.allot({"wait", killed}).code == 137);
  const reply all = node.allot({"wait", good, bad, killed, "--json"});
  CHECK(all.code == 7);
  CHECK(all.json().at("jobs")[1].at("state") == "failed");

  CHECK(node.allot({"submit", "--", "./no-such-program"}).out == "4\n");
  const std::string why = "cannot run \"./no-such-program\": No such file or directory";
  CHECK(refused(node.allot({"wait", "4"}), 127, "cannot run its program: No such file"));
  CHECK(mentions(node.allot({"logs", "4", "--json"}).json().at("text").get<std::string>(), why));
  CHECK(node.allot({"why", "4", "--json"}).json().at("state") == "failed");
  node.write("plain", "text");
  CHECK(refused(node.allot({"run", "--", "./plain"}), 126, "Permission denied"));
}

TEST_CASE("a bad request is refused with its cause, and queues nothing") {
  const test_daemon node{{.config = "[budgets]\nvision = 1\nspeech = 1\n"}};
  const auto submit = [&](words flags) {
    flags.insert(flags.begin(), {"submit", "--account", "vision"});
    flags.insert(flags.end(), {"--", "true"});
    return node.allot(flags);
  };
  CHECK(refused(submit({"--gpus", "5"}), 2, "needs 5 GPUs"));
  CHECK(refused(submit({"--gpus", "0"}), 2, "at least 1 GPU"));
  CHECK(refused(submit({"--min-runtime", "9h"}), 2, "8h"));
  CHECK(refused(submit({"--min-runtime", "soon"}), 2, "--min-runtime"));
  CHECK(refused(submit({"--priority", "0"}), 2, "positive"));
  CHECK(refused(submit({"--time-limit", "0"}), 2, "--time-limit"));
  CHECK(refused(submit({"--signal", "USR3"}), 2, "USR1 or USR2, not \"USR3\""));
  CHECK(refused(submit({"--signal", "KILL"}), 2, "--signal is TERM"));
  CHECK(refused(submit({"--after", "9"}), 2, "no job 9"));
  CHECK(refused(submit({"--array", "5-1"}), 2, "--array"));
  CHECK(refused(submit({"--array", "1-10001"}), 2, "10,000"));
  CHECK(refused(submit({"--field", "deadline"}), 2, "NAME=VALUE"));
  CHECK(refused(submit({"--name", std::string(300, 'n')}), 2, "256"));
  CHECK(refused(node.allot({"submit", "--account", "visoin", "--", "true"}), 2, "\"vision\""));
  CHECK(refused(node.allot({"submit", "--", "true"}), 2, "give --account"));
  for (const char* command : {"wait", "why", "logs", "cancel"}) {
    CHECK(refused(node.allot({command, "1"}), 2, "there is no job"));
  }
  CHECK(refused(node.allot({"drain", "4"}), 2, "from 0 to 3"));
  CHECK(node.queue().at("jobs").empty());
}

TEST_CASE("each job of an array has its index, and others can follow them all") {
  const test_daemon node;
  const reply array =
      node.allot({"submit", "--array", "10-30:10,7", "--", "sh", "-c",
                  until_file("go") + "; echo $ALLOT_ARRAY_INDEX > out$ALLOT_JOB_ID"});
  REQUIRE(array.out == "1\n2\n3\n4\n");
  const std::string last = node.submit("cat out1 out2 out3 out4", {"--after", array.out});
  CHECK(node.state_of(last) == "held");
  CHECK(mentions(node.allot({"why", last}).out, "It follows job 1 and 3 more."));
  node.write("go", "");
  CHECK(node.allot({"logs", "-f", last}).out == "10\n20\n30\n7\n");
  CHECK(node.allot({"wait", "1-5"}).code == 0);
}

TEST_CASE("jobs that follow one that fails are cancelled, however far down") {
  const test_daemon node;
  const std::string first = node.submit(until_file("go") + "; exit 3");
  const std::string second = node.submit("touch ran", {"--after", first});
  const std::string third = node.submit("touch ran", {"--after", second});
  node.write("go", "");
  CHECK(refused(node.allot({"wait", third}), 1, "it was to follow job 2, which did not complete"));
  CHECK(node.state_of(node.submit("touch ran", {"--after", first})) == "cancelled");
  CHECK_FALSE(std::filesystem::exists(node.folder() / "ran"));
}

TEST_CASE("a time limit ends even a resumable job") {
  const test_daemon node;
  const std::string id = node.submit("sleep 600", {"--time-limit", "200ms", "--resumable"});
  CHECK(refused(node.allot({"wait", id}), 143, "it reached its time limit of 200ms"));
  CHECK(node.state_of(id) == "timed_out");
}

TEST_CASE("Orphans: a child that left its session is dead before the GPU is given out again") {
  const test_daemon node{one_gpu("[time_slice]\ngrace = \"300ms\"\n")};
  const bool cancelled = GENERATE(true, false);
  node.write("orphan.sh", "trap '' TERM; echo $$ > orphan; exec env -i sleep 600\n");
  const std::string parent = node.submit("(setsid sh orphan.sh &); " + until_file("go"));
  const std::string orphan = node.await_line("orphan");
  const std::string next = node.submit("test ! -e /proc/" + orphan);
  if (cancelled) {
    CHECK(node.allot({"cancel", parent}).code == 0);
  } else {
    node.write("go", "");
  }
  CHECK(node.allot({"wait", next}).code == 0);
  CHECK(node.state_of(parent) == (cancelled ? "cancelled" : "completed"));
}

TEST_CASE("Clean exit on notice: a resumable job queues again, whatever its exit code") {
  const test_daemon node{one_gpu()};
  const std::string code = GENERATE("0", "1", "143");
  const std::string victim =
      node.submit("echo run $ALLOT_ATTEMPT; test -e saved && exit; trap 'touch saved; exit " +
                      code + "' TERM; exec 2>&-; " + until_file("never"),
                  {"--resumable", "--min-runtime", "0"});
  static_cast<void>(node.await_line("never.pid"));
  CHECK(node.allot({"run", "--", "test", "-e", "saved"}).code == 0);
  CHECK(node.allot({"wait", victim}).code == 0);
  const std::string log = node.allot({"logs", victim}).out;
  CHECK(log.starts_with("run 1\nallot: notice at "));
  CHECK(log.ends_with("SIGKILL in 5m\nrun 2\n"));
}

TEST_CASE("a child may save for the whole grace, and a job that is not resumable then ends") {
  const test_daemon node{one_gpu()};
  node.write("save.sh", "trap 'sleep 0.2; touch saved; exit' TERM; " + until_file("never"));
  const std::string victim =
      node.submit("trap 'exit 0' TERM; sh save.sh & wait", {"--min-runtime", "0"});
  static_cast<void>(node.await_line("never.pid"));
  CHECK(node.allot({"run", "--", "test", "-e", "saved"}).code == 0);
  CHECK(refused(node.allot({"wait", victim}), 1, "a funded job needed its GPUs"));
  CHECK(node.state_of(victim) == "preempted");
}

TEST_CASE("queue, why and usage show who waits for whom, and names cannot drive a terminal") {
  const test_daemon node{{.config = "[budgets]\n\"lab/a\" = 3\n\"lab/b\" = 1\n"}};
  const std::string wide =
      node.submit(until_file("go"), {"--gpus", "4", "--account", "lab/a", "--name", "\x1b[2J"});
  const std::string waits = node.submit("true", {"--account", "lab/b"});
  const std::string table = node.allot({"queue"}).out;
  CHECK(mentions(table, "\\x1b[2J"));
  CHECK(mentions(table, "protected for 8h"));
  CHECK(table.find("running") < table.find("waiting"));
  const nlohmann::json why = node.allot({"why", waits, "--json"}).json();
  CHECK(why.at("in_the_way")[0].at("job") == wide);
  CHECK(why.at("expected_start_s") == node.job(waits).at("expected_start_s"));
  const nlohmann::json accounts = node.allot({"usage", "--json"}).json().at("accounts");
  CHECK(accounts[1].at("share") == 0.75);
  CHECK(accounts[1].at("running_gpus") == 4);
  CHECK(accounts[2].at("waiting_jobs") == 1);
  CHECK(mentions(node.allot({"usage"}).out, "\n  b "));

  CHECK(node.allot({"cancel", waits}).code == 0);
  CHECK(refused(node.allot({"wait", waits}), 1, "it was cancelled by"));
  CHECK(node.allot({"logs", waits}).out.empty());
}

TEST_CASE("a drained GPU takes no job, even after a restart, until it is restored") {
  test_daemon node{{.config = "[runtime]\ngpus = [1, 3]\n"}};
  CHECK(node.allot({"drain", "0"}).code == 0);
  node.stop(SIGKILL);
  node.start();
  CHECK(node.allot({"run", "--", "printenv", "CUDA_VISIBLE_DEVICES"}).out == "3\n");
  const std::string both = node.submit("printenv CUDA_VISIBLE_DEVICES", {"--gpus", "2"});
  CHECK(node.job(both).at("cause") == "drain");
  CHECK(mentions(node.allot({"queue"}).err, "GPU 0 is out until `allot restore`"));
  CHECK(node.allot({"restore"}).code == 0);
  CHECK(node.allot({"logs", "-f", both}).out == "1,3\n");
}

TEST_CASE("every policy runs jobs, and cancels them") {
  const std::string policy = GENERATE("horizon", "fair-horizon", "fifo", "backfill", "priority");
  const test_daemon node{one_gpu("policy = \"" + policy + "\"\n")};
  const std::string first = node.submit("trap 'sleep 0.1; exit 9' TERM; " + until_file("never"));
  const std::string second = node.submit("true");
  static_cast<void>(node.await_line("never.pid"));
  CHECK(node.allot({"cancel", first}).code == 0);
  CHECK(node.allot({"wait", second, first}).code == 9);
  CHECK(node.allot({"usage"}).code == 0);
}

TEST_CASE("a user's own scheduler runs real jobs by their fields, even after a restart") {
  test_daemon node{
      {.arguments = {"--virtual-gpus", "1"}, .binary = build_dir() / "examples/example_deadlines"}};
  CHECK(mentions(node.process().err(), "under deadlines"));
  node.submit(until_file("go"));
  node.submit("echo none >> order");
  for (const std::string deadline : {"300", "100", "200"}) {
    node.submit("echo " + deadline + " >> order", {"--field", "deadline=" + deadline});
  }
  if (GENERATE(false, true)) {
    node.stop(SIGKILL);
    node.start();
  }
  node.write("go", "");
  CHECK(node.allot({"wait", "1-5"}).code == 0);
  CHECK(node.read("order") == "100\n200\n300\nnone\n");
}

}  // namespace allot::test
