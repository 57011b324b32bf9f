#pragma once

#include <exception>
#include <utility>

namespace allot::detail {

/// Keeps what a hook threw in the middle of a change, until the change is whole.
class hook_errors {
 public:
  void guard(auto hook) {
    try {
      hook();
    } catch (...) {
      if (!thrown_) thrown_ = std::current_exception();
    }
  }

  [[nodiscard]] bool any() const { return thrown_ != nullptr; }

  void pass_on() {
    if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
  }

  /// Leaves the error to the next decision, since this one has decisions to deliver.
  void postpone() { postponed_.swap(thrown_); }

  void resume() {
    if (postponed_) postpone();
  }

 private:
  std::exception_ptr thrown_;
  std::exception_ptr postponed_;
};

}  // namespace allot::detail
