#pragma once

#include <allot/engine/detail/composition.hpp>
#include <allot/engine/detail/job_queue.hpp>
#include <allot/engine/detail/reach_cache.hpp>
#include <allot/engine/detail/stalled_holders.hpp>
#include <allot/engine/detail/workspace.hpp>
#include <allot/engine/detail/world.hpp>
#include <allot/engine/view.hpp>
#include <allot/parts/ranking.hpp>
#include <cmath>

namespace allot::detail {

/// The orderings' keys, then age, then the order of submission.
template <std::size_t Orderings>
struct queue_key {
  std::array<sort_key, Orderings> keys{};
  instant since{};
  std::uint64_t sequence = 0;

  [[nodiscard]] bool operator<(const queue_key& other) const {
    if (const int order = compare(keys, other.keys); order != 0) return order < 0;
    return since != other.since ? since < other.since : sequence < other.sequence;
  }
};

/// The world, with the policies and the orders that they keep in it.
template <class Data, class... Policies>
struct machine : world {
  using policy_list = composition<Policies...>;
  using view_type = allot::view<machine>;

  template <class Role>
  static constexpr bool has = policy_list::template has<Role>;
  static constexpr bool by_account = has<role::account_ordering>;
  static constexpr std::size_t orderings = policy_list::template count<role::ordering>;

  [[gnu::cold]] explicit machine(cluster nodes, const Policies&... given)
      : world{std::move(nodes)}, policies{given...} {}

  policy_list policies;
  table<job_handle, Data> data;
  /// The host's fields of the job being admitted.
  const Data* applicant = nullptr;
  job_queue<queue_key<orderings>, by_account> queue;
  ranking<std::array<double, policy_list::template count<role::account_ordering>>> ranks;
  reach_cache reach;
  stalled_holders stalled;
  std::size_t known_accounts = 1;
  workspace<policy_list::template count<role::victim_ordering>> work;

  [[nodiscard]] view_type view() const { return view_type{*this}; }

  template <class Event>
  void notify(const Event& what) {
    policies.template each<observes<Event>>([&]<class Policy>(const Policy& policy) {
      policy.observe(what, policies.template get<Policy>().state, view());
    });
  }

  // Accounts.

  /// Brings the queue, the ranking and the observers up to date with the account tree.
  [[gnu::cold]] void register_accounts(bool tell_observers) {
    for (; known_accounts < accounts.size(); ++known_accounts) {
      const auto added = static_cast<account_id>(known_accounts);
      queue.add_account(added);
      held.add_account(added);
      ranks.add(added, accounts.parent(added));
      if (tell_observers) notify(event::account_added{added});
    }
    if (tell_observers) rank_all();
  }

  /// The account at `path`, which is made and announced on first use.
  account_id open_account(std::string_view path) {
    const account_id account = accounts.add(path);
    if (known_accounts < accounts.size()) register_accounts(true);
    return account;
  }

  void rank(account_id account) {
    auto key = policies.template answers<role::account_ordering, double>(
        [&](const auto& policy) { return policy.rank(view(), account); });
    for (double& field : key) field = ordered(field);
    ranks.set(account, key);
  }

  [[gnu::noinline]] void rank_path(account_id account) {
    if constexpr (by_account) {
      for (; account != account_id::root; account = accounts.parent(account)) rank(account);
    }
  }

  [[gnu::noinline]] void rank_all() {
    for (std::size_t at = 1; at < accounts.size(); ++at) {
      if constexpr (by_account) rank(static_cast<account_id>(at));
      contest(static_cast<account_id>(at));
    }
  }

  [[gnu::noinline]] void contest(account_id account) {
    if (has<role::displacement> && !held.expired(account).empty()) queue.contest(account, accounts);
  }

  /// Tells the claims on `gpus` that a run or another claim there has changed.
  [[gnu::noinline]] void touch(const block& gpus) {
    held.find_claim(gpus, [this](const claim_record& claim) {
      held.set_touched(claim.handle, true);
      if (claim.kind == claim_kind::reservation)
        queue.recall_holder(jobs[claim.job].account, accounts);
      return false;
    });
  }

  // The queue.

  /// What the job should be queued for.
  [[nodiscard]] wish wish_for(const job_record& job) const {
    if (job.is_service() || job.cancelled) return wish::none;
    if (job.is_running()) {
      const run_record& run = held.runs[job.run];
      const bool borrows = job.is_funded() && !run.is_funded() && run.state == run_state::exposed;
      return borrows ? wish::funding : wish::none;
    }
    if (!job.has_claim()) return wish::start;
    return held.claims[job.claim].kind == claim_kind::reservation ? wish::reserved : wish::none;
  }

  [[nodiscard]] bool waits(const job_record& job) const {
    return !job.is_running() && wish_for(job) != wish::none;
  }

  [[gnu::noinline]] void dequeue(const job_record& job) {
    if (queue.wish_of(job.handle) != wish::none) queue.erase(job.handle);
  }

  /// Puts the job in the lane that its state calls for, if any.
  [[gnu::noinline]] void requeue(const job_record& job) {
    const wish wanted = wish_for(job);
    if (wanted == queue.wish_of(job.handle)) return;
    dequeue(job);
    if (wanted == wish::none) return;
    queue.push(job, wanted, accounts);
    if (wanted == wish::reserved) queue.recall_holder(job.account, accounts);
    contest(job.account);
  }

  /// Asks the orderings for the key of a job that is not queued.
  void set_key(const job_record& job) {
    auto keys = policies.template answers<role::ordering, sort_key>(
        [&](const auto& policy) { return policy.key(view(), job); });
    for (sort_key& key : keys) key = ordered(key);
    queue.set_key(job.handle, {keys, job.since, job.sequence});
  }

  // Placement.

  [[nodiscard, gnu::noinline]] bool place(const gpu_pool& pool, const footprint& size,
                                          block& found) const {
    if (size.gpus > pool.count()) return false;
    if constexpr (has<role::placer>) {
      return policies.template any<role::placer>([&](const auto& policy) {
        found.clear();
        return policy.place(view(), pool, size, found);
      });
    } else {
      return place_anywhere(machines, pool, size, found);
    }
  }

  /// No placer finds a block wider than this in `pool`.
  [[nodiscard]] int widest(const gpu_pool& pool) const {
    int most = has<role::placer> ? 0 : pool.count();
    policies.template each<role::placer>([&](const auto& policy) {
      if constexpr (requires { policy.widest(pool); }) {
        most = std::max(most, policy.widest(pool));
      } else {
        most = pool.count();
      }
    });
    return most;
  }

  /// No placer gives a job of this size fewer GPUs than this on any node that it uses.
  [[nodiscard]] int least_part(const footprint& size) const {
    int least = has<role::placer> ? size.gpus : 1;
    policies.template each<role::placer>([&](const auto& policy) {
      if constexpr (requires { policy.least_part(view(), size); }) {
        least = std::min(least, policy.least_part(view(), size));
      } else {
        least = 1;
      }
    });
    return least;
  }

  /// Whether any filter may keep the job off a node.
  [[nodiscard]] bool is_filtered(const job_record& job) const {
    return policies.template any<role::filter>([&](const auto& policy) {
      if constexpr (requires { policy.narrows(view(), job); }) {
        return policy.narrows(view(), job);
      } else {
        return true;
      }
    });
  }
};

}  // namespace allot::detail
