#pragma once

#include <csignal>

#include "os/database.hpp"
#include "support/catch.hpp"
#include "support/daemon.hpp"

namespace allot::test {

/// A job that holds its GPUs until a file appears. It first writes its process id to `file.pid`.
inline std::string until_file(const std::string& file) {
  return "echo $$ > " + file + ".pid; while [ ! -e " + file + " ]; do sleep 0.02; done";
}

inline daemon_options one_gpu(std::string config = "") {
  return {.config = std::move(config), .arguments = {"--virtual-gpus", "1"}};
}

/// They need no login: the daemon then knows them by number.
inline runtime::identity user_number(uid_t uid, std::vector<gid_t> groups = {}) {
  return {uid, uid, std::move(groups), std::to_string(uid)};
}

inline bool can_be_other_users() {
  if (::geteuid() != 0) WARN("Skipped: only root can act as other users");
  return ::geteuid() == 0;
}

inline void restart(test_daemon& node) {
  node.stop(SIGKILL);
  node.start();
}

inline nlohmann::json shown(const test_daemon& node, const std::string& id) {
  return node.allot({"show", id, "--json"}).json();
}

inline void edit_store(const test_daemon& node, const char* sql) {
  runtime::database{node.state() + "/allot.db"}.run(sql);
}

/// Whether a command failed with that code, and said that.
inline bool refused(const reply& answer, int code, std::string_view words) {
  UNSCOPED_INFO("it exited with " << answer.code);
  return mentions(answer.err, words) && answer.code == code && answer.out.empty();
}

/// The funded time of all accounts, in GPU-seconds.
inline double charged_seconds(const test_daemon& node) {
  const nlohmann::json usage = node.allot({"usage", "--json"}).json();
  double hours = 0;
  for (const nlohmann::json& account : usage.at("accounts")) {
    hours += account.at("used_gpu_hours").get<double>();
  }
  return hours * 3600;
}

/// The same from the times of jobs that have each had one run.
inline double held_seconds(const test_daemon& node) {
  const nlohmann::json queue = node.queue();
  double seconds = 0;
  for (const nlohmann::json& job : queue.at("jobs")) {
    const double length = job.at("ended_s").get<double>() - job.at("started_s").get<double>();
    seconds += length * job.at("gpus").get<double>();
  }
  return seconds;
}

}  // namespace allot::test
