#include "hosts/node/supervisor_base.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/signalfd.h>

#include <csignal>
#include <sstream>

#include "daemon/words.hpp"
#include "hosts/node/log_limit.hpp"

namespace allot::runtime {
namespace {

/// For what a program leaves behind when it ends by itself, such as a `tee` with more to write.
constexpr duration leftover_grace = std::chrono::seconds{2};
/// A process can fork while others are being killed, so killing is repeated.
constexpr duration kill_interval = std::chrono::milliseconds{100};

descriptor catch_all_signals() {
  sigset_t all;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, nullptr);
  return descriptor{checked(::signalfd(-1, &all, SFD_NONBLOCK), "cannot catch signals")};
}

/// As a progress bar leaves it.
bool ends_within_a_line(int log) {
  const descriptor readable{::open(fmt::format("/proc/self/fd/{}", log).c_str(), O_RDONLY)};
  char last = '\n';
  return ::lseek(readable.get(), -1, SEEK_END) >= 0 && ::read(readable.get(), &last, 1) == 1 &&
         last != '\n';
}

}  // namespace

supervisor_base::supervisor_base(parcel& given)
    : order_{run_order::decode(given.body)},
      commands_{std::move(given.files.at(0))},
      report_file_{std::move(given.files.at(1))},
      log_{std::move(given.files.at(2))},
      signals_{catch_all_signals()} {
  given.files.erase(given.files.begin(), given.files.begin() + 3);
}

instant supervisor_base::steady_time() {
  return std::chrono::floor<instant>(std::chrono::steady_clock::now().time_since_epoch());
}

bool supervisor_base::save() { return report_.write(report_file_.get()); }

void supervisor_base::start_clock() {
  if (!clock_started_) clock_started_ = steady_time();
  if (order_.time_limit) limit_at_ = *clock_started_ + *order_.time_limit;
  limit_log();
}

void supervisor_base::limit_log() {
  if (order_.max_log_bytes == 0) return;
  log_check_at_ = steady_time() + keep_log_within(log_.get(), order_.max_log_bytes);
}

void supervisor_base::await(instant until, int lifeline) {
  std::array<pollfd, 3> files{
      {{commands_.get(), POLLIN, 0}, {signals_.get(), POLLIN, 0}, {lifeline, 0, 0}}};
  const duration wait = std::clamp<duration>(
      std::min({until, limit_at_, look_at_, kill_at_, log_check_at_}) - steady_time(), {},
      std::chrono::hours{24});
  ::poll(files.data(), files.size(), static_cast<int>(wait.count()));
  for (signalfd_siginfo caught{}; ::read(signals_.get(), &caught, sizeof caught) > 0;) {
    if (caught.ssi_signo == SIGTERM) give_notice(std::string{shutdown_notice}, order_.grace);
  }
}

void supervisor_base::obey() {
  std::istringstream lines{read_rest(commands_.get())};
  std::string why;
  std::int64_t number = 0;
  for (std::string verb; lines >> verb;) {
    if (verb == "notice" && lines >> why >> number) give_notice(why, duration{number});
    if (verb == "limit" && lines >> number) {
      order_.time_limit = duration{number};
      if (clock_started_) start_clock();
    }
    if (verb == "signal" && lines >> number && program_runs()) {
      // As a terminal and `kill` would. A USR1 to the whole group would kill a trainer's workers.
      const bool from_keys = number == SIGINT || number == SIGQUIT;
      ::kill(from_keys ? -program_ : program_, static_cast<int>(number));
    }
  }
}

void supervisor_base::enforce() {
  const instant now = steady_time();
  if (now >= limit_at_) {
    limit_at_ = never;
    give_notice(std::string{time_limit_notice}, order_.grace);
  }
  if (now >= log_check_at_) limit_log();
  if (notice_) look_at_ = notice_->spread(now);
  if (now >= kill_at_) {
    signal_descendants(root_, SIGKILL, program_);
    kill_at_ = now + kill_interval;
  }
}

void supervisor_base::end_leftovers() {
  if (kill_at_ != never) return;
  signal_descendants(root_, SIGTERM, program_);
  signal_descendants(root_, SIGCONT, program_);
  kill_at_ = steady_time() + std::min(order_.grace, leftover_grace);
}

/// The first reason stands, but a job that is cancelled must not be queued again.
void supervisor_base::give_notice(const std::string& why, duration grace) {
  const bool first = report_.notice.empty();
  if (first && report_.started && !program_runs()) {
    end_leftovers();
  } else if (first || why == to_string(cause::cancelled)) {
    report_.notice = why;
    report_.deadline = std::min(report_.deadline.value_or(never), wall_time() + grace);
    save();
    if (first && report_.started) {
      take_charge(why, grace);
      // A process that somebody has stopped could not save.
      signal_descendants(root_, SIGCONT, program_);
      look_at_ = steady_time();
      log_notice(notice_.emplace(root_, order_.notice_signal, look_at_, grace).signal(), grace);
    }
  }
  if (report_.started) kill_at_ = std::min(kill_at_, steady_time() + grace);
}

void supervisor_base::log(const std::string& line) const {
  write_all(log_.get(),
            fmt::format("{}allot: {}\n", ends_within_a_line(log_.get()) ? "\n" : "", line));
}

void supervisor_base::log_notice(int signal, duration grace) const {
  const std::string fallback =
      signal == order_.notice_signal
          ? ""
          : fmt::format(" (nothing handles {})", signal_name(order_.notice_signal));
  log(fmt::format("notice at {}: {}; {} now{}, and SIGKILL in {}", calendar_time(wall_time()),
                  report_.reason(), signal_name(signal), fallback, rough_length(grace)));
}

}  // namespace allot::runtime
