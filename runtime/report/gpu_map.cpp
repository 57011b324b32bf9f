#include "report/gpu_map.hpp"

#include <algorithm>
#include <allot/detail/bits.hpp>
#include <tuple>

#include "report/packed.hpp"

namespace allot::runtime {
namespace {

constexpr int drained_kind = 6;
constexpr int failed_kind = 7;

struct gpu_range {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

struct map_row {
  int kind = 0;
  cause why = cause::none;
  std::size_t owner = 0;
  std::int64_t start = 0;
  std::int64_t funded = 0;
  std::int64_t end = 0;
  /// Where its ranges begin and end.
  std::size_t first_range = 0;
  std::size_t last_range = 0;
};

std::int64_t whole_seconds(instant time) { return (time.count() + 500) / 1000; }

/// Whether a point in the middle of a cell of this size lies from `first` to before `last`.
bool covers_a_point(std::int64_t first, std::int64_t last, std::int64_t cell) {
  return (first + (cell - 1) / 2) / cell < (last + (cell - 1) / 2) / cell;
}

class gpu_mapper {
 public:
  gpu_mapper(const cluster& machines, const workload& load, const sim::schedule& done)
      : machines_{machines}, done_{done} {
    add_outages(load.events);
    for (const sim::row& held : done.service_rows) add_held(held);
    std::int64_t unplaced = 0;
    for (const sim::row& run : done.runs) {
      if (run.slices > 0) {
        add_held(run);
        continue;
      }
      // Laid end to end, so that a coarse grid meets each in proportion to its width.
      ranges_.push_back({unplaced, load.jobs[run.owner].request.gpus});
      unplaced += ranges_.back().count;
      add_row(run, static_cast<int>(run.outcome));
    }
    placed_ = unplaced == 0;
  }

  [[nodiscard]] gpu_map draw(std::size_t most_boxes) && {
    while (boxes() > most_boxes) {
      // The chart is about four times as wide as it is high.
      if (whole_seconds(done_.end) / map_.seconds_apart > 4 * machines_.gpus() / map_.gpus_apart) {
        map_.seconds_apart += map_.seconds_apart / 4 + 1;
      } else {
        map_.gpus_apart *= 2;
      }
    }
    for (const map_row& row : rows_) write(row);
    return std::move(map_);
  }

 private:
  /// The row takes the ranges that were added since the last one.
  void add_row(const sim::row& from, int kind) {
    rows_.push_back({kind, from.why, from.owner, whole_seconds(from.start),
                     whole_seconds(std::clamp(from.funded, from.start, from.end)),
                     whole_seconds(from.end), claimed_, ranges_.size()});
    claimed_ = ranges_.size();
  }

  void add_held(const sim::row& held) {
    for (const slice& part : std::span{done_.slices}.subspan(held.first_slice, held.slices)) {
      for (gpu_mask left = part.gpus; left != 0;) {
        const std::int64_t gpu = machines_.layout_of(part.node).first_gpu +
                                 static_cast<std::int64_t>(detail::take_bit(left));
        if (ranges_.size() == claimed_ || ranges_.back().first + ranges_.back().count != gpu) {
          ranges_.push_back({gpu, 0});
        }
        ++ranges_.back().count;
      }
    }
    add_row(held, static_cast<int>(held.outcome));
  }

  /// Each event holds until its node's next.
  void add_outages(std::vector<sim::node_event> events) {
    std::stable_sort(events.begin(), events.end(), [](const auto& left, const auto& right) {
      return std::tie(left.node, left.at) < std::tie(right.node, right.at);
    });
    for (auto event = events.begin(); event != events.end(); ++event) {
      if (event->action == sim::node_action::restore || event->at >= done_.end) continue;
      const bool is_last = event + 1 == events.end() || event[1].node != event->node;
      const cluster::layout& node = machines_.layout_of(event->node);
      ranges_.push_back({node.first_gpu, node.size});
      add_row({.owner = event->node,
               .start = event->at,
               .end = is_last ? done_.end : std::min(event[1].at, done_.end)},
              event->action == sim::node_action::drain ? drained_kind : failed_kind);
    }
  }

  [[nodiscard]] bool is_shown(const gpu_range& range) const {
    return covers_a_point(range.first, range.first + range.count, map_.gpus_apart);
  }

  [[nodiscard]] std::int64_t boxes_of(const map_row& row) const {
    if (!covers_a_point(row.start, row.end, map_.seconds_apart)) return 0;
    std::int64_t count = 0;
    for (std::size_t at = row.first_range; at < row.last_range; ++at) {
      count += is_shown(ranges_[at]) ? 1 : 0;
    }
    return count;
  }

  [[nodiscard]] std::size_t boxes() const {
    std::int64_t count = 0;
    for (const map_row& row : rows_) count += boxes_of(row);
    return static_cast<std::size_t>(count);
  }

  void write(const map_row& row) {
    const std::int64_t count = boxes_of(row);
    if (count == 0) return;
    std::string& text = map_.rows;
    pack(text, row.kind + 8 * static_cast<int>(row.why));
    pack_change(text, last_owner_, static_cast<std::int64_t>(row.owner));
    pack_change(text, last_start_, row.start);
    pack(text, row.end - row.start);
    pack(text, row.funded - row.start);
    pack(text, count);
    for (std::size_t at = row.first_range; at < row.last_range; ++at) {
      if (!is_shown(ranges_[at])) continue;
      pack(text, placed_ ? ranges_[at].first : ranges_[at].first % map_.gpus_apart);
      pack(text, ranges_[at].count);
    }
    if (row.kind <= static_cast<int>(sim::ending::running)) map_.jobs.push_back(row.owner);
  }

  const cluster& machines_;
  const sim::schedule& done_;
  std::vector<map_row> rows_;
  std::vector<gpu_range> ranges_;
  std::size_t claimed_ = 0;
  bool placed_ = true;
  gpu_map map_;
  std::int64_t last_owner_ = 0;
  std::int64_t last_start_ = 0;
};

}  // namespace

gpu_map map_gpus(const cluster& machines, const workload& load, const sim::schedule& done,
                 std::size_t boxes) {
  return gpu_mapper{machines, load, done}.draw(boxes);
}

}  // namespace allot::runtime
