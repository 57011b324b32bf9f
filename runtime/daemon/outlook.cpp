#include "daemon/outlook.hpp"

#include <ctime>

namespace allot::runtime {
namespace {

using std::chrono::microseconds;

/// A queue of up to this many jobs is always run to its end.
constexpr int short_queue = 200;
/// A brief run has what listing the jobs leaves of this, and never less than the least.
constexpr microseconds brief_answer{100'000};
constexpr microseconds listing_a_job{3};
constexpr microseconds least_run{30'000};

/// A limit in this, unlike one in elapsed time, gives much the same answers on a busy machine.
microseconds processor_time() {
  return microseconds{std::clock() * std::micro::den / CLOCKS_PER_SEC};
}

}  // namespace

outlook::outlook(const any_scheduler& scheduler, foresight wanted)
    : scheduler_{scheduler}, wanted_{wanted} {
  scheduler.view().each_waiting([this](const job_record& /*job*/) { ++jobs_; });
  if (wanted == foresight::brief && jobs_ <= short_queue) wanted_ = foresight::full;
}

std::optional<explanation> outlook::explain(job_id id) {
  return scheduler_.explain_while(id, within(brief_answer));
}

std::vector<waiting_job> outlook::waiting() {
  return scheduler_.waiting_while(
      within(std::max(brief_answer - jobs_ * listing_a_job, least_run)));
}

std::function<bool(instant)> outlook::within(microseconds allowed) {
  return [this, allowed, began = std::optional<microseconds>{}](instant reached) mutable {
    if (wanted_ != foresight::brief) return wanted_ == foresight::full;
    const microseconds now = processor_time();
    if (!began) began = now;
    if (now - *began >= allowed) not_before_ = reached;
    return !not_before_;
  };
}

}  // namespace allot::runtime
