#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace allot {

/// Why an event was turned down.
enum class error_code {
  none,
  invalid,    ///< a value makes no sense
  unknown,    ///< no such job, account, node, model or service
  duplicate,  ///< the event has been seen before
  stale,      ///< the run is no longer the job's current one
  too_large,  ///< the job could never fit
  refused,    ///< a policy does not admit the job
};

/// The answer to an event. A failed event has changed nothing.
struct [[nodiscard]] status {
  error_code code = error_code::none;
  std::string message{};

  [[nodiscard]] bool ok() const { return code == error_code::none; }
  explicit operator bool() const { return ok(); }
};

/// Thrown for a cluster or an option that cannot work.
class config_error : public std::invalid_argument {
 public:
  config_error(std::string subject, const std::string& message)
      : std::invalid_argument{message}, subject_{std::move(subject)} {}

  /// The option at fault, such as `time_slice.grace` or `budgets.language/eval`.
  [[nodiscard]] const std::string& subject() const { return subject_; }

 private:
  std::string subject_;
};

}  // namespace allot
