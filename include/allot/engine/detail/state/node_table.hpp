#pragma once

#include <allot/detail/areas.hpp>
#include <allot/engine/records.hpp>
#include <allot/parts/gpu_pool.hpp>
#include <allot/parts/timeline.hpp>

namespace allot::detail {

/// The cluster, and whether each GPU is healthy, held and claimed. Its pools keep placement cheap.
class node_table {
 public:
  struct node_state {
    gpu_mask healthy = 0;
    gpu_mask failed = 0;
    gpu_mask held = 0;
    /// Held by runs that are exposed or leaving.
    gpu_mask preemptible = 0;
    gpu_mask leaving = 0;
    /// Bookings count in the first only, since a reservation may come before one.
    gpu_mask claimed = 0;
    gpu_mask firmly_claimed = 0;
    gpu_mask handed_over = 0;
    /// When the last of its claims begins; `never` if it is booked.
    instant last_claim{};

    [[nodiscard]] gpu_mask free() const { return healthy & ~held; }
    [[nodiscard]] gpu_mask reclaimable() const { return healthy & (~held | preemptible); }
  };

  explicit node_table(allot::cluster machines);

  /// Applies `edit`, which may add and remove nodes. New ones are healthy.
  void edit_cluster(auto edit) {
    edit(cluster_);
    follow_cluster();
  }

  void set_health(node_id node, gpu_mask healthy, gpu_mask failed);
  /// Says that a run in this state holds the GPUs, or that none does.
  void set_held(const block& gpus, std::optional<run_state> holder);
  void set_claimed(const claim_record& claim, bool claimed);
  void set_booked(const booking_record& booking, bool booked);
  /// Counts the CPUs and memory of a run that comes, or with a `sign` of -1 of one that goes.
  void count_load(const run_record& run, int sign) {
    if (!run.per_gpu.any()) return;
    for (const slice& part : run.gpus)
      loads_[part.node].spare -= run.per_gpu * (std::int64_t{sign} * std::popcount(part.gpus));
  }
  void set_taken(node_id node, const resources& taken) {
    loads_[node].spare += std::exchange(loads_[node].taken, taken) - taken;
  }

  [[nodiscard]] const allot::cluster& cluster() const { return cluster_; }
  [[nodiscard]] const node_state& operator[](node_id id) const { return nodes_[id]; }
  /// The CPUs and memory that other work has, and those that neither it nor any run has.
  [[nodiscard]] const resources& taken(node_id id) const { return loads_[id].taken; }
  [[nodiscard]] const resources& spare(node_id id) const { return loads_[id].spare; }
  [[nodiscard]] bool is_booked(node_id id) const {
    return !timeline_.on(id).empty() && timeline_.on(id).back().claim == claim_handle::booking;
  }
  [[nodiscard]] const allot::timeline& timeline() const { return timeline_; }
  [[nodiscard]] int free_gpus() const { return free_; }
  [[nodiscard]] int healthy_gpus() const { return healthy_; }

  /// Every GPU, in any health.
  [[nodiscard]] const gpu_pool& all() const { return all_; }
  /// GPUs that are free and that nobody has claimed.
  [[nodiscard]] const gpu_pool& open() const { return open_; }
  /// GPUs that are free or preemptible: no job can start soon on any other.
  [[nodiscard]] const gpu_pool& reclaimable() const { return reclaimable_; }
  /// Healthy GPUs with no firm claim, whoever holds them.
  [[nodiscard]] const gpu_pool& unreserved() const { return unreserved_; }
  /// The nodes that have a free GPU with a claim on it, as a bit set. Hand-overs are left out.
  [[nodiscard]] std::span<const std::uint64_t> claimed_free() const { return claimed_free_; }
  /// The same for GPUs whose runs have notice.
  [[nodiscard]] std::span<const std::uint64_t> being_freed() const { return being_freed_; }

  /// The nodes that have the same GPUs, CPUs and memory, as one bit set for each such kind.
  [[nodiscard]] std::span<const node_bits> kinds() const { return kinds_; }

  /// Whether the cluster has all of `gpus`, in any health.
  [[nodiscard]] bool has(const block& gpus) const;
  [[nodiscard]] bool is_free(const block& gpus) const;

  /// Whether `gpus` exist, are healthy, and are what a job of this size asks for.
  [[nodiscard]] bool suits(const footprint& size, const block& gpus) const;

  /// Calls `visit` once on each node that has changed since `seen` changes were made, and brings
  /// that up to date. From 0, it is every node.
  void each_changed(std::uint64_t& seen, auto visit) const {
    if (changes_ - seen > std::min<std::uint64_t>(remembered, nodes_.size())) {
      for (node_id node = 0; node < nodes_.size(); ++node) {
        if (last_change_[node] >= seen) visit(node);
      }
      seen = changes_;
    }
    for (; seen < changes_; ++seen) {
      if (last_change_[changed_[seen % remembered]] == seen) visit(changed_[seen % remembered]);
    }
  }

 private:
  /// The node of each of the last changes is kept.
  static constexpr std::uint64_t remembered = 1024;

  struct node_load {
    resources taken{};
    resources spare{};
  };

  void follow_cluster();
  void list_kinds();
  void follow_timeline(const block& gpus);
  void change(node_id node, const node_state& state);

  allot::cluster cluster_;
  buffer<node_state> nodes_;
  buffer<node_load> loads_;
  buffer<std::uint64_t> claimed_free_;
  buffer<std::uint64_t> being_freed_;
  buffer<std::uint64_t> last_change_;
  std::array<node_id, remembered> changed_{};
  std::uint64_t changes_ = 0;
  allot::timeline timeline_;
  std::vector<node_bits> kinds_;
  gpu_pool all_;
  gpu_pool open_;
  gpu_pool reclaimable_;
  gpu_pool unreserved_;
  int free_ = 0;
  int healthy_ = 0;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_RARE node_table::node_table(allot::cluster machines) : cluster_{std::move(machines)} {
  if (cluster_.gpus() == 0) reject("nodes", {"the cluster has no nodes"});
  follow_cluster();
}

ALLOT_COMMON void node_table::set_health(node_id node, gpu_mask healthy, gpu_mask failed) {
  node_state state = nodes_[node];
  state.healthy = healthy;
  state.failed = failed;
  change(node, state);
}

ALLOT_COMMON void node_table::set_held(const block& gpus, std::optional<run_state> holder) {
  const bool leaving = holder == run_state::leaving;
  const bool preemptible = leaving || holder == run_state::exposed;
  for (const slice& part : gpus) {
    node_state state = nodes_[part.node];
    state.held = (state.held & ~part.gpus) | (holder ? part.gpus : 0);
    state.leaving = (state.leaving & ~part.gpus) | (leaving ? part.gpus : 0);
    state.preemptible = (state.preemptible & ~part.gpus) | (preemptible ? part.gpus : 0);
    change(part.node, state);
  }
}

ALLOT_COMMON void node_table::set_claimed(const claim_record& claim, bool claimed) {
  const bool firm = claim.kind != claim_kind::forecast;
  claimed ? timeline_.add(claim.handle, claim.to_clear(), claim.from, claim.until, firm)
          : timeline_.remove(claim.handle, claim.to_clear());
  if (claim.kind == claim_kind::hand_over) {
    for (const slice& part : claim.to_clear()) {
      gpu_mask& handed_over = nodes_[part.node].handed_over;
      handed_over = claimed ? handed_over | part.gpus : handed_over & ~part.gpus;
    }
  }
  follow_timeline(claim.to_clear());
}

ALLOT_RARE void node_table::set_booked(const booking_record& booking, bool booked) {
  booked ? timeline_.add(claim_handle::booking, booking.gpus, booking.from, booking.until)
         : timeline_.remove(claim_handle::booking, booking.gpus, booking.from, booking.until);
  follow_timeline(booking.gpus);
}

ALLOT_COMMON void node_table::follow_timeline(const block& gpus) {
  for (const slice& part : gpus) {
    node_state state = nodes_[part.node];
    state.claimed = state.firmly_claimed = 0;
    state.last_claim = {};
    for (const timeline::entry& next : timeline_.on(part.node)) {
      state.claimed |= next.gpus;
      state.last_claim =
          std::max(state.last_claim, next.claim == claim_handle::booking ? never : next.from);
      state.firmly_claimed |= next.firm && next.claim != claim_handle::booking ? next.gpus : 0;
    }
    change(part.node, state);
  }
}

ALLOT_COMMON bool node_table::has(const block& gpus) const {
  return std::ranges::all_of(gpus, [this](slice part) {
    return part.node < cluster_.size() && (part.gpus & ~all_[part.node]) == 0;
  });
}

ALLOT_COMMON bool node_table::is_free(const block& gpus) const {
  return std::ranges::all_of(gpus,
                             [&](slice part) { return !(part.gpus & ~nodes_[part.node].free()); });
}

ALLOT_COMMON bool node_table::suits(const footprint& size, const block& gpus) const {
  return gpus.count() == size.gpus && std::ranges::all_of(gpus, [&](slice part) {
           return part.node < cluster_.size() && (part.gpus & ~nodes_[part.node].healthy) == 0 &&
                  size.accepts(cluster_.layout_of(part.node).model);
         });
}

ALLOT_RARE void node_table::follow_cluster() {
  const auto known = static_cast<node_id>(nodes_.size());
  nodes_.resize(cluster_.size());
  for (node_id node = known; node < cluster_.size(); ++node)
    loads_.push_back({.spare = cluster_.layout_of(node).capacity});
  claimed_free_.resize(words_for(cluster_.size()));
  being_freed_.resize(claimed_free_.size());
  last_change_.resize(cluster_.size());
  timeline_.resize(cluster_.size());
  list_kinds();
  all_ = gpu_pool::full(cluster_);
  open_ = reclaimable_ = unreserved_ = gpu_pool{cluster_};
  for (node_id node = 0; node < cluster_.size(); ++node) {
    set_health(node, node < known ? nodes_[node].healthy : all_[node], nodes_[node].failed);
  }
}

ALLOT_RARE void node_table::list_kinds() {
  kinds_.clear();
  buffer<node_id> firsts;
  for (node_id node = 0; node < cluster_.size(); ++node) {
    const cluster::layout& own = cluster_.layout_of(node);
    const auto is_alike = [&](node_id first) {
      const cluster::layout& other = cluster_.layout_of(first);
      return other.model == own.model && other.gpus == own.gpus && other.capacity == own.capacity;
    };
    const auto kind =
        static_cast<std::size_t>(std::ranges::find_if(firsts, is_alike) - firsts.begin());
    if (kind == firsts.size()) {
      firsts.push_back(node);
      kinds_.emplace_back().resize(words_for(cluster_.size()));
    }
    set_bit(kinds_[kind], node, true);
  }
}

ALLOT_COMMON void node_table::change(node_id node, const node_state& state) {
  free_ += std::popcount(state.free()) - std::popcount(nodes_[node].free());
  healthy_ += std::popcount(state.healthy) - std::popcount(nodes_[node].healthy);
  nodes_[node] = state;
  open_.set(node, state.free() & ~state.claimed);
  reclaimable_.set(node, state.reclaimable());
  unreserved_.set(node, state.healthy & ~state.firmly_claimed);
  last_change_[node] = changes_;
  changed_[changes_++ % remembered] = node;
  const gpu_mask claimed_free = state.free() & state.claimed & ~state.handed_over;
  set_bit(claimed_free_, node, claimed_free != 0);
  set_bit(being_freed_, node, (state.leaving & ~state.handed_over) != 0);
}
#endif

}  // namespace allot::detail
