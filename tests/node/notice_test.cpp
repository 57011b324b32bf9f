#include "node/trainer.hpp"

// The grace is five minutes, and no wait here is over one: what ends was not killed at its
// deadline.
namespace allot::test {
namespace {

/// Runs a script until it writes `up`, cancels it, and returns its log once it has ended.
std::string cancel_when_up(const test_daemon& node, const std::string& shell,
                           const std::string& script, words command = {}) {
  command.insert(command.begin(), "submit");
  command.insert(command.end(), {"--", shell, "-c", script});
  REQUIRE(node.allot(command).out == "1\n");
  static_cast<void>(node.await_line("up"));
  CHECK(node.allot({"cancel", "1"}).code == 0);
  CHECK(node.reaches("1", "cancelled"));
  return node.allot({"logs", "1"}).out;
}

}  // namespace

TEST_CASE("a trainer hears notice once, keeps its helpers, and its script goes no further") {
  const test_daemon node;
  if (!write_trainer(node)) return;
  const std::string shell = GENERATE("sh", "bash");
  const std::string script =
      GENERATE("exec ./train", "./train; touch next", "./train | tee out; touch next",
               "for run in 1 2; do (./train; touch next) 2>&1 | cat; done",
               "sleep 600 & ./train && touch next", "timeout 600 ./train; touch next",
               "trap exit TERM; sh -c 'trap exit TERM; ./train; touch next'; touch next",
               "trap 'kill $!; wait; exit' TERM; ./train & wait; touch next",
               "trap 'echo \"$out\"; exit' TERM; out=$(./train); touch next");
  CAPTURE(shell, script);
  CHECK(mentions(cancel_when_up(node, shell, script), "saving\n"));
  CHECK(node.read("saved") == "SIGTERM\n");
  CHECK_FALSE(has_file(node, "next"));
}

TEST_CASE("notice passes over a torchrun, which would signal the workers of its ranks") {
  const test_daemon node;
  if (!write_trainer(node)) return;
  // As PyTorch 2 does it. Debian's is older, and signals only the ranks.
  node.write("torchrun.py", R"py(
import os, signal, subprocess
signal.signal(signal.SIGTERM, lambda *_: os.killpg(rank.pid, signal.SIGTERM))
rank = subprocess.Popen("./train", env=os.environ | {"TORCHELASTIC_RUN_ID": "none"},
                        start_new_session=True)
rank.wait()
)py");
  cancel_when_up(node, "sh", python_with("signal").value() + " torchrun.py; touch next");
  CHECK(node.read("saved") == "SIGTERM\n");
  CHECK_FALSE(has_file(node, "next"));
}

TEST_CASE("a script's trap runs after the save, and may start programs and write to its pipe") {
  const test_daemon node;
  if (!write_trainer(node)) return;
  const std::string upload = "'sleep 0.1 && cp saved copy && echo uploaded'";
  const std::string script = GENERATE_COPY(
      "trap " + upload + " TERM; ./train | tee out", "trap " + upload + " EXIT; ./train; :",
      "exec > >(tee out); trap " + upload + " TERM; ./train & wait");
  CAPTURE(script);
  CHECK(mentions(cancel_when_up(node, "bash", script), "saving\nuploaded\n"));
}

TEST_CASE("a trap that its program waits for runs within the grace") {
  const test_daemon node{one_gpu("[time_slice]\ngrace = \"4s\"\n")};
  if (!write_trainer(node)) return;
  node.write("hold", "");
  CHECK(
      mentions(cancel_when_up(node, "sh", "trap 'rm hold' TERM; ./train & wait; wait"), "saving"));
}

TEST_CASE("a slow save has the whole grace, under a clean-up on exit or a timeout") {
  const test_daemon node{one_gpu("[time_slice]\ngrace = \"8s\"\n")};
  if (!write_trainer(node)) return;
  node.write("hold", "");
  node.write("slow.sh", "until test -e heard; do sleep 0.05; done; sleep 4.5; rm hold");
  const std::string wrapped = GENERATE(
      "trap 'kill -9 $(cat up)' EXIT; ./train; :", "trap 'kill -9 $(cat up)' EXIT; ./train & wait",
      "exec timeout 600 ./train");
  CAPTURE(wrapped);
  CHECK(mentions(cancel_when_up(node, "bash", "(sh slow.sh &); " + wrapped), "saving"));
}

TEST_CASE("a trap may end its background programs in its own way, within half the grace") {
  const test_daemon node{one_gpu("[time_slice]\ngrace = \"4s\"\n")};
  const std::string signal = GENERATE("TERM", "USR1");
  node.write("poll.sh",
             "echo > up; until test -e stop; do sleep 0.05; done; sleep 0.2; echo saved");
  const std::string log = cancel_when_up(
      node, "bash",
      "trap 'touch stop' " + signal + "; sleep 600 & deaf=$!; sh poll.sh & wait; wait $deaf",
      {"--signal", signal});
  CHECK(mentions(log, "saved"));
  CHECK(node.job("1").at("exit_code") == 143);
}

TEST_CASE("SIGINT reaches a program that catches SIGCHLD, as PyTorch does between epochs") {
  const test_daemon node;
  const std::optional<std::string> python = python_with("signal");
  if (!python) return;
  node.write("idle.py", R"py(
import signal, time
signal.signal(signal.SIGCHLD, lambda *_: None)
try:
    print(file=open("up", "w"), flush=True)
    time.sleep(600)
except KeyboardInterrupt:
    print("saved")
)py");
  const std::string script = *python + " idle.py; touch next";
  CHECK(mentions(cancel_when_up(node, "bash", script, {"--signal", "INT"}), "saved"));
  CHECK_FALSE(has_file(node, "next"));
}

TEST_CASE("a program with no handler ends on notice, whatever it is under") {
  const test_daemon node;
  const std::string signal = GENERATE("TERM", "USR1");
  const std::string wrapped = GENERATE("exec $run", "$run; touch next", "$run | cat; touch next",
                                       "trap exit TERM; $run; touch next");
  CAPTURE(signal, wrapped);
  node.write("sleep.sh", "echo > up; exec sleep 600");
  const std::string log =
      cancel_when_up(node, "bash", "run='sh sleep.sh'; " + wrapped, {"--signal", signal});
  CHECK(mentions(log, signal == "TERM" ? "SIGTERM now," : "SIGTERM now (nothing handles SIGUSR1)"));
  CHECK(node.job("1").at("exit_code") == 143);
  CHECK_FALSE(has_file(node, "next"));
}

TEST_CASE("nothing outlasts the grace, though it is paused or spared") {
  const test_daemon node{one_gpu("[time_slice]\ngrace = \"300ms\"\n")};
  if (!write_trainer(node)) return;
  node.write("hold", "");
  cancel_when_up(node, "sh", "sleep 600 & echo $! > spared; echo $$ > paused; ./train; touch next");
  for (const char* file : {"up", "spared", "paused"}) {
    CHECK_FALSE(is_alive(std::stoi(node.await_line(file))));
  }
  CHECK(node.job("1").at("exit_code") == 137);
  CHECK_FALSE(has_file(node, "next"));
}

TEST_CASE("the chosen signal goes to the program that handles it, and any other gets SIGTERM") {
  const test_daemon node;
  if (!write_trainer(node)) return;
  const auto [asked, handled, heard] =
      GENERATE(table<std::string, std::string, std::string>({{"USR1", "TERM USR1", "SIGUSR1\n"},
                                                             {"sigusr2", "USR2", "SIGUSR2\n"},
                                                             {"2", "INT", "SIGINT\n"},
                                                             {"USR1", "TERM", "SIGTERM\n"}}));
  cancel_when_up(node, "bash", "./train " + handled + " | cat; touch next", {"--signal", asked});
  CHECK(node.read("saved") == heard);
  CHECK_FALSE(has_file(node, "next"));
}

TEST_CASE("a job keeps its signal through a restart, and its log says when and why notice came") {
  test_daemon node{one_gpu()};
  if (!write_trainer(node)) return;
  CHECK(node.allot({"drain"}).code == 0);
  const std::string job = node.submit("test -e saved || ./train USR1; echo attempt $ALLOT_ATTEMPT",
                                      {"--signal", "USR1", "--resumable", "--min-runtime", "0"});
  node.stop(SIGKILL);
  node.start();
  CHECK(node.allot({"restore"}).code == 0);
  static_cast<void>(node.await_line("up"));
  CHECK(node.allot({"run", "--", "cat", "saved"}).out == "SIGUSR1\n");
  CHECK(node.allot({"wait", job}).code == 0);
  const std::string log = node.allot({"logs", job}).out;
  CHECK(log.starts_with("training\nallot: notice at 2"));
  CHECK(mentions(log,
                 ": it ran unfunded, and a funded job needed its GPUs; SIGUSR1 now, and "
                 "SIGKILL in 5m\nsaving\nattempt 2\n"));
}

}  // namespace allot::test
