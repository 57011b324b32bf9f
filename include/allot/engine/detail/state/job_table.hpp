#pragma once

#include <allot/detail/id_map.hpp>
#include <allot/detail/slab.hpp>
#include <allot/engine/records.hpp>

namespace allot::detail {

enum class service_id : std::uint32_t {};

/// Copies a form's terms, but for its account and its user.
inline void take_terms(job_record& job, const application& form) {
  job.size = form.size;
  job.per_gpu = form.per_gpu;
  job.priority = form.priority;
  job.min_runtime = form.min_runtime;
  job.expected = form.estimate.value_or(form.min_runtime);
  job.has_estimate = form.estimate.has_value();
  job.resumable = form.resumable;
  job.limit = form.limit;
}

/// The jobs that have not ended and the services, by handle and by id.
class job_table {
 public:
  [[nodiscard]] job_record& operator[](job_handle job) { return records_[job]; }
  [[nodiscard]] const job_record& operator[](job_handle job) const { return records_[job]; }

  [[nodiscard]] const job_record* find(job_id id) const {
    const job_handle job = handles_.find(id);
    return job == job_handle::none ? nullptr : &records_[job];
  }

  /// Visits the jobs, and leaves out the services.
  void each(auto visit) const {
    for (const job_record& job : records_) {
      if (job.handle != job_handle::none && !job.is_service()) visit(job);
    }
  }

  [[nodiscard]] const std::string& user(const job_record& job) const { return users_[job.user]; }
  [[nodiscard]] const name_table<service_id>& services() const { return services_; }

  /// Adds a job on the terms of a form that was admitted.
  job_record& add(job_id id, account_id account, std::string_view user, const application& form,
                  instant since);

  /// Gives a job the terms of such a form, in place of those that it had.
  void set_terms(job_record& job, account_id account, std::string_view user,
                 const application& form);

  /// Sends a job behind all that have been submitted.
  void restart_wait(job_record& job, instant now) {
    job.since = now;
    job.sequence = ++submissions_;
    job.promoted = false;
  }

  /// Whether any job asks for CPUs or memory, and the mean of what all ask for with a GPU.
  [[nodiscard]] bool ask_for_resources() const { return asked_.jobs > 0; }
  [[nodiscard]] resources mean_per_gpu() const {
    const auto mean = [&](std::int64_t sum) {
      return sum / std::max<std::int64_t>(asked_.gpus, 1) * coarse;
    };
    return {mean(asked_.all.cpus), mean(asked_.all.memory)};
  }

  /// The service of this name, made on first use.
  job_record& service(std::string_view name);

  void remove(job_record& job) {
    count(job, -1);
    handles_.erase(job.id);
    records_.recycle(std::exchange(job.handle, job_handle::none));
  }

 private:
  friend class persistence;

  struct demand {
    std::int64_t jobs = 0;
    std::int64_t gpus = 0;
    /// In units of `coarse`, so that a queue of any length adds up.
    resources all{};
  };
  static constexpr std::int64_t coarse = resource_scale / 100;

  job_record& insert(const job_record& made);
  void count(const job_record& job, std::int64_t sign) {
    if (job.is_service()) return;
    asked_.jobs += job.per_gpu.any() ? sign : 0;
    asked_.gpus += sign * job.size.gpus;
    asked_.all +=
        resources{job.per_gpu.cpus / coarse, job.per_gpu.memory / coarse} * (sign * job.size.gpus);
  }

  slab<job_handle, job_record> records_;
  id_map<job_handle> handles_;
  name_table<user_id> users_;
  name_table<service_id> services_;
  std::uint64_t submissions_ = 0;
  demand asked_;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON job_record& job_table::add(job_id id, account_id account, std::string_view user,
                                        const application& form, instant since) {
  job_record& job = insert({.id = id, .size = {.gpus = 0}});
  restart_wait(job, since);
  set_terms(job, account, user, form);
  return job;
}

ALLOT_COMMON void job_table::set_terms(job_record& job, account_id account, std::string_view user,
                                       const application& form) {
  count(job, -1);
  job.account = account;
  job.user = users_.intern(user);
  take_terms(job, form);
  count(job, 1);
}

ALLOT_RARE job_record& job_table::service(std::string_view name) {
  const job_id id = first_service_id + index_of(services_.intern(name));
  const job_record* known = find(id);
  return known ? records_[known->handle] : insert({.id = id, .user = users_.intern("")});
}

ALLOT_COMMON job_record& job_table::insert(const job_record& made) {
  const job_handle handle = records_.acquire();
  handles_.insert(made.id, handle);
  records_[handle] = made;
  records_[handle].handle = handle;
  return records_[handle];
}
#endif

}  // namespace allot::detail
