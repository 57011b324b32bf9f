#pragma once

#include <allot/engine/detail/world.hpp>
#include <span>

namespace allot {

/// The part of a view that is the same for every composition: jobs, runs, claims and GPUs.
/// Code that needs no more can take this, and need not be a template. Never store one.
class facts {
 public:
  explicit facts(const detail::world& world) : world_{&world} {}

  [[nodiscard]] instant now() const { return world_->now; }
  /// The time of the last tick, when every account was ranked again.
  [[nodiscard]] instant last_tick() const { return world_->last_tick; }
  [[nodiscard]] const allot::cluster& cluster() const { return world_->machines; }
  [[nodiscard]] const account_tree& accounts() const { return world_->accounts; }

  [[nodiscard]] const job_record& operator[](job_handle job) const { return world_->jobs[job]; }
  [[nodiscard]] const run_record& operator[](run_handle run) const { return held().runs[run]; }
  [[nodiscard]] const claim_record& operator[](claim_handle claim) const {
    return held().claims[claim];
  }

  /// The job with this id, or null.
  [[nodiscard]] const job_record* find(job_id id) const {
    const job_handle job = world_->job_ids.find(id);
    return job == job_handle::none ? nullptr : &world_->jobs[job];
  }

  /// Calls `visit` on each job that has not ended, in no order. Services are left out.
  template <class Visit>
  void each_job(Visit visit) const {
    for (const job_record& job : world_->jobs) {
      if (job.handle != job_handle::none && !job.is_service()) visit(job);
    }
  }

  [[nodiscard]] const std::string& user(const job_record& job) const {
    return world_->users[job.user];
  }

  // GPUs.

  [[nodiscard]] int healthy_gpus() const { return held().healthy_gpus(); }
  [[nodiscard]] int free_gpus() const { return held().free_gpus(); }
  [[nodiscard]] int held_gpus() const {
    return gpus_in(run_state::safe) + gpus_in(run_state::exposed) + gpus_in(run_state::leaving) +
           gpus_in(run_state::late);
  }
  [[nodiscard]] int gpus_in(run_state state) const { return held().gpus_in(state); }
  /// Held by exposed runs that are not funded.
  [[nodiscard]] int unfunded_gpus() const { return held().unfunded_gpus(); }
  [[nodiscard]] gpu_mask healthy_on(node_id node) const { return held().node(node).healthy; }
  [[nodiscard]] gpu_mask free_on(node_id node) const { return held().node(node).free(); }
  [[nodiscard]] bool is_free(const block& gpus) const { return world_->is_free(gpus); }
  /// Whether a run that is safe, or late, holds any of `gpus`.
  [[nodiscard]] bool is_shielded(const block& gpus) const {
    for (const slice& part : gpus) {
      const auto& node = held().node(part.node);
      if ((part.gpus & node.held & ~node.yielding) != 0) return true;
    }
    return false;
  }

  [[nodiscard]] bool is_healthy(const block& gpus) const {
    return std::all_of(gpus.begin(), gpus.end(), [this](const slice& part) {
      return (part.gpus & ~healthy_on(part.node)) == 0;
    });
  }

  // Runs and claims. The lists have no order, and a transaction changes them.

  [[nodiscard]] std::span<const run_handle> runs(run_state state) const { return held().in(state); }
  [[nodiscard]] std::span<const claim_handle> claims(claim_kind kind) const {
    return held().of(kind);
  }
  [[nodiscard]] std::span<const claim_handle> touched_claims() const { return held().touched(); }
  [[nodiscard]] const allot::timeline& timeline() const { return held().timeline(); }

  template <class Visit>
  void each_run(Visit visit) const {
    for (const run_state state :
         {run_state::safe, run_state::exposed, run_state::leaving, run_state::late}) {
      for (const run_handle run : runs(state)) visit((*this)[run]);
    }
  }

  /// Calls `visit` once on each run that holds any of `gpus`.
  template <class Visit>
  void each_holder(const block& gpus, Visit visit) const {
    held().each_holder(gpus, visit);
  }

  /// The first claim on any of `gpus` that `accept` takes, or `claim_handle::none`.
  template <class Accept>
  [[nodiscard]] claim_handle find_claim(const block& gpus, Accept accept) const {
    return held().find_claim(gpus, accept);
  }

  /// The soonest that a run's GPUs can be clear: `never` for a replica or a late run.
  [[nodiscard]] instant clears_at(const run_record& run) const { return world_->clears_at(run); }

  /// When a job's run is taken to end: at its estimate, else at its minimum runtime. One that has
  /// outrun that is taken to go on for as long again.
  [[nodiscard]] instant presumed_end(const run_record& run) const {
    const job_record& job = (*this)[run.job];
    const duration left = job.has_estimate ? job.expected - job.worked : job.expected;
    const instant end = run.started + (left > duration::zero() ? left : resumable_min_runtime);
    return end > now() ? end : now() + (now() - run.started);
  }

 protected:
  [[nodiscard]] const detail::world& world() const { return *world_; }

 private:
  [[nodiscard]] const detail::holdings& held() const { return world_->held; }

  const detail::world* world_;
};

}  // namespace allot
