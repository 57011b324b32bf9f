#pragma once

#include "node/scripts.hpp"
#include "workloads/python.hpp"

namespace allot::test {

/// Writes `./train`, which stands in for a trainer: it has a worker that any notice would kill, and
/// can only save while that and the reader of its output live. Its arguments are the signals that
/// it handles. It writes its process id to `up`, and those it had to `saved`. False without Python.
[[nodiscard]] inline bool write_trainer(const test_daemon& node) {
  const std::optional<std::string> python = python_with("signal");
  if (!python) return false;
  node.write("train", "#!" + *python + R"py(
import os, pathlib, signal, sys, time
signals = [signal.Signals["SIG" + name] for name in sys.argv[1:] or ["TERM"]]
heard = []
for number in signals:
    signal.signal(number, lambda *_: os._exit(1))
if (worker := os.fork()) == 0:
    time.sleep(600)
for number in signals:
    signal.signal(number, lambda number, _: heard.append(signal.Signals(number).name))
print(end="training", flush=True)
pathlib.Path("up").write_text(f"{os.getpid()}\n")
while not heard:
    time.sleep(0.02)
pathlib.Path("heard").write_text("\n")
time.sleep(0.3)
while os.path.exists("hold"):
    time.sleep(0.02)
assert os.waitpid(worker, os.WNOHANG) == (0, 0)
print("saving", flush=True)
pathlib.Path("saved").write_text(" ".join(heard) + "\n")
os.kill(worker, signal.SIGKILL)
)py");
  std::filesystem::permissions(node.folder() / "train", std::filesystem::perms::owner_all);
  return true;
}

[[nodiscard]] inline bool has_file(const test_daemon& node, const std::string& name) {
  return std::filesystem::exists(node.folder() / name);
}

}  // namespace allot::test
