#pragma once

#include <allot/testing/detail/findings.hpp>
#include <allot/testing/detail/remit.hpp>
#include <map>
#include <set>

namespace allot::testing::detail {

/// Follows reservations and hand-overs to their ends.
class claim_watch {
 public:
  /// The host releases some victims `lateness` after its grace.
  claim_watch(duration lateness, gpus_per_user gate, const remit& owed, findings& found)
      : lateness_{lateness}, gate_{gate}, owed_{owed}, found_{found} {}

  /// A drain may break any claim.
  void forget() {
    clearing_.clear();
    told_.clear();
  }

  /// So may a change to its job.
  void forget(job_id id) {
    clearing_.erase(id);
    told_.erase(id);
  }

  void started(job_id id, instant now) {
    if (clearing_.erase(id) > 0) found_.check(hand_over_promise(), true, now, id);
    if (const auto told = told_.extract(id)) {
      found_.check(promise::latest_start, now <= told.mapped() + lateness_, now, id);
    }
  }

  /// Call it after `started`, with the jobs for which the decision gave notices.
  void decided(const auto& scheduler, const std::set<job_id>& newcomers) {
    const auto view = scheduler.view();
    watch_refused(view);
    if (lateness_ > tolerated) return;
    std::erase_if(clearing_, [&](job_id id) { return newcomers.contains(id) && lost(view, id); });
    clearing_.insert(newcomers.begin(), newcomers.end());
    std::erase_if(clearing_, [&](job_id id) {
      const job_record& job = *view.find(id);
      return !(job.has_claim() && view[job.claim].kind == claim_kind::hand_over) && lost(view, id);
    });
    std::erase_if(told_, [&](const auto& told) {
      if (view.now() <= told.second + lateness_) return false;
      found_.check(promise::latest_start, false, view.now(), told.first);
      return true;
    });
    for (const claim_kind kind : {claim_kind::reservation, claim_kind::hand_over}) {
      for (const claim_handle claim : view.claims(kind)) ask(scheduler, view[view[claim].job]);
    }
  }

 private:
  /// A host that is later than this may cost a job its claim, though not for ever.
  static constexpr duration tolerated = std::chrono::minutes{1};

  [[nodiscard]] promise hand_over_promise() const {
    if (gate_.most > 0) return promise::gated_hand_over;
    return lateness_ > duration::zero() ? promise::late_hand_over : promise::hand_over;
  }

  bool lost(const facts& view, job_id id) {
    if (!owed_.fickle_gates) found_.check(hand_over_promise(), false, view.now(), id);
    return true;
  }

  /// An explanation runs a copy forward, so each wait is asked about once, up to a limit.
  void ask(const auto& scheduler, const job_record& job) {
    if (job.is_running() || asked_.size() >= 24 || !asked_.emplace(job.id, job.attempts).second)
      return;
    const std::optional<explanation> answer = scheduler.explain(job.id);
    if (answer && answer->latest_start) told_[job.id] = *answer->latest_start;
  }

  /// The refusal may come in the middle of one decision, and be seen only in the next.
  void watch_refused(const facts& view) {
    std::map<job_id, int> still;
    for (const claim_handle claim : view.claims(claim_kind::reservation)) {
      const job_record& job = view[view[claim].job];
      if (gate_.refuse(view, job)) still[job.id] = refused_[job.id] + 1;
    }
    for (const auto& [id, decisions] : refused_) {
      if (decisions == 2 || (decisions == 1 && !still.contains(id))) {
        found_.check(promise::gated_reservation, !still.contains(id), view.now(), id);
      }
    }
    refused_ = std::move(still);
  }

  duration lateness_;
  gpus_per_user gate_;
  remit owed_;
  findings& found_;
  /// The jobs whose victims are leaving.
  std::set<job_id> clearing_;
  std::set<std::pair<job_id, std::uint32_t>> asked_;
  std::map<job_id, instant> told_;
  /// For how many decisions in a row each job has been refused and held a reservation.
  std::map<job_id, int> refused_;
};

}  // namespace allot::testing::detail
