#include "support/daemon.hpp"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "hosts/node/launcher.hpp"

namespace allot::test {
namespace {

runtime::descriptor memory_file() {
  return runtime::descriptor{runtime::checked(::memfd_create("test", MFD_CLOEXEC), "no memfd")};
}

std::string all_of_file(const runtime::descriptor& file) {
  return runtime::read_file("/proc/self/fd/" + std::to_string(file.get()));
}

}  // namespace

bool eventually(const std::function<bool()>& holds) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  for (auto pause = 500us; !holds(); pause = std::min(pause * 5 / 4, 50'000us)) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

bool is_alive(pid_t process) {
  const std::string line = runtime::read_file("/proc/" + std::to_string(process) + "/stat");
  return !line.empty() && line.at(line.rfind(')') + 2) != 'Z';
}

child_process::child_process(const runtime::launch& what, std::string_view input)
    : out_{memory_file()}, err_{memory_file()} {
  const runtime::descriptor in = memory_file();
  runtime::write_all(in.get(), input);
  ::lseek(in.get(), 0, SEEK_SET);
  pid_ = runtime::spawn(what, {in.get(), out_.get(), err_.get()});
}

child_process::child_process(const runtime::launch& what, int terminal)
    : pid_{runtime::spawn(what, {terminal, terminal, terminal},
                          [] { ::ioctl(STDIN_FILENO, TIOCSCTTY, 0); })} {}

child_process::~child_process() {
  signal(SIGKILL);
  if (!code_) ::waitpid(pid_, nullptr, 0);
}

bool child_process::has_ended() {
  if (int status = 0; !code_ && ::waitpid(pid_, &status, WNOHANG) == pid_) {
    code_ = runtime::exit_code_of(status);
  }
  return code_.has_value();
}

std::string child_process::out() const { return all_of_file(out_); }
std::string child_process::err() const { return all_of_file(err_); }

void child_process::signal(int number) const {
  if (!code_) ::kill(pid_, number);
}

reply child_process::finish() {
  if (!eventually([this] { return has_ended(); })) {
    throw std::runtime_error{"a process did not end; it said: " + out() + err()};
  }
  return {code_.value_or(-1), out(), err()};
}

test_daemon::test_daemon(daemon_options given) : options{std::move(given)} {
  std::filesystem::permissions(folder(), std::filesystem::perms::all);
  if (!options.config.empty()) write("allot.toml", options.config);
  if (options.start) start();
}

test_daemon::~test_daemon() {
  daemon_.reset();
  std::error_code ignored;
  for (const auto& file : std::filesystem::directory_iterator{state() + "/runs", ignored}) {
    const std::string run = std::filesystem::path{file}.replace_extension();
    // A write to a supervisor that has just gone must not end the test.
    const auto before = std::signal(SIGPIPE, SIG_IGN);
    runtime::run_link::find(run).give_notice("cancelled", {});
    static_cast<void>(std::signal(SIGPIPE, before));
    static_cast<void>(eventually([&] { return runtime::run_link::find(run).lifeline() < 0; }));
  }
}

void test_daemon::start() {
  words arguments = options.arguments;
  arguments.insert(arguments.begin(), "serve");
  if (!options.config.empty()) arguments.insert(arguments.end(), {"--config", "allot.toml"});
  daemon_.emplace(command(arguments));
  const auto serves = [this] { return daemon_->err().find("allot: serving") != std::string::npos; };
  if (!eventually([&] { return serves() || daemon_->has_ended(); }) || !serves()) {
    throw std::runtime_error{"the daemon did not start: " + daemon_->err()};
  }
}

reply test_daemon::stop(int signal) {
  process().signal(signal);
  return process().finish();
}

runtime::launch test_daemon::command(const words& arguments,
                                     const std::optional<runtime::identity>& user) const {
  runtime::launch what{
      .command = arguments, .folder = folder(), .user = user ? user : options.user};
  std::filesystem::path binary = options.binary;
  if (what.user) {
    // The build may lie in a home folder that others cannot enter.
    binary = folder() / "allot";
    std::filesystem::copy_file(options.binary, binary,
                               std::filesystem::copy_options::skip_existing);
  }
  what.command.insert(what.command.begin(), binary);
  runtime::set_variable(what.environment, "ALLOT_STATE", state());
  for (const std::string& next : options.environment) {
    const std::size_t sign = next.find('=');
    runtime::set_variable(what.environment, next.substr(0, sign), next.substr(sign + 1));
  }
  return what;
}

reply test_daemon::allot(const words& arguments,
                         const std::optional<runtime::identity>& user) const {
  return child_process{command(arguments, user)}.finish();
}

std::string test_daemon::submit(const std::string& script, words flags,
                                const std::optional<runtime::identity>& user) const {
  flags.insert(flags.begin(), "submit");
  flags.insert(flags.end(), {"--", "sh", "-c", script});
  const reply answer = allot(flags, user);
  if (answer.code != 0) throw std::runtime_error{"the job was refused: " + answer.err};
  return answer.out.substr(0, answer.out.find('\n'));
}

nlohmann::json test_daemon::queue() const {
  const reply answer = allot({"queue", "--all", "--json"});
  if (answer.code != 0) throw std::runtime_error{"there is no queue: " + answer.err};
  return answer.json();
}

nlohmann::json test_daemon::job(const std::string& id) const {
  const nlohmann::json all = queue();
  for (const nlohmann::json& next : all.at("jobs")) {
    if (next.at("label") == id) return next;
  }
  throw std::runtime_error{"the queue has no job " + id};
}

bool test_daemon::reaches(const std::string& id, const std::string& state) const {
  return eventually([&] { return state_of(id) == state; });
}

std::string test_daemon::await_line(const std::string& name) const {
  if (!eventually([&] { return read(name).find('\n') != std::string::npos; })) {
    throw std::runtime_error{"nothing was written to " + name};
  }
  const std::string text = read(name);
  return text.substr(0, text.find('\n'));
}

}  // namespace allot::test
