#pragma once

#include <functional>
#include <nlohmann/json.hpp>

#include "os/descriptor.hpp"
#include "os/process.hpp"
#include "support/paths.hpp"
#include "support/scratch.hpp"

namespace allot::test {

using words = std::vector<std::string>;

/// Waits for up to a minute, so that a loaded machine fails no test. False if it never holds.
[[nodiscard]] bool eventually(const std::function<bool()>& holds);

/// Whether that process exists, and is not a zombie.
[[nodiscard]] bool is_alive(pid_t process);

struct reply {
  int code = 0;
  std::string out{};
  std::string err{};

  [[nodiscard]] nlohmann::json json() const { return nlohmann::json::parse(out); }
};

/// A process in the background, whose output is kept. It is killed unless it is waited for.
class child_process {
 public:
  explicit child_process(const runtime::launch& what, std::string_view input = "");
  /// With a pty as its three streams and its controlling terminal.
  child_process(const runtime::launch& what, int terminal);
  child_process(const child_process&) = delete;
  child_process& operator=(const child_process&) = delete;
  ~child_process();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool has_ended();
  /// So far.
  [[nodiscard]] std::string out() const;
  [[nodiscard]] std::string err() const;

  void signal(int number) const;
  /// Throws if it does not end within a minute.
  reply finish();

 private:
  runtime::descriptor out_;
  runtime::descriptor err_;
  pid_t pid_ = 0;
  std::optional<int> code_;
};

struct daemon_options {
  /// The text of its config, if it is to have one.
  std::string config{};
  /// What follows `allot serve`.
  words arguments{"--virtual-gpus", "4"};
  /// More variables, as `NAME=value`, for the daemon and its clients, and so for jobs.
  words environment{};
  /// Whom the daemon and its clients run as; by default, this process's user.
  std::optional<runtime::identity> user{};
  bool start = true;
  std::filesystem::path binary = program();
};

/// A real `allot serve` in a folder of its own, which is also its clients' and jobs' folder. Its
/// config is `allot.toml` there. The daemon and all its jobs end with the test.
class test_daemon : public scratch {
 public:
  explicit test_daemon(daemon_options given = {});
  ~test_daemon();

  /// Returns when it answers. Throws, with its stderr, if it ends instead.
  void start();
  /// Sends the daemon a signal, and waits for its end.
  reply stop(int signal);
  [[nodiscard]] child_process& process() { return *daemon_; }

  /// How to run `allot` with these arguments, against this daemon.
  [[nodiscard]] runtime::launch command(const words& arguments,
                                        const std::optional<runtime::identity>& user = {}) const;
  reply allot(const words& arguments, const std::optional<runtime::identity>& user = {}) const;

  /// Submits `sh -c script`, and returns the job's id. Throws if it is refused.
  std::string submit(const std::string& script, words flags = {},
                     const std::optional<runtime::identity>& user = {}) const;

  /// `queue --all --json`, one job of it, and that job's state.
  [[nodiscard]] nlohmann::json queue() const;
  [[nodiscard]] nlohmann::json job(const std::string& id) const;
  [[nodiscard]] std::string state_of(const std::string& id) const { return job(id).at("state"); }
  [[nodiscard]] bool reaches(const std::string& id, const std::string& state) const;

  /// Waits for a file in the folder to hold a whole line, and returns the first. Throws if none
  /// comes.
  [[nodiscard]] std::string await_line(const std::string& name) const;

  [[nodiscard]] std::string state() const { return folder() / "state"; }

  daemon_options options;

 private:
  std::optional<child_process> daemon_;
};

}  // namespace allot::test
