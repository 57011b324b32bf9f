// The day of examples/embed, from C:
//
//   cc main.c $(pkg-config --cflags --libs allot) -o host && ./host ../embed/site.toml

#include <allot.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define AT(hours, minutes) (((int64_t)(hours)*60 + (minutes)) * 60 * 1000)

static const char* const node_names[] = {"gpu-a", "gpu-b", "gpu-c"};

static void check(allot_error* error) {
  if (error == NULL) return;
  (void)fprintf(stderr, "allot: %s\n", error->message);
  exit(1);  // NOLINT(concurrency-mt-unsafe): there is one thread
}

// For an event that may be a repeat, or come too soon. It has then changed nothing.
static void attempt(allot_error* error) {
  if (error != NULL) printf("ignored: %s\n", error->message);
  allot_free(error);
}

static allot_job job(const char* id, const char* team, int gpus, double cpus, int64_t safe_for) {
  return (allot_job){.size = sizeof(allot_job),
                     .id = id,
                     .account = team,
                     .gpus = gpus,
                     .cpus = cpus,
                     .min_runtime = safe_for};
}

static void submit(allot_scheduler* scheduler, int64_t now, allot_job wanted) {
  attempt(allot_submit(scheduler, now, &wanted));
}

// A real host would launch and signal here.
static void carry_out(const allot_decision* next) {
  if (next->action == ALLOT_FUND) return;
  printf("-> #%" PRIu64 " %s %s on", next->sequence, next->action == ALLOT_START ? "start" : "stop",
         next->job);
  for (size_t at = 0; at < next->slice_count; ++at)
    printf(" %s", node_names[next->slices[at].node]);
  if (next->action == ALLOT_PREEMPT) printf(" for %s", next->for_job ? next->for_job : next->cause);
  printf("\n");
}

// A real host would sleep until the wake-up, or until an event comes.
static void run_until(allot_scheduler* scheduler, int64_t time) {
  for (;;) {
    int64_t now = 0;
    check(allot_next_wakeup(scheduler, &now));
    if (now >= time) return;
    const allot_decision* next = NULL;
    check(allot_decide(scheduler, now, &next));
    for (; next != NULL; next = next->next) carry_out(next);
  }
}

static allot_scheduler* restart(allot_scheduler* old, const allot_config* config) {
  void* bytes = NULL;
  size_t length = 0;
  check(allot_snapshot(old, &bytes, &length));
  allot_close(old);

  allot_scheduler* fresh = NULL;
  check(allot_open(config, &fresh));
  check(allot_load(fresh, bytes, length));
  allot_free(bytes);
  return fresh;
}

int main(int count, char** arguments) {
  const allot_config config = {.size = sizeof config, .path = count > 1 ? arguments[1] : NULL};
  allot_scheduler* scheduler = NULL;
  check(allot_open(&config, &scheduler));

  const allot_job pretrain = job("pretrain", "language", 16, 192, AT(4, 0));
  const allot_slice both[] = {{0, 0xff}, {1, 0xff}};
  const allot_found_run run = {
      .size = sizeof run, .slices = both, .slice_count = 2, .started = AT(6, 0)};
  const allot_past past = {.size = sizeof past, .since = AT(6, 0), .attempts = 1, .run = &run};
  check(allot_adopt(scheduler, AT(9, 0), &pretrain, &past));
  submit(scheduler, AT(9, 0), job("detector", "vision", 4, 90, AT(2, 0)));
  run_until(scheduler, AT(10, 2));
  check(allot_released(scheduler, AT(10, 2), "pretrain", 1, ALLOT_PREEMPTED));
  run_until(scheduler, AT(10, 3));

  scheduler = restart(scheduler, &config);
  attempt(allot_released(scheduler, AT(10, 3), "pretrain", 1, ALLOT_PREEMPTED));
  submit(scheduler, AT(10, 3), job("labels", "vision", 1, 90, AT(0, 10)));
  submit(scheduler, AT(10, 3), job("tracker", "vision", 1, 24, AT(0, 10)));
  run_until(scheduler, AT(10, 10));
  check(allot_released(scheduler, AT(10, 10), "labels", 1, ALLOT_COMPLETED));
  run_until(scheduler, AT(10, 20));
  check(allot_released(scheduler, AT(10, 20), "tracker", 1, ALLOT_COMPLETED));
  run_until(scheduler, AT(11, 0));

  const allot_node added = {
      .size = sizeof added, .name = "gpu-c", .model = "H100", .gpus = 8, .cpus = 96};
  check(allot_add_node(scheduler, AT(11, 0), &added, NULL));
  check(allot_drain(scheduler, AT(11, 0), 0, ALLOT_ALL_GPUS));
  run_until(scheduler, AT(12, 4));
  check(allot_released(scheduler, AT(12, 4), "detector", 1, ALLOT_PREEMPTED));
  check(allot_remove_node(scheduler, AT(12, 4), 0));
  run_until(scheduler, AT(13, 0));
  allot_close(scheduler);
}
