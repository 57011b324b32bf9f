#pragma once

#include <allot/detail/id_map.hpp>
#include <allot/detail/slab.hpp>
#include <allot/engine/records.hpp>

namespace allot::detail {

enum class service_id : std::uint32_t {};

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

  /// The service of this name, made on first use.
  job_record& service(std::string_view name);

  void remove(job_record& job) {
    handles_.erase(job.id);
    records_.recycle(std::exchange(job.handle, job_handle::none));
  }

 private:
  friend class persistence;

  job_record& insert(const job_record& made);

  slab<job_handle, job_record> records_;
  id_map<job_handle> handles_;
  name_table<user_id> users_;
  name_table<service_id> services_;
  std::uint64_t submissions_ = 0;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON job_record& job_table::add(job_id id, account_id account, std::string_view user,
                                        const application& form, instant since) {
  return insert({.id = id,
                 .account = account,
                 .user = users_.intern(user),
                 .size = form.size,
                 .priority = form.priority,
                 .min_runtime = form.min_runtime,
                 .expected = form.estimate.value_or(form.min_runtime),
                 .since = since,
                 .sequence = ++submissions_,
                 .resumable = form.resumable,
                 .has_estimate = form.estimate.has_value(),
                 .limit = form.limit});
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
