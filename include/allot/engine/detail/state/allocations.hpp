#pragma once

#include <allot/detail/id_map.hpp>
#include <allot/detail/slab.hpp>
#include <allot/engine/detail/state/block_store.hpp>
#include <allot/engine/detail/state/exposed_runs.hpp>
#include <allot/engine/detail/state/node_table.hpp>

namespace allot::detail {

/// The runs and the claims, and the nodes that they are on.
///
/// A record is *attached* while it counts. It is recycled in a second step, so that observers can
/// still read it and a transaction can bring it back.
class allocations {
 public:
  explicit allocations(cluster machines);

  void add_account(account_id account) { exposed_.add_account(account); }

  [[nodiscard]] const node_table& nodes() const { return nodes_; }
  void edit_cluster(auto edit) { nodes_.edit_cluster(edit); }
  void set_health(node_id id, gpu_mask good, gpu_mask bad) { nodes_.set_health(id, good, bad); }
  void set_taken(node_id id, const resources& taken) { nodes_.set_taken(id, taken); }
  void set_booked(const booking_record& booking, bool booked) {
    nodes_.set_booked(booking, booked);
  }

  // Runs.

  [[nodiscard]] const run_record& operator[](run_handle run) const { return runs_[run]; }
  [[nodiscard]] int gpus_in(run_state state) const { return gpus_by_state_[index_of(state)]; }
  [[nodiscard]] std::span<const run_handle> in(run_state state) const {
    return by_state_[index_of(state)].members();
  }

  /// Held by the exposed runs that are not funded.
  [[nodiscard]] int unfunded_gpus() const { return unfunded_gpus_; }
  /// No run has had a longer grace.
  [[nodiscard]] duration longest_grace() const { return longest_grace_; }
  [[nodiscard]] const exposed_runs& exposed() const { return exposed_; }
  [[nodiscard]] exposed_runs& exposed() { return exposed_; }
  [[nodiscard]] run_handle find_replica(run_id run) const { return replicas_.find(key_of(run)); }

  /// Asks `accept` once of each run that holds any of `gpus`, lowest GPU first, until it agrees.
  bool any_holder(const block& gpus, auto accept) const {
    for (const slice& part : gpus) {
      for (gpu_mask left = part.gpus & nodes_[part.node].held; left != 0;) {
        const run_record* run = take_holder(gpus, part.node, left);
        if (run != nullptr && accept(*run)) return true;
      }
    }
    return false;
  }

  /// The run on the lowest of these GPUs, which must be held.
  [[nodiscard]] const run_record& holder(slice held) const {
    return runs_[holders_[gpu_number{nodes_.cluster().layout_of(held.node).first_gpu +
                                     take_bit(held.gpus)}]];
  }

  void each_holder(const block& gpus, auto visit) const {
    any_holder(gpus, [&](const run_record& run) { return static_cast<void>(visit(run)), false; });
  }

  /// Calls `visit` once on each run that holds any of these GPUs of one node.
  void each_on(slice part, auto visit) const {
    for (part.gpus &= nodes_[part.node].held; part.gpus != 0;) {
      const run_record& run = holder(part);
      part.gpus &= ~run.gpus.on(part.node);
      visit(run);
    }
  }

  /// Policies hold references to runs while others start, so the table must not move.
  void pin_runs() { runs_.reserve(static_cast<std::size_t>(nodes_.cluster().gpus())); }

  /// Gives `made` its handle, its sequence and `gpus`, and attaches it.
  const run_record& add(run_record&& made, const block& gpus, const job_record& job);
  void undo_add(const run_record& run);
  void attach(const run_record& run);

  void detach(const run_record& run) {
    list(run, false);
    nodes_.set_held(run.gpus, std::nullopt);
    nodes_.count_load(run, -1);
  }

  void recycle(const run_record& run);

  /// Applies `edit`, which may change the run's state and funding, and keeps the indexes true.
  void update(const run_record& run, auto edit) {
    list(run, false);
    edit(runs_[run.handle]);
    list(run, true);
    nodes_.set_held(run.gpus, run.state);
  }

  void set_idle(const run_record& run, bool idle) {
    update(run, [idle](run_record& reported) { reported.idle = idle; });
  }

  /// For a run that is detached.
  void move(const run_record& run, const block& gpus) {
    runs_[run.handle].gpus = gpus;
    runs_[run.handle].rate = nodes_.cluster().rate(gpus);
  }

  // Claims.

  [[nodiscard]] const claim_record& operator[](claim_handle claim) const { return claims_[claim]; }
  [[nodiscard]] std::span<const claim_handle> touched() const { return touched_.members(); }
  [[nodiscard]] std::span<const claim_handle> of(claim_kind kind) const {
    return by_kind_[index_of(kind)].members();
  }

  /// The first claim on any of `gpus` that `accept` takes, or `none`. Bookings are left out.
  claim_handle find_claim(const block& gpus, auto accept) const {
    for (const slice& part : gpus) {
      for (const timeline::entry& held : nodes_.timeline().on(part.node)) {
        if (held.claim == claim_handle::booking) break;
        if ((held.gpus & part.gpus) != 0 && accept(claims_[held.claim])) return held.claim;
      }
    }
    return claim_handle::none;
  }

  /// Gives `made` its handle and its blocks, and attaches it.
  claim_handle add(claim_record&& made, const block& gpus, const block* widened);
  void attach(const claim_record& claim);
  void detach(const claim_record& claim);

  void recycle(const claim_record& claim) {
    blocks_.recycle(claims_[claim.handle].gpus);
    blocks_.recycle(claims_[claim.handle].widened);
    claims_.recycle(claim.handle);
  }

  /// For a claim that is attached.
  void set_touched(claim_handle claim, bool touched);

  void promise_by(claim_handle claim, instant time) { claims_[claim].promised_by = time; }

  /// Adds GPUs to those that the claim must have clear, or takes them out again.
  void widen(const claim_record& claim, slice gpus, bool added);

  /// Takes out those that no run holds or is about to, since nothing there has to leave.
  void narrow(const claim_record& claim);

  /// Does nothing if another claim is in the way.
  void bring_forward(const claim_record& claim, instant from);

 private:
  friend class persistence;
  enum class gpu_number : std::uint32_t {};

  [[nodiscard]] static job_id key_of(run_id replica) {
    return replica.job << 32U | replica.attempt;
  }

  /// Takes the lowest run's GPUs out of `left`. Returns it, unless it holds some of `gpus` on an
  /// earlier node too.
  const run_record* take_holder(const block& gpus, node_id node, gpu_mask& left) const;
  void list(const run_record& run, bool listed);

  node_table nodes_;
  block_store blocks_;
  block new_block_;
  slab<run_handle, run_record> runs_;
  /// Good only for the GPUs that are held.
  table<gpu_number, run_handle> holders_;
  id_map<run_handle> replicas_;
  std::array<handle_set<run_handle>, 4> by_state_;
  std::array<int, 4> gpus_by_state_{};
  exposed_runs exposed_;
  int unfunded_gpus_ = 0;
  std::uint64_t starts_ = 0;
  duration longest_grace_{};
  slab<claim_handle, claim_record> claims_;
  std::array<handle_set<claim_handle>, 4> by_kind_;
  handle_set<claim_handle> touched_;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_RARE allocations::allocations(cluster machines)
    : nodes_{std::move(machines)}, blocks_{nodes_.cluster().size()} {
  add_account(account_id::root);
}

ALLOT_COMMON const run_record& allocations::add(run_record&& made, const block& gpus,
                                                const job_record& job) {
  blocks_.copy(gpus, made.gpus);
  const run_handle handle = made.handle = runs_.acquire();
  made.sequence = ++starts_;
  exposed_.note_terms(handle, job.is_funded());
  if (made.is_replica()) replicas_.insert(key_of(made.id), handle);
  attach(runs_[handle] = std::move(made));
  return runs_[handle];
}

ALLOT_RARE void allocations::undo_add(const run_record& run) {
  detach(run);
  recycle(run);
  --starts_;
}

ALLOT_COMMON void allocations::attach(const run_record& run) {
  for (const slice& part : run.gpus) {
    const std::uint32_t first = nodes_.cluster().layout_of(part.node).first_gpu;
    for (gpu_mask left = part.gpus; left != 0;)
      holders_.ensure(gpu_number{first + take_bit(left)}) = run.handle;
  }
  list(run, true);
  nodes_.set_held(run.gpus, run.state);
  nodes_.count_load(run, 1);
  longest_grace_ = std::max(longest_grace_, run.grace);
}

ALLOT_COMMON void allocations::recycle(const run_record& run) {
  if (run.is_replica()) replicas_.erase(key_of(run.id));
  runs_[run.handle].sequence = 0;
  blocks_.recycle(runs_[run.handle].gpus);
  runs_.recycle(run.handle);
}

ALLOT_COMMON claim_handle allocations::add(claim_record&& made, const block& gpus,
                                           const block* widened) {
  // Copied first, since `gpus` may lie in the table that is about to grow.
  blocks_.copy(gpus, made.gpus);
  if (widened != nullptr) blocks_.copy(*widened, made.widened);
  const claim_handle handle = made.handle = claims_.acquire();
  attach(claims_[handle] = std::move(made));
  return handle;
}

ALLOT_COMMON void allocations::attach(const claim_record& claim) {
  by_kind_[index_of(claim.kind)].insert(claim.handle);
  if (claim.touched) touched_.insert(claim.handle);
  nodes_.set_claimed(claim, true);
}

ALLOT_COMMON void allocations::detach(const claim_record& claim) {
  by_kind_[index_of(claim.kind)].erase(claim.handle);
  if (claim.touched) touched_.erase(claim.handle);
  nodes_.set_claimed(claim, false);
}

ALLOT_COMMON void allocations::set_touched(claim_handle claim, bool touched) {
  if (std::exchange(claims_[claim].touched, touched) == touched) return;
  touched ? touched_.insert(claim) : touched_.erase(claim);
}

ALLOT_COMMON void allocations::widen(const claim_record& claim, slice gpus, bool added) {
  block& all = new_block_;
  all.clear();
  for (const slice& part : claim.to_clear()) {
    const gpu_mask change = part.node == gpus.node ? gpus.gpus : 0;
    all.add({part.node, added ? part.gpus | change : part.gpus & ~change});
  }
  nodes_.set_claimed(claim, false);
  block& widened = claims_[claim.handle].widened;
  blocks_.recycle(widened);
  all == claim.gpus ? widened.clear() : blocks_.copy(all, widened);
  nodes_.set_claimed(claim, true);
}

ALLOT_COMMON void allocations::narrow(const claim_record& claim) {
  for (const slice& part : claim.gpus) {
    const gpu_mask in_use = nodes_[part.node].held |
                            nodes_.timeline().needed_before(part.node, claim.from, claim.handle);
    const gpu_mask idle = claim.widened.on(part.node) & ~part.gpus & ~in_use;
    if (idle != 0) widen(claim, {part.node, idle}, false);
  }
}

ALLOT_COMMON void allocations::bring_forward(const claim_record& claim, instant from) {
  if (from >= claim.from ||
      nodes_.timeline().collides(claim.to_clear(), from, claim.from, claim.handle))
    return;
  detach(claim);
  claims_[claim.handle].from = from;
  attach(claim);
}

ALLOT_COMMON const run_record* allocations::take_holder(const block& gpus, node_id node,
                                                        gpu_mask& left) const {
  const run_record& run = holder({node, left});
  left &= ~run.gpus.on(node);
  for (const slice* other = run.gpus.begin(); other->node < node; ++other) {
    if ((other->gpus & gpus.on(other->node)) != 0) return nullptr;
  }
  return &run;
}

ALLOT_COMMON void allocations::list(const run_record& run, bool listed) {
  handle_set<run_handle>& alike = by_state_[index_of(run.state)];
  listed ? alike.insert(run.handle) : alike.erase(run.handle);
  const int gpus = listed ? run.width : -run.width;
  gpus_by_state_[index_of(run.state)] += gpus;
  if (run.state != run_state::exposed) return;
  exposed_.list(run, listed);
  if (!run.is_funded()) unfunded_gpus_ += gpus;
}
#endif

}  // namespace allot::detail
