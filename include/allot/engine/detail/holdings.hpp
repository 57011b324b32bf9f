#pragma once

#include <allot/core/cluster.hpp>
#include <allot/detail/slab.hpp>
#include <allot/engine/records.hpp>
#include <allot/parts/gpu_pool.hpp>
#include <allot/parts/timeline.hpp>
#include <array>

namespace allot::detail {

/// Who holds and who has claimed each GPU, with the indexes that keep placement cheap.
class holdings {
 public:
  struct node_state {
    gpu_mask healthy = 0;
    gpu_mask failed = 0;
    gpu_mask held = 0;
    /// Held by runs that are exposed or leaving.
    gpu_mask yielding = 0;
    gpu_mask claimed = 0;
    gpu_mask firmly_claimed = 0;
    std::uint32_t first_gpu = 0;

    [[nodiscard]] gpu_mask free() const { return healthy & ~held; }
    [[nodiscard]] gpu_mask soft() const { return healthy & (~held | yielding); }
  };

  slab<run_handle, run_record> runs;
  slab<claim_handle, claim_record> claims;

  explicit holdings(const cluster& machines) {
    add_account(account_id::root);
    follow(machines);
  }

  void add_account(account_id account) { expired_.ensure(account).reserve(1); }

  /// Takes in the nodes that were added since the last call, all healthy.
  [[gnu::cold]] void follow(const cluster& machines) {
    const auto known = static_cast<node_id>(nodes_.size());
    nodes_.resize(machines.size());
    claimed_free_.resize(words_for(machines.size()));
    timeline_.resize(machines.size());
    open_ = soft_ = unreserved_ = gpu_pool{machines};
    for (node_id node = 0; node < machines.size(); ++node) {
      const cluster::layout& layout = machines.layout_of(node);
      if (node >= known) holder_.resize(layout.first_gpu + static_cast<std::size_t>(layout.size));
      nodes_[node].first_gpu = layout.first_gpu;
      set_health(node, node < known ? nodes_[node].healthy : layout.gpus, nodes_[node].failed);
    }
  }

  [[gnu::noinline]] void occupy(const run_record& run) {
    set_holder(run.gpus, run.handle);
    list(run);
    mark(run, true);
  }

  [[gnu::noinline]] void vacate(const run_record& run) {
    set_holder(run.gpus, run_handle::none);
    unlist(run);
    mark(run, false);
  }

  /// Applies `edit`, which may change the run's state and funding, and keeps the indexes true.
  template <class Edit>
  void update(run_record& run, Edit edit) {
    const bool yielded = yields(run);
    unlist(run);
    edit(run);
    list(run);
    if (yields(run) != yielded) mark(run, true);
  }

  [[gnu::noinline]] void attach(const claim_record& claim) {
    timeline_.add(claim.handle, claim.gpus, claim.from, claim.until,
                  claim.kind != claim_kind::forecast);
    by_kind_[index_of(claim.kind)].insert(claim.handle);
    if (claim.touched) touched_.insert(claim.handle);
    refresh_claimed(claim.gpus);
  }

  [[gnu::noinline]] void detach(const claim_record& claim) {
    timeline_.remove(claim.handle, claim.gpus);
    by_kind_[index_of(claim.kind)].erase(claim.handle);
    if (claim.touched) touched_.erase(claim.handle);
    refresh_claimed(claim.gpus);
  }

  /// For a claim that is attached.
  [[gnu::noinline]] void set_touched(claim_handle claim, bool touched) {
    if (std::exchange(claims[claim].touched, touched) == touched) return;
    touched ? touched_.insert(claim) : touched_.erase(claim);
  }

  [[nodiscard]] std::span<const claim_handle> touched() const { return touched_.members(); }

  void set_health(node_id node, gpu_mask healthy, gpu_mask failed) {
    node_state state = nodes_[node];
    state.healthy = healthy;
    state.failed = failed;
    change(node, state);
  }

  /// Calls `visit` once on each run that holds any of `gpus`, lowest GPU first.
  template <class Visit>
  void each_holder(const block& gpus, Visit visit) const {
    for (const slice& part : gpus) {
      gpu_mask left = part.gpus & nodes_[part.node].held;
      while (left != 0) {
        if (const run_record* run = take_holder(gpus, part.node, left)) visit(*run);
      }
    }
  }

  /// The first claim on any of `gpus` that `accept` takes, or `none`.
  template <class Accept>
  claim_handle find_claim(const block& gpus, Accept accept) const {
    for (const slice& part : gpus) {
      for (const timeline::entry& held : timeline_.on(part.node)) {
        if ((held.gpus & part.gpus) != 0 && accept(claims[held.claim])) return held.claim;
      }
    }
    return claim_handle::none;
  }

  /// The GPUs of a node that a job may use if it needs them until `until`, whoever holds them now.
  /// `only_firm` overlooks forecasts; `exclusive` avoids every firm claim, however late.
  [[nodiscard]] gpu_mask usable(node_id node, instant until, claim_handle own = claim_handle::none,
                                bool only_firm = false, bool exclusive = false) const {
    const node_state& state = nodes_[node];
    if (state.claimed == 0) return state.healthy;
    if (exclusive && own == claim_handle::none && state.claimed == state.firmly_claimed) {
      return state.healthy & ~state.claimed;
    }
    gpu_mask barred = 0;
    for (const timeline::entry& other : timeline_.on(node)) {
      const bool bars =
          other.firm ? exclusive || other.from < until : !only_firm && other.from < until;
      barred |= bars && other.claim != own ? other.gpus : 0;
    }
    return state.healthy & ~barred;
  }

  /// A count of the changes to nodes, and the node of each of the last `remembered` ones.
  static constexpr std::uint64_t remembered = 256;
  [[nodiscard]] std::uint64_t changes() const { return changes_; }
  [[nodiscard]] node_id changed(std::uint64_t number) const {
    return changed_[number % remembered];
  }

  [[nodiscard]] const node_state& node(node_id id) const { return nodes_[id]; }
  [[nodiscard]] const allot::timeline& timeline() const { return timeline_; }
  [[nodiscard]] int free_gpus() const { return free_; }
  [[nodiscard]] int healthy_gpus() const { return healthy_; }

  /// GPUs that are free and that nobody has claimed.
  [[nodiscard]] const gpu_pool& open() const { return open_; }
  /// GPUs that are free or yielding: no job can start soon on any other.
  [[nodiscard]] const gpu_pool& soft() const { return soft_; }
  /// Healthy GPUs with no firm claim, whoever holds them.
  [[nodiscard]] const gpu_pool& unreserved() const { return unreserved_; }
  /// The nodes that have a free GPU with a claim on it, as a bit set.
  [[nodiscard]] std::span<const std::uint64_t> claimed_free() const { return claimed_free_; }

  [[nodiscard]] std::span<const run_handle> in(run_state state) const {
    return by_state_[index_of(state)].members();
  }
  [[nodiscard]] int gpus_in(run_state state) const { return gpus_by_state_[index_of(state)]; }
  [[nodiscard]] std::span<const claim_handle> of(claim_kind kind) const {
    return by_kind_[index_of(kind)].members();
  }

  /// Held by the exposed runs that are not funded.
  [[nodiscard]] int unfunded_gpus() const { return unfunded_gpus_; }

  /// The account's funded runs that are past their protection.
  [[nodiscard]] std::span<const run_handle> expired(account_id account) const {
    return expired_[account];
  }

 private:
  [[nodiscard]] static bool yields(const run_record& run) {
    return run.state == run_state::exposed || run.state == run_state::leaving;
  }

  /// Takes the lowest run's GPUs out of `left`. Returns it, unless it holds some of `gpus` on an
  /// earlier node too.
  [[gnu::noinline]] const run_record* take_holder(const block& gpus, node_id node,
                                                  gpu_mask& left) const {
    const run_record& run = runs[holder_[nodes_[node].first_gpu + take_bit(left)]];
    left &= ~run.gpus.on(node);
    for (const slice* other = run.gpus.begin(); other->node < node; ++other) {
      if ((other->gpus & gpus.on(other->node)) != 0) return nullptr;
    }
    return &run;
  }

  [[gnu::noinline]] void change(node_id node, const node_state& state) {
    free_ += std::popcount(state.free()) - std::popcount(nodes_[node].free());
    healthy_ += std::popcount(state.healthy) - std::popcount(nodes_[node].healthy);
    nodes_[node] = state;
    open_.set(node, state.free() & ~state.claimed);
    soft_.set(node, state.soft());
    unreserved_.set(node, state.healthy & ~state.firmly_claimed);
    changed_[changes_++ % remembered] = node;
    set_bit(claimed_free_, node, (state.free() & state.claimed) != 0);
  }

  [[gnu::noinline]] void mark(const run_record& run, bool held) {
    for (const slice& part : run.gpus) {
      node_state state = nodes_[part.node];
      state.held = (state.held & ~part.gpus) | (held ? part.gpus : 0);
      state.yielding = (state.yielding & ~part.gpus) | (held && yields(run) ? part.gpus : 0);
      change(part.node, state);
    }
  }

  [[gnu::noinline]] void refresh_claimed(const block& gpus) {
    for (const slice& part : gpus) {
      node_state state = nodes_[part.node];
      state.claimed = state.firmly_claimed = 0;
      for (const timeline::entry& claim : timeline_.on(part.node)) {
        state.claimed |= claim.gpus;
        state.firmly_claimed |= claim.firm ? claim.gpus : 0;
      }
      change(part.node, state);
    }
  }

  void set_holder(const block& gpus, run_handle holder) {
    for (const slice& part : gpus) {
      for (gpu_mask left = part.gpus; left != 0;) {
        holder_[nodes_[part.node].first_gpu + take_bit(left)] = holder;
      }
    }
  }

  [[gnu::noinline]] void list(const run_record& run) {
    by_state_[index_of(run.state)].insert(run.handle);
    gpus_by_state_[index_of(run.state)] += run.width;
    if (run.state != run_state::exposed) return;
    if (run.is_funded()) {
      expired_[run.account].push_back(run.handle);
    } else {
      unfunded_gpus_ += run.width;
    }
  }

  [[gnu::noinline]] void unlist(const run_record& run) {
    by_state_[index_of(run.state)].erase(run.handle);
    gpus_by_state_[index_of(run.state)] -= run.width;
    if (run.state != run_state::exposed) return;
    if (run.is_funded()) {
      expired_[run.account].remove(run.handle);
    } else {
      unfunded_gpus_ -= run.width;
    }
  }

  buffer<node_state> nodes_;
  buffer<run_handle> holder_;
  buffer<std::uint64_t> claimed_free_;
  std::array<node_id, remembered> changed_{};
  std::uint64_t changes_ = 0;
  allot::timeline timeline_;
  gpu_pool open_;
  gpu_pool soft_;
  gpu_pool unreserved_;
  std::array<handle_set<run_handle>, 4> by_state_;
  std::array<int, 4> gpus_by_state_{};
  std::array<handle_set<claim_handle>, 4> by_kind_;
  table<account_id, buffer<run_handle>> expired_;
  handle_set<claim_handle> touched_;
  int unfunded_gpus_ = 0;
  int free_ = 0;
  int healthy_ = 0;
};

}  // namespace allot::detail
