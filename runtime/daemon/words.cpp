#include "daemon/words.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <ctime>

#include "os/event_loop.hpp"

namespace allot::runtime {
namespace {

std::string local_time(instant time, const char* format) {
  const std::time_t seconds = std::chrono::floor<std::chrono::seconds>(time).count();
  std::tm parts{};
  ::localtime_r(&seconds, &parts);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, &parts)};
}

}  // namespace

std::string rough_length(duration length) {
  using std::chrono::minutes;
  using std::chrono::seconds;
  if (length >= minutes{10}) return to_string(std::chrono::round<minutes>(length));
  if (length >= seconds{1}) return to_string(std::chrono::round<seconds>(length));
  return to_string(std::max(length, duration::zero()));
}

std::string clock_time(instant time) {
  const bool today = local_time(time, "%F") == local_time(wall_time(), "%F");
  return local_time(time, today ? "%T" : "%F %T");
}

std::string calendar_time(instant time) { return local_time(time, "%F %T %Z"); }

std::string config_time(instant time) {
  std::string text = local_time(time, "%FT%T%z");
  return text.insert(text.size() - 2, ":");
}

std::string exact_time(instant time) {
  std::string text = config_time(time);
  return text.insert(text.size() - 6, fmt::format(".{:03}", time.count() % 1000));
}

std::string memory_text(double gib) {
  if (gib > 0 && gib < 1) return fmt::format("{:.4g} MiB", gib * 1024);
  return fmt::format("{:g} GiB", std::round(gib * 10) / 10);
}

}  // namespace allot::runtime
