/* allot's schedulers for C, and for any language that can call it. docs/other-languages.md is the
 * guide, and docs/embedding.md says what each event means.
 *
 * - A call returns NULL, or an error to pass to allot_free. A call that fails changes nothing,
 *   unless its code says so.
 * - Times and lengths are milliseconds, from 0 to 2^48, on an epoch of your choosing.
 * - Text is UTF-8 and ends in NUL. Nothing that you pass is kept after the call.
 * - A struct that begins with `size` can grow. Set that to its sizeof, and leave at zero what
 *   you do not need. An older library refuses it only if a member that it lacks is not zero.
 * - Use one scheduler from one thread at a time. Different schedulers share nothing.
 */
#ifndef ALLOT_H
#define ALLOT_H

/* NOLINTBEGIN(modernize-*): this is C */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ALLOT_NEVER 0x1000000000000000 /* 2^60 */
#define ALLOT_ALL_GPUS 0xffffffffffffffffU

/* Such as "0.2.0". Do not free it. */
const char* allot_version(void);

/* Frees an error, JSON or a snapshot. NULL is allowed. */
void allot_free(void* answer);

/* Errors. Later releases may add codes. */

#define ALLOT_INVALID 1    /* a value makes no sense, or a snapshot is damaged */
#define ALLOT_UNKNOWN 2    /* no such job, account, node, model or service */
#define ALLOT_DUPLICATE 3  /* the event has been seen before */
#define ALLOT_STALE 4      /* the run is no longer the job's current one */
#define ALLOT_TOO_LARGE 5  /* the job could never fit */
#define ALLOT_REFUSED 6    /* a policy does not admit it */
#define ALLOT_BAD_CONFIG 7 /* a config or a job list cannot be used */
#define ALLOT_NO_MEMORY 8  /* go on from a snapshot: the call may have been applied in part */
#define ALLOT_INTERNAL 9   /* a policy threw an exception: the event may have been applied */

typedef struct allot_error {
  uint32_t code;
  const char* message;
} allot_error;

/* Making a scheduler. */

typedef struct allot_scheduler allot_scheduler;

typedef struct allot_pair {
  const char* name;
  const char* value;
} allot_pair;

#define ALLOT_AWAITS_READY 1U /* a replica is warm only once you call allot_set_ready */

/* A scenario. Give `toml`, or `path`; or both, and the text stands in for that file. */
typedef struct allot_config {
  size_t size;
  uint32_t flags;
  const char* toml;
  const char* path;           /* a file, or a folder with a scenario.toml */
  const char* policy;         /* in place of the scenario's, such as "fair-tree" */
  const allot_pair* settings; /* in place of its values, such as time_slice.grace and 2m */
  size_t setting_count;
} allot_config;

allot_error* allot_open(const allot_config* config, allot_scheduler** made);
/* The copy goes its own way, so it can answer "what if". */
allot_error* allot_copy(const allot_scheduler* scheduler, allot_scheduler** made);
/* NULL is allowed. */
void allot_close(allot_scheduler* scheduler);
/* Takes new options, such as budgets. The policy must be the same, and nodes stay as they are. */
allot_error* allot_reconfigure(allot_scheduler* scheduler, int64_t now, const allot_config* config);

/* Jobs. A run is named by its job's id, or its service's name, and its attempt, from 1. */

#define ALLOT_NOT_RESUMABLE 1U /* it cannot save its work on notice; give it a time_limit */
#define ALLOT_UNFUNDED 2U      /* never charged or protected; it has no min_runtime */

typedef struct allot_job {
  size_t size;
  uint32_t flags;
  const char* id;
  const char* account; /* by default "default" */
  const char* user;
  const char* model; /* acceptable models, best first, as in "B200|H100" */
  int32_t gpus;
  int32_t nodes;       /* spreads the GPUs evenly over this many */
  double priority;     /* by default 1 */
  int64_t min_runtime; /* for how long a run is protected; by default, as the config says */
  int64_t estimate;
  int64_t time_limit; /* when you will end it */
  double cpus;
  double memory_gib;
  const allot_pair* fields; /* for a policy of your own to read */
  size_t field_count;
} allot_job;

#define ALLOT_COMPLETED 1     /* the job is over, whatever its exit code */
#define ALLOT_PREEMPTED 2     /* it stopped on notice; a resumable job queues again */
#define ALLOT_LOST 3          /* a failure took its work; a resumable job queues again */
#define ALLOT_NEVER_STARTED 4 /* the launch failed; it is refunded and keeps its turn */

allot_error* allot_submit(allot_scheduler* scheduler, int64_t now, const allot_job* job);
allot_error* allot_amend(allot_scheduler* scheduler, int64_t now, const allot_job* job);
allot_error* allot_cancel(allot_scheduler* scheduler, int64_t now, const char* job);
allot_error* allot_hold(allot_scheduler* scheduler, int64_t now, const char* job);
allot_error* allot_lift_hold(allot_scheduler* scheduler, int64_t now, const char* job);
/* Both lengths count from when the run was funded. 0 leaves one as it is. */
allot_error* allot_extend(allot_scheduler* scheduler, int64_t now, const char* job,
                          int64_t min_runtime, int64_t time_limit);
allot_error* allot_released(allot_scheduler* scheduler, int64_t now, const char* job,
                            uint32_t attempt, uint32_t outcome);
allot_error* allot_set_idle(allot_scheduler* scheduler, int64_t now, const char* job,
                            uint32_t attempt, int32_t idle);
/* A policy of your own would now answer differently. */
allot_error* allot_reconsider(allot_scheduler* scheduler, int64_t now);

/* Decisions. */

/* GPUs of one node. Nodes are numbered from 0, and bit i is the node's GPU i. */
typedef struct allot_slice {
  uint32_t node;
  uint64_t gpus;
} allot_slice;

#define ALLOT_START 1   /* launch the run */
#define ALLOT_FUND 2    /* nothing to do: a run on borrowed GPUs is now charged and protected */
#define ALLOT_PREEMPT 3 /* give the run notice, and report its release by `until` */

typedef struct allot_decision {
  size_t size; /* as this library has it */
  const struct allot_decision* next;
  uint64_t sequence; /* counts decisions from 1, and through snapshots */
  const char* job;   /* for a replica, its service */
  uint32_t attempt;
  uint32_t action;
  const allot_slice* slices;
  size_t slice_count;
  int64_t until; /* the end of protection or of the grace; it can be ALLOT_NEVER */
  int32_t funded;
  int32_t replica;
  const char* cause;           /* of a notice, such as "fair_share"; otherwise NULL */
  const char* for_job;         /* the job or service that a notice makes room for, or NULL */
  const uint64_t* for_booking; /* or the booking */
} allot_decision;

/* What to do now, as a list that may be empty. Deliver all events of an instant first. The list is
 * the scheduler's, and lasts through other calls until the next allot_decide or allot_close. */
allot_error* allot_decide(allot_scheduler* scheduler, int64_t now, const allot_decision** first);
/* When to decide if no event comes first, or ALLOT_NEVER. A time that has passed means now. */
allot_error* allot_next_wakeup(const allot_scheduler* scheduler, int64_t* time);

/* Nodes and bookings. */

typedef struct allot_node {
  size_t size;
  const char* name;
  const char* model;
  const char* group;
  int32_t gpus;
  double cost; /* by default 1 */
  double cpus; /* these two have no limit by default */
  double memory_gib;
  const int32_t* nvlink; /* where known, the NVLink group and the NUMA node of each GPU */
  const int32_t* numa;
} allot_node;

/* `number` gets the new node's, and may be NULL. */
allot_error* allot_add_node(allot_scheduler* scheduler, int64_t now, const allot_node* node,
                            uint32_t* number);
allot_error* allot_remove_node(allot_scheduler* scheduler, int64_t now, uint32_t node);
allot_error* allot_drain(allot_scheduler* scheduler, int64_t now, uint32_t node, uint64_t gpus);
allot_error* allot_fail(allot_scheduler* scheduler, int64_t now, uint32_t node, uint64_t gpus);
allot_error* allot_restore(allot_scheduler* scheduler, int64_t now, uint32_t node, uint64_t gpus);
allot_error* allot_set_taken(allot_scheduler* scheduler, int64_t now, uint32_t node, double cpus,
                             double memory_gib);

#define ALLOT_EXTERNAL 1U /* another system has made it, so nothing can refuse it */

typedef struct allot_booking {
  size_t size;
  uint32_t flags;
  uint64_t id;
  int64_t at;
  int64_t length;
  const uint32_t* nodes;
  size_t node_count;
  const char* account; /* none for maintenance */
} allot_booking;

allot_error* allot_book(allot_scheduler* scheduler, int64_t now, const allot_booking* booking);
allot_error* allot_cancel_booking(allot_scheduler* scheduler, int64_t now, uint64_t id);
/* The first time from `at` on at which the booking would break no promise. */
allot_error* allot_earliest_for(const allot_scheduler* scheduler, int64_t now,
                                const allot_booking* booking, int64_t* time);

/* Services. */

allot_error* allot_demand(allot_scheduler* scheduler, int64_t now, const char* service,
                          int32_t gpus);
allot_error* allot_set_outdated(allot_scheduler* scheduler, int64_t now, const char* service,
                                uint32_t attempt);
allot_error* allot_set_ready(allot_scheduler* scheduler, int64_t now, const char* service,
                             uint32_t attempt, int32_t serves);

/* Work and use that the scheduler has not seen. */

/* A run that is already going. */
typedef struct allot_found_run {
  size_t size;
  const allot_slice* slices;
  size_t slice_count;
  int64_t started;
  int64_t funded;    /* when charge and protection began: by default at its start, or ALLOT_NEVER */
  int64_t deadline;  /* if it has notice: the end of its grace, */
  const char* cause; /* and the cause */
} allot_found_run;

#define ALLOT_HELD 1U /* the job waits under a hold */

typedef struct allot_past {
  size_t size;
  uint32_t flags;
  int64_t since;     /* when the job began to wait */
  int64_t worked;    /* the time that its preempted runs have worked */
  uint32_t attempts; /* its runs so far, with the one that is going */
  const allot_found_run* run;
} allot_past;

/* Funded time of runs that have ended. */
typedef struct allot_use {
  size_t size;
  const char* account;
  const char* user;
  int64_t start;
  int64_t end;
  double gpus;        /* each times its node's cost */
  int64_t time_limit; /* for one whole run of a job that was not resumable */
} allot_use;

/* Where a run really is. */
typedef struct allot_placement {
  const char* job;
  uint32_t attempt;
  const allot_slice* slices;
  size_t slice_count;
} allot_placement;

allot_error* allot_adopt(allot_scheduler* scheduler, int64_t now, const allot_job* job,
                         const allot_past* past);
allot_error* allot_adopt_replica(allot_scheduler* scheduler, int64_t now, const char* service,
                                 uint32_t attempt, const allot_found_run* run);
allot_error* allot_seed_usage(allot_scheduler* scheduler, int64_t now, const allot_use* use);
allot_error* allot_relocate(allot_scheduler* scheduler, int64_t now, const allot_placement* runs,
                            size_t count);

/* Snapshots: all of a scheduler's facts, and none of its options. */

allot_error* allot_snapshot(const allot_scheduler* scheduler, void** bytes, size_t* length);
allot_error* allot_load(allot_scheduler* scheduler, const void* bytes, size_t length);
/* Loads one that another policy took. `json` says what was made afresh or dropped. */
allot_error* allot_migrate(allot_scheduler* scheduler, const void* bytes, size_t length,
                           char** json);

/* Answers as JSON, whose objects may gain keys. Times there are seconds, under keys that end in _s.
 * Expected starts come from running a copy forward, which is slow. It finds those before
 * `look_until`: none with 0, and all with ALLOT_NEVER. */

allot_error* allot_explain(const allot_scheduler* scheduler, const char* job, int64_t look_until,
                           char** json);
allot_error* allot_waiting(const allot_scheduler* scheduler, int64_t look_until, char** json);
allot_error* allot_running(const allot_scheduler* scheduler, char** json);
allot_error* allot_usage(const allot_scheduler* scheduler, char** json);
allot_error* allot_nodes(const allot_scheduler* scheduler, char** json);
/* What is probably a mistake in the config or in a composition of your own. */
allot_error* allot_warnings(const allot_scheduler* scheduler, char** json);

/* Replays a scenario, and gives its figures and schedule. To replace its job list, give the text
 * of a jobs.csv, or its path; else both are NULL. */
allot_error* allot_replay(const allot_config* config, const char* jobs_csv, const char* jobs_path,
                          char** json);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
