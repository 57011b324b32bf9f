#include "browser/chromium.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace allot::test {

using nlohmann::json;

chromium::chromium() {
  const char* chosen = std::getenv("ALLOT_CHROMIUM");  // NOLINT(concurrency-mt-unsafe)
  std::vector<std::string> words{chosen != nullptr ? chosen : "chromium",
                                 "--headless",
                                 "--remote-debugging-pipe",
                                 "--user-data-dir=" + profile_.folder().string(),
                                 "--no-first-run",
                                 "--disable-gpu",
                                 "--disable-quic",
                                 "--disable-sync",
                                 "--disable-dev-shm-usage",
                                 "--disable-background-networking",
                                 "--disable-component-update",
                                 "--host-resolver-rules=MAP * ~NOTFOUND"};
  if (geteuid() == 0) words.emplace_back("--no-sandbox");  // It will not start as root otherwise.
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  std::string temporary = "TMPDIR=" + profile_.folder().string();
  std::vector<char*> variables{temporary.data()};
  for (char** next = environ; *next != nullptr; ++next) {
    if (!std::string_view{*next}.starts_with("TMPDIR=")) variables.push_back(*next);
  }
  variables.push_back(nullptr);

  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error{errno, std::generic_category(), "socketpair"};
  }
  pipe_ = ends[0];
  // It reads commands from descriptor 3, and answers on 4.
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, ends[1], 3);
  posix_spawn_file_actions_adddup2(&files, 3, 4);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, (profile_.folder() / "log").c_str(),
                                   O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
  posix_spawnattr_t own_group;
  posix_spawnattr_init(&own_group);
  posix_spawnattr_setflags(&own_group, POSIX_SPAWN_SETPGROUP);
  if (posix_spawnp(&process_, arguments[0], &files, &own_group, arguments.data(),
                   variables.data()) != 0) {
    process_ = 0;
  }
  posix_spawnattr_destroy(&own_group);
  posix_spawn_file_actions_destroy(&files);
  close(ends[1]);
}

chromium::~chromium() {
  if (is_installed()) {
    // It quits when its commands end. Its helpers must not outlive it, and write to the profile.
    shutdown(pipe_, SHUT_WR);
    pollfd hung_up{.fd = pipe_, .events = POLLRDHUP, .revents = 0};
    poll(&hung_up, 1, 30'000);
    kill(-process_, SIGKILL);
    waitpid(process_, nullptr, 0);
  }
  close(pipe_);
}

void chromium::attach() {
  const json page = call("Target.createTarget", {{"url", "about:blank"}});
  session_ = call("Target.attachToTarget",
                  {{"targetId", page["targetId"]}, {"flatten", true}})["sessionId"];
  for (const std::string domain : {"Page", "Runtime", "Log", "Network"}) call(domain + ".enable");
  call("Page.setLifecycleEventsEnabled", {{"enabled", true}});
}

void chromium::open(const std::filesystem::path& file, int width) {
  if (session_.empty()) attach();
  call("Emulation.setDeviceMetricsOverride",
       {{"width", width}, {"height", 900}, {"deviceScaleFactor", 1}, {"mobile", false}});
  address_ = "file://" + file.string();
  const std::string loading = call("Page.navigate", {{"url", address_}})["loaderId"];
  while (loaded_ != loading) note(receive());
}

json chromium::value_of(const std::string& expression) {
  const json answer =
      call("Runtime.evaluate",
           {{"expression", "new Promise(requestAnimationFrame).then(() => " + expression + ")"},
            {"awaitPromise", true},
            {"returnByValue", true}});
  if (answer.contains("exceptionDetails")) throw std::runtime_error{answer.dump()};
  return answer["result"].value("value", json{});
}

chromium::point chromium::place_in(const std::string& selector, double across, double down) {
  const std::string found = "document.querySelector(" + json(selector).dump() + ")";
  value_of(found + ".scrollIntoView({block: 'center'})");
  const json box = value_of(found + ".getBoundingClientRect().toJSON()");
  return {box["x"].get<double>() + across * box["width"].get<double>(),
          box["y"].get<double>() + down * box["height"].get<double>()};
}

void chromium::move_to(point place) { use_mouse("mouseMoved", place, 0, false); }

void chromium::click(point place, int times) {
  move_to(place);
  for (int count = 1; count <= times; ++count) {
    use_mouse("mousePressed", place, count, true);
    use_mouse("mouseReleased", place, count, false);
  }
}

void chromium::drag(point from, point to) {
  move_to(from);
  use_mouse("mousePressed", from, 1, true);
  use_mouse("mouseMoved", to, 0, true);
  use_mouse("mouseReleased", to, 1, false);
}

void chromium::use_mouse(const std::string& type, point place, int clicks, bool held) {
  call("Input.dispatchMouseEvent", {{"type", type},
                                    {"x", place.x},
                                    {"y", place.y},
                                    {"button", held || clicks > 0 ? "left" : "none"},
                                    {"buttons", held ? 1 : 0},
                                    {"clickCount", clicks}});
}

json chromium::call(const std::string& method, const json& parameters) {
  json request{{"id", ++last_call_}, {"method", method}};
  if (!parameters.is_null()) request["params"] = parameters;
  if (!session_.empty()) request["sessionId"] = session_;
  const std::string text = request.dump();
  // If this fails, `receive` says why.
  static_cast<void>(send(pipe_, text.c_str(), text.size() + 1, MSG_NOSIGNAL));
  for (;;) {
    const json message = receive();
    if (message.contains("error")) throw std::runtime_error{method + ": " + message.dump()};
    if (message.contains("id")) return message["result"];
    note(message);
  }
}

json chromium::receive() {
  std::array<char, 4096> buffer{};
  while (unread_.find('\0') == std::string::npos) {
    pollfd ready{.fd = pipe_, .events = POLLIN, .revents = 0};
    const ssize_t count =
        poll(&ready, 1, 120'000) == 1 ? read(pipe_, buffer.data(), buffer.size()) : 0;
    if (count <= 0) throw std::runtime_error{"no answer:\n" + complaints_ + profile_.read("log")};
    unread_.append(buffer.data(), static_cast<std::size_t>(count));
  }
  const std::size_t end = unread_.find('\0');
  json message = json::parse(unread_.substr(0, end));
  unread_.erase(0, end + 1);
  return message;
}

void chromium::note(const json& event) {
  const std::string name = event["method"];
  if (name == "Page.lifecycleEvent" && event["params"]["name"] == "load") {
    loaded_ = event["params"]["loaderId"];
  }
  if (name == "Network.requestWillBeSent") {
    const std::string address = event["params"]["request"]["url"];
    if (address != address_ && !address.starts_with("data:"))
      complaints_ += "request " + address + "\n";
  }
  if (name == "Runtime.consoleAPICalled" || name == "Runtime.exceptionThrown" ||
      name == "Log.entryAdded" || name == "Page.javascriptDialogOpening") {
    complaints_ += event.dump() + "\n";
  }
}

}  // namespace allot::test
