#include <algorithm>
#include <allot/core/gpu_list.hpp>
#include <utility>

#include "study/report/drawing.hpp"
#include "study/report/packed.hpp"
#include "study/report/term_history.hpp"

namespace allot::runtime {
namespace {

constexpr int drained_kind = 6;
constexpr int failed_kind = 7;

using gpu_ranges = std::vector<gpu_range>;

struct map_row {
  int kind = 0;
  cause why = cause::none;
  std::size_t owner = 0;
  std::int64_t start = 0;
  std::int64_t funded = 0;
  std::int64_t end = 0;
  gpu_ranges ranges{};
};

std::int64_t whole_seconds(instant time) { return (time.count() + 500) / 1000; }

/// Whether a point in the middle of a cell of this size lies from `first` to before `last`.
bool covers_a_point(std::int64_t first, std::int64_t last, std::int64_t cell) {
  return (first + (cell - 1) / 2) / cell < (last + (cell - 1) / 2) / cell;
}

map_row row_of(const sim::row& from, int kind, gpu_ranges ranges) {
  const instant funded = std::clamp(from.funded, from.start, from.end);
  return {kind,
          from.why,
          from.owner,
          whole_seconds(from.start),
          whole_seconds(funded),
          whole_seconds(from.end),
          std::move(ranges)};
}

gpu_ranges held_ranges(const cluster& machines, const block& gpus) {
  gpu_ranges ranges;
  for (const int gpu : gpu_numbers(machines, gpus)) {
    if (ranges.empty() || ranges.back().first + ranges.back().count != gpu)
      ranges.push_back({gpu, 0});
    ++ranges.back().count;
  }
  return ranges;
}

/// Each event holds until its node's next.
std::vector<map_row> outage_rows(const cluster& machines, std::vector<sim::node_event> events,
                                 instant end) {
  std::ranges::stable_sort(events, {}, [](const auto& next) {
    return std::pair{next.node, next.at};
  });
  std::vector<map_row> rows;
  for (auto event = events.begin(); event != events.end(); ++event) {
    if (event->action == sim::node_action::restore || event->at >= end) continue;
    const bool is_last = event + 1 == events.end() || event[1].node != event->node;
    const instant until = is_last ? end : std::min(event[1].at, end);
    const int kind = event->action == sim::node_action::drain ? drained_kind : failed_kind;
    const cluster::layout& node = machines.layout_of(event->node);
    rows.push_back(row_of({.owner = event->node, .start = event->at, .end = until}, kind,
                          {{node.first_gpu, node.size}}));
  }
  return rows;
}

std::vector<booked_band> booked_bands(const cluster& machines, const workload& load, instant end) {
  std::vector<booked_band> bands;
  for (const booking& next : load.bookings) {
    if (next.at >= end) continue;
    block gpus;
    for (const node_id node : next.nodes) gpus.add({node, machines.layout_of(node).gpus});
    bands.push_back({next, held_ranges(machines, gpus)});
  }
  return bands;
}

std::vector<amended_run> amended_runs(const workload& load, const sim::schedule& done) {
  const term_history terms{load, done};
  std::vector<amended_run> found;
  for (const sim::row& run : done.runs) {
    if (const shown_terms had = terms.of(run); had != terms.submitted(run.owner)) {
      found.push_back({run.owner, whole_seconds(run.start), std::string{had.account}, had.gpus});
    }
  }
  return found;
}

bool is_shown(const gpu_range& range, const gpu_map& grid) {
  return covers_a_point(range.first, range.first + range.count, grid.gpus_apart);
}

std::int64_t boxes_of(const map_row& row, const gpu_map& grid) {
  if (!covers_a_point(row.start, row.end, grid.seconds_apart)) return 0;
  return std::ranges::count_if(row.ranges, [&](gpu_range range) { return is_shown(range, grid); });
}

/// A map with no rows yet, on a grid that is coarse enough for these.
gpu_map grid_for(const std::vector<map_row>& rows, instant end, int gpus, std::size_t most_boxes) {
  for (gpu_map grid;;) {
    std::int64_t boxes = 0;
    for (const map_row& row : rows) boxes += boxes_of(row, grid);
    if (std::cmp_less_equal(boxes, most_boxes)) return grid;
    // The chart is about four times as wide as it is high.
    if (whole_seconds(end) / grid.seconds_apart > 4 * gpus / grid.gpus_apart) {
      grid.seconds_apart += grid.seconds_apart / 4 + 1;
    } else {
      grid.gpus_apart *= 2;
    }
  }
}

/// Unless they are `placed`, only a range's position within its cell matters.
void pack_rows(const std::vector<map_row>& rows, bool placed, gpu_map& map) {
  std::int64_t last_owner = 0;
  std::int64_t last_start = 0;
  for (const map_row& row : rows) {
    const std::int64_t count = boxes_of(row, map);
    if (count == 0) continue;
    pack(map.rows, row.kind + 8 * static_cast<int>(row.why));
    pack_change(map.rows, last_owner, static_cast<std::int64_t>(row.owner));
    pack_change(map.rows, last_start, row.start);
    pack(map.rows, row.end - row.start);
    pack(map.rows, row.funded - row.start);
    pack(map.rows, count);
    for (const gpu_range& range : row.ranges) {
      if (!is_shown(range, map)) continue;
      pack(map.rows, placed ? range.first : range.first % map.gpus_apart);
      pack(map.rows, range.count);
    }
    if (row.kind <= static_cast<int>(sim::ending::running)) map.jobs.push_back(row.owner);
  }
}

}  // namespace

gpu_map map_gpus(const cluster& machines, const workload& load, const sim::schedule& done,
                 std::size_t boxes) {
  std::vector<map_row> rows = outage_rows(machines, load.events, done.end);
  const auto add = [&](const sim::row& held) -> gpu_ranges& {
    rows.push_back(
        row_of(held, static_cast<int>(held.outcome), held_ranges(machines, done.gpus(held))));
    return rows.back().ranges;
  };
  for (const sim::row& held : done.service_rows) add(held);
  std::int64_t unplaced = 0;
  for (sim::row run : done.runs) {
    const job<fields>& request = load.jobs[run.owner].request;
    // Lost work has a cause only if preemption lost it.
    if (run.outcome == sim::ending::lost) run.why = cause::none;
    if (run.outcome == sim::ending::preempted && !request.resumable)
      run.outcome = sim::ending::lost;
    if (gpu_ranges& ranges = add(run); ranges.empty()) {
      // Laid end to end, so that a coarse grid meets each in proportion to its width.
      ranges.push_back({unplaced, request.gpus});
      unplaced += request.gpus;
    }
  }
  gpu_map map = grid_for(rows, done.end, machines.gpus(), boxes);
  pack_rows(rows, unplaced == 0, map);
  map.amended = amended_runs(load, done);
  map.bookings = booked_bands(machines, load, done.end);
  return map;
}

}  // namespace allot::runtime
