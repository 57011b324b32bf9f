#pragma once

#include <allot/engine/detail/check_request.hpp>
#include <allot/engine/detail/lifecycle.hpp>
#include <allot/engine/roles.hpp>

/// Checks a request, and turns it into a queued job.
namespace allot::detail {

inline status check_time(instant now) {
  if (in_range(now)) return {};
  return {error_code::invalid, "the time must be from 0 to 2^48 ms"};
}

[[nodiscard]] inline std::string describe(const footprint& size) {
  return size.nodes > 0 ? counted(size.nodes, "node") + " of " + counted(size.piece(), "GPU")
                        : counted(size.gpus, "GPU");
}

template <class Machine>
status admit(Machine& machine, application& form) {
  machine.policies.template each<role::terms>(
      [&](const auto& policy) { policy.complete(machine.view(), form); });
  if (!machine.place(machine.everything, form.size, machine.work.found)) {
    return {error_code::too_large, "the job needs " + describe(form.size) +
                                       (form.size.any_model() ? "" : " of its models") +
                                       ", and no model in one top-level group of this cluster of " +
                                       counted(machine.machines.gpus(), "GPU") +
                                       " has such a block"};
  }
  status answer;
  machine.policies.template any<role::admission>([&](const auto& policy) {
    answer = policy.admit(machine.view(), std::as_const(form));
    return !answer.ok();
  });
  return answer;
}

template <class Machine, class Data>
status submit(Machine& machine, instant now, const job<Data>& request) {
  if (status checked = check_time(now); !checked) return checked;
  if (status checked = check_request(request); !checked) return checked;
  if (machine.job_ids.find(request.id) != job_handle::none) {
    return {error_code::duplicate, "job " + std::to_string(request.id) + " is already here"};
  }
  application& form = machine.work.form;
  form.account = request.account;
  form.user = request.user;
  form.size = {request.gpus, request.nodes, {}};
  form.priority = request.priority;
  form.resumable = request.resumable;
  form.estimate = request.estimate;
  form.min_runtime =
      request.min_runtime.value_or(request.resumable ? resumable_min_runtime : longest_min_runtime);
  form.states_min_runtime = request.min_runtime.has_value();
  if (status known = machine.machines.resolve_models(request.model, form.size); !known)
    return known;
  machine.applicant = &request.data;
  status admitted = admit(machine, form);
  machine.applicant = nullptr;
  if (!admitted) return admitted;

  advance(machine, now);
  const account_id account = machine.accounts.add(form.account);
  machine.register_accounts(true);
  const job_handle handle = machine.jobs.acquire();
  job_record& job = machine.jobs[handle];
  job = {.id = request.id,
         .handle = handle,
         .account = account,
         .user = machine.users.intern(request.user),
         .size = form.size,
         .priority = form.priority,
         .min_runtime = form.min_runtime,
         .expected = form.estimate.value_or(form.min_runtime),
         .since = machine.now,
         .sequence = ++machine.submissions,
         .resumable = form.resumable,
         .has_estimate = form.estimate.has_value()};
  machine.data.ensure(handle) = request.data;
  if constexpr (!Machine::template has<role::protection>) job.protection.minimum = job.min_runtime;
  machine.policies.template each<role::protection>([&](const auto& policy) {
    const protection offered = policy.protection_for(machine.view(), std::as_const(job));
    job.protection.minimum = std::clamp(offered.minimum, job.protection.minimum, forever);
    job.protection.grace = std::clamp(offered.grace, job.protection.grace, max_time);
  });
  machine.job_ids.insert(job.id, handle);
  machine.set_key(job);
  machine.requeue(job);
  machine.notify(event::submitted{job});
  machine.unsettled = true;
  return {};
}

}  // namespace allot::detail
