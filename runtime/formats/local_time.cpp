#include "formats/local_time.hpp"

#include <ctime>
#include <set>

#include "text/input_error.hpp"

namespace allot::runtime {

instant from_local_time(instant shown) {
  const auto whole = std::chrono::floor<std::chrono::seconds>(shown);
  const std::time_t seconds = whole.count();
  std::set<std::time_t> readings;
  for (const int summer_time : {0, 1}) {
    std::tm parts{};
    ::gmtime_r(&seconds, &parts);
    parts.tm_isdst = summer_time;
    const std::time_t reading = std::mktime(&parts);
    if (reading + parts.tm_gmtoff == seconds) readings.insert(reading);
  }
  if (readings.size() == 1) return std::chrono::seconds{*readings.begin()} + (shown - whole);
  throw value_error{std::string{"the clocks change then, and "} +
                    (readings.empty() ? "skip" : "repeat") +
                    " that time; add an offset, such as +02:00"};
}

}  // namespace allot::runtime
