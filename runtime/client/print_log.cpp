#include <fcntl.h>

#include <filesystem>

#include "client/call.hpp"
#include "client/commands.hpp"
#include "os/console.hpp"
#include "os/sparse_file.hpp"
#include "text/json.hpp"

namespace allot::runtime {
namespace {

constexpr duration follow_pause = std::chrono::milliseconds{100};

std::string json_string(const std::string& text) {
  return json(text).dump(-1, ' ', false, json::error_handler_t::replace);
}

/// Where the last character begins, if the next piece of text could still add to it.
std::size_t open_end_of(const std::string& text) {
  for (std::size_t back = 1; back <= std::min<std::size_t>(3, text.size()); ++back) {
    if ((text[text.size() - back] & 0xC0) == 0xC0) return text.size() - back;
  }
  return text.size();
}

/// Prints a log piece by piece, as it is or inside one JSON object, so that its size is no matter.
class log_printer {
 public:
  log_printer(std::string id, bool as_json) : id_{std::move(id)}, as_json_{as_json} {}

  /// Prints what has been added to the file since the last call.
  void copy(const descriptor& file) {
    for (std::string text; !(text = read_past_holes(file.get())).empty();) {
      if (as_json_) {
        unprinted_ += text;
        print_escaped(open_end_of(unprinted_));
      } else {
        print(text);
      }
    }
  }

  void finish() {
    if (!as_json_) return;
    print_escaped(unprinted_.size());
    print("\"\n}\n");
  }

 private:
  void print_escaped(std::size_t size) {
    if (!std::exchange(begun_, true)) {
      print("{\n  \"job\": " + json_string(id_) + ",\n  \"text\": \"");
    }
    const std::string escaped = json_string(unprinted_.substr(0, size));
    print(std::string_view{escaped}.substr(1, escaped.size() - 2));
    unprinted_.erase(0, size);
  }

  std::string id_;
  bool as_json_;
  bool begun_ = false;
  std::string unprinted_;
};

/// The daemon never opens a path that a user chose. A device or a FIFO holds no past output.
descriptor open_output(const std::string& path) {
  std::error_code reported_by_caller;
  if (!std::filesystem::is_regular_file(path, reported_by_caller)) return {};
  return descriptor{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
}

}  // namespace

int print_log(const std::optional<std::string>& state, const std::string& id, bool follow,
              bool as_json) {
  daemon_call call{state, "logs", message{}.add("id", id).add_flag("follow", follow)};
  log_printer printer{id, as_json};
  descriptor log;
  descriptor output;
  std::string output_path;
  std::optional<int> exit_code;
  while (!exit_code) {
    if (call.is_ready(follow_pause)) {
      std::optional<parcel> part = call.receive();
      if (part && !log && !part->files.empty()) log = std::move(part->files.front());
      if (part && part->body.has("output")) output_path = part->body.text("output");
      if (part) exit_code = show_answer(part->body);
    } else if (call.socket() < 0) {
      call.redial(restart_time);
    } else {
      call.check_alive();
    }
    if (!output && !output_path.empty()) output = open_output(output_path);
    printer.copy(output);
    printer.copy(log);
  }
  if (!output && !output_path.empty()) tell("there is no output to read in " + output_path);
  if (exit_code == 0) printer.finish();
  return *exit_code;
}

}  // namespace allot::runtime
