#pragma once

#include <allot.h>

#include <allot/runtime/detail/any_scheduler.hpp>

#include "formats/scenario.hpp"

namespace allot::runtime::c {

/// A scheduler whose jobs have names. A job's number is a hash of its name, and the name is among
/// its fields, so there is no table to keep in step, and a snapshot needs nothing more.
class named_scheduler {
 public:
  explicit named_scheduler(const scenario& given);
  named_scheduler(const named_scheduler& other);

  [[nodiscard]] any_scheduler* operator->() { return inner_.get(); }
  [[nodiscard]] const any_scheduler* operator->() const { return inner_.get(); }

  void reconfigure(instant now, const scenario& given);
  /// It migrates if it is given `changed`.
  void load(std::string_view snapshot, migration* changed);
  [[nodiscard]] std::vector<std::string> warnings() const;

  /// The number of a service, or the one that a job of this name has or would have.
  [[nodiscard]] job_id number_of(std::string_view name) const;
  /// Empty for a job that has ended.
  [[nodiscard]] std::string_view name_of(job_id id) const;

  /// The request lasts until the next.
  [[nodiscard]] const job<fields>& request_for(const allot_job* given);

  /// Throws a `rejection` for a failed event, with names in place of numbers. `subjects` are those
  /// that the event gave, which the scheduler may not know.
  void require(const status& answer, std::span<const std::string_view> subjects = {}) const {
    if (!answer) reject_with_names(answer, subjects);
  }

  /// The first of a list that lasts until the next call, even if its jobs end.
  [[nodiscard]] const allot_decision* decide(instant now);

 private:
  /// What is kept of a config.
  struct configured {
    explicit configured(const scenario& given);

    std::string policy;
    node_id nodes;
    std::vector<std::string> notes;
  };

  struct kept_decision {
    allot_decision shown{};
    std::string job{};
    std::string for_job{};
    std::vector<allot_slice> slices{};
    booking_id for_booking = 0;
  };

  [[noreturn]] void reject_with_names(const status& answer,
                                      std::span<const std::string_view> subjects) const;
  void keep(const decision& made, kept_decision& kept) const;

  std::unique_ptr<any_scheduler> inner_;
  configured as_configured_;
  // These two keep their memory, so that an event allocates none.
  job<fields> request_;
  std::vector<kept_decision> decisions_;
};

}  // namespace allot::runtime::c

struct allot_scheduler : allot::runtime::c::named_scheduler {
  using named_scheduler::named_scheduler;
};
