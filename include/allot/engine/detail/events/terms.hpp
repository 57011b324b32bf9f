#pragma once

#include <allot/engine/detail/events/check_request.hpp>
#include <allot/engine/detail/events/refusals.hpp>
#include <allot/engine/detail/state/engine_state.hpp>

/// The rules of a job's terms that ask no policy.
namespace allot::detail {

/// Fills in the workspace's form from a request. Fails if the cluster has none of its models.
status fill_form(engine_state& state, const auto& job) {
  application& form = state.work.form;
  form.account = job.account;
  form.user = job.user;
  form.size = {job.gpus, job.nodes, {}};
  form.per_gpu = share_of(job.cpus, job.memory_gib, job.gpus);
  form.priority = job.priority;
  form.resumable = job.resumable;
  form.limit = {.length = job.time_limit.value_or(duration{})};
  form.max_time_limit.reset();
  form.estimate = job.estimate;
  if (!form.estimate && form.limit.length > duration::zero()) form.estimate = form.limit.length;
  form.min_runtime =
      job.min_runtime.value_or(job.resumable ? resumable_min_runtime : longest_min_runtime);
  form.states_min_runtime = job.min_runtime.has_value();
  return state.cluster().resolve_models(job.model, form.size);
}

/// The same for a job that was admitted, as if it had asked for `min_runtime`.
void fill_form(engine_state& state, const job_record& job, duration min_runtime);

/// Says what the limit on a completed form would do, if every rule of admission agrees.
void judge_limit(application& form, const cluster& machines);

/// A job that cannot checkpoint keeps the GPUs that a short minimum runtime won it. So once it has
/// outlived that, the same label is not believed of its user's other such jobs in the account.
[[nodiscard]] bool discredits(const job_table& jobs, const job_record& overrun,
                              const job_record& other);
[[nodiscard]] bool is_discredited(const engine_state& state, const job_record& job);

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON void fill_form(engine_state& state, const job_record& job, duration min_runtime) {
  application& form = state.work.form;
  form.account = state.accounts.name(job.account);
  form.user = state.jobs.user(job);
  form.size = job.size;
  form.per_gpu = job.per_gpu;
  form.priority = job.priority;
  form.resumable = job.resumable;
  form.estimate = job.has_estimate ? std::optional{job.expected} : std::nullopt;
  form.min_runtime = min_runtime;
  form.limit = job.limit;
}

ALLOT_COMMON void judge_limit(application& form, const cluster& machines) {
  limit_terms& limit = form.limit;
  const auto dearest = static_cast<std::int64_t>(std::ceil(std::max(limit.cost, 1.0)));
  limit.longest = std::min(form.max_time_limit.value_or(longest_time_limit),
                           longest_promise(machines) / dearest);
  if (form.resumable || form.min_runtime == duration::zero() || limit.length == duration::zero()) {
    return;
  }
  limit.effect = limit.length <= limit.longest ? limit_effect::protects : limit_effect::too_long;
}

ALLOT_COMMON bool discredits(const job_table& jobs, const job_record& overrun,
                             const job_record& other) {
  return other.account == overrun.account && other.user == overrun.user &&
         overrun.min_runtime <= short_runtime && overrun.can_be_killed() && other.is_short() &&
         other.can_be_killed() && !jobs.user(other).empty();
}

ALLOT_COMMON bool is_discredited(const engine_state& state, const job_record& job) {
  if (!job.is_short() || !job.can_be_killed()) return false;
  return std::ranges::any_of(state.held.in(run_state::exposed), [&](run_handle run) {
    return discredits(state.jobs, state.jobs[state.held[run].job], job);
  });
}
#endif

}  // namespace allot::detail
