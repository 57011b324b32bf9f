#include <allot/presets/fair_share.hpp>
#include <allot/runtime/offer.hpp>

namespace {

/// Puts the job with the earliest `deadline` first, and throws where a job's fields say so.
struct moody_deadlines {
  using roles = allot::roles<allot::role::ordering>;

  static allot::sort_key key(const auto& view, const allot::job_record& job) {
    const allot::runtime::fields& own = view.data(job);
    if (own.text("throws") == "error") throw std::runtime_error{std::string{own.text("id")}};
    if (own.text("throws") == "number") throw 1;
    if (own.text("throws") == "memory") throw std::bad_alloc{};
    return {own.number("deadline").value_or(HUGE_VAL)};
  }
};

const allot::runtime::offer offered{
    "moody", [](const auto& options) {
      return allot::bundle{moody_deadlines{}, allot::presets::fair_share(options)};
    }};

}  // namespace
