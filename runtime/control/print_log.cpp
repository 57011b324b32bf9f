#include <poll.h>

#include "cli/command.hpp"
#include "control/call.hpp"
#include "control/follow.hpp"
#include "report/json.hpp"

namespace allot::runtime {

int print_log(const std::optional<std::string>& state, const std::string& id, bool follow,
              bool as_json) {
  daemon_call call{state, "logs", message{}.add("id", id).add_flag("follow", follow)};
  descriptor log;
  std::optional<int> exit_code;
  while (!exit_code) {
    pollfd answer{call.socket(), POLLIN, 0};
    if (::poll(&answer, 1, 100) > 0) {
      std::optional<parcel> part = call.receive();
      if (part && !log && !part->files.empty()) log = std::move(part->files.front());
      if (part) exit_code = show_answer(part->body);
    } else if (call.socket() < 0) {
      call.redial(daemon_call::restart_time);
    }
    for (std::string text; log && !as_json && !(text = read_some(log.get())).empty();) print(text);
  }
  if (as_json && exit_code == 0) print(json_text({{"job", id}, {"text", read_rest(log.get())}}));
  return *exit_code;
}

}  // namespace allot::runtime
