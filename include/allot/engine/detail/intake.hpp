#pragma once

#include <allot/core/past.hpp>
#include <allot/engine/detail/check_request.hpp>
#include <allot/engine/detail/lifecycle.hpp>
#include <allot/engine/detail/refusals.hpp>
#include <allot/engine/roles.hpp>

/// Checks a request, and turns it into a queued job.
namespace allot::detail {

/// Fills in the workspace's form from a request, and lets the policies complete it.
template <class Machine, class Data>
status apply_for(Machine& machine, const job<Data>& request) {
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
  machine.applicant = &request.data;
  status known = machine.machines.resolve_models(request.model, form.size);
  machine.policies.template each<role::terms>(
      [&](const auto& policy) { policy.complete(machine.view(), form); });
  return known;
}

template <class Machine>
status admit(Machine& machine) {
  const application& form = machine.work.form;
  if (!machine.place(machine.everything, form.size, machine.work.found)) {
    return never_fits(form.size, machine.machines);
  }
  status answer;
  machine.policies.template any<role::admission>([&](const auto& policy) {
    answer = policy.admit(machine.view(), form);
    return !answer.ok();
  });
  return answer;
}

/// Queues the job whose form is in the workspace.
template <class Machine, class Data>
job_record& enrol(Machine& machine, const job<Data>& request, const job_past& past) {
  const application& form = machine.work.form;
  const account_id account = machine.open_account(form.account);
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
         .worked = past.worked,
         .since = std::min(past.since, machine.now),
         .sequence = ++machine.submissions,
         .attempts = past.attempts,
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
  return job;
}

template <class Machine, class Data>
status submit(Machine& machine, instant now, const job<Data>& request, const job_past& past) {
  if (status checked = check_time(now); !checked) return checked;
  if (status checked = detail::check_request(request); !checked) return checked;
  if (machine.job_ids.find(request.id) != job_handle::none) return already_here(request.id);
  if (status known = detail::apply_for(machine, request); !known) return known;
  if (status admitted = detail::admit(machine); !admitted) return admitted;
  detail::advance(machine, now);
  detail::enrol(machine, request, past);
  return {};
}

}  // namespace allot::detail
