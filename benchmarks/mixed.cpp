#include <allot/presets/fair_share.hpp>

#include "busy.hpp"
#include "mixed_site.hpp"

/// Events on the mixed site, alone and with a rule of a user's that promises the engine nothing.
namespace allot::bench {
namespace {

/// Keeps every tenth job back for its first six hours.
struct slow_gate {
  using roles = allot::roles<role::gate>;

  static std::optional<refusal> refuse(const facts& view, const job_record& job) {
    if (job.sequence % 10 != 0 || view.now() >= job.since + 6h) return std::nullopt;
    return refusal{.rule = "not yet", .retry_at = job.since + 6h};
  }
};

/// Keeps each job off a different sixteenth of the nodes, or else all of them off one. That node
/// then idles, so every job that it would suit is asked about in every decision.
struct picky_filter {
  using roles = allot::roles<role::filter>;

  bool bars_one_node = false;

  [[nodiscard]] bool allows(const facts& /*view*/, const job_record& job, node_id node) const {
    return bars_one_node ? node != 3 : (job.sequence + node) % 16 != 0;
  }
};

void time_site(benchmark::State& state, const auto&... rules) {
  const auto policies = presets::fair_share(mixed_site::options());
  time_host(state, mixed_site::host(make_scheduler(mixed_site::machines(), policies, rules...)));
}

void event_mixed(benchmark::State& state) { time_site(state); }
void event_mixed_gate(benchmark::State& state) { time_site(state, slow_gate{}); }
void event_mixed_filter(benchmark::State& state) { time_site(state, picky_filter{}); }
void event_mixed_idle_node(benchmark::State& state) { time_site(state, picky_filter{true}); }

void on_1024(benchmark::internal::Benchmark* timed) {
  timed->Arg(1024)->Iterations(100'000)->Apply(timed_by_event);
}

BENCHMARK(event_mixed)->Apply(on_1024);
BENCHMARK(event_mixed_gate)->Apply(on_1024);
BENCHMARK(event_mixed_filter)->Apply(on_1024);
BENCHMARK(event_mixed_idle_node)->Apply(on_1024);

}  // namespace
}  // namespace allot::bench
