#pragma once

#include <allot/engine/records.hpp>

/// What observers are told, after it is committed. The time is `view.now()`.
namespace allot::event {

struct account_added {
  account_id account;
};

struct submitted {
  const job_record& job;
};

/// The job is over or cancelled, and its record is about to go. A job that is amended is `ended`
/// as it was and `submitted` as it is, with the same id and handle.
struct ended {
  const job_record& job;
};

/// `job.held` has changed. A job that is held when it is `submitted` or `ended` has no such event.
struct hold_changed {
  const job_record& job;
};

struct started {
  const job_record& job;
  const run_record& run;
};

/// Charge begins, at the start of a run or later. An adopted run's began at its `funded_at`.
struct funded {
  const job_record& job;
  const run_record& run;
};

/// A run stops being safe: on time, or early if it is cancelled, hit by a failure or released.
struct protection_ended {
  const job_record& job;
  const run_record& run;
};

/// A funded run has longer protection, and is safe even if it had been exposed.
struct extended {
  const job_record& job;
  const run_record& run;
  const job_record& job_before;
  const run_record& run_before;
};

struct noticed {
  const job_record& job;
  const run_record& run;
};

struct released {
  const job_record& job;
  const run_record& run;
  outcome result;
};

/// The host corrected where a run is. It counts as having been there from its start.
struct moved {
  const job_record& job;
  const run_record& run;
  /// The run as it was.
  const run_record& before;
};

/// The host told of funded time that had passed unseen: seeded, adopted or corrected.
struct used {
  account_id account;
  instant from;
  instant until;
  /// In thousandths of a GPU. A correction can be negative.
  double rate;
};

struct claimed {
  const job_record& job;
  const claim_record& claim;
};

struct unclaimed {
  const job_record& job;
  const claim_record& claim;
  /// A failure, a drain, a service or a late host took the GPUs from their owner.
  bool broken;
};

/// GPUs were drained, failed or restored.
struct health_changed {
  node_id node;
};

struct booked {
  const booking_record& booking;
};

struct booking_began {
  const booking_record& booking;
};

/// The booking is over or cancelled, whether or not it had `begun`.
struct booking_ended {
  const booking_record& booking;
};

struct demand {
  /// The service's place in the order that services were added.
  std::size_t service;
  int gpus;
};

/// The host says whether a replica serves.
struct replica_ready {
  const run_record& run;
  bool serves;
};

/// The host wants a new replica in the place of this one.
struct replica_outdated {
  const run_record& run;
};

}  // namespace allot::event
