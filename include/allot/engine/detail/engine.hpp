#pragma once

#include <allot/engine/detail/compose/composition.hpp>
#include <allot/engine/detail/search/place_anywhere.hpp>
#include <allot/engine/detail/state/engine_state.hpp>
#include <allot/engine/view.hpp>

namespace allot::detail {

/// The state, with the policies. Its methods ask the policies of a role and combine their answers.
template <class Data, class... Policies>
class engine : public engine_state, public composition<Policies...> {
  using policies = composition<Policies...>;

  template <class Role>
  static constexpr std::size_t count = policies::template count<Role>;

  template <class Role>
  static constexpr bool only_spans = policies::template only_spans<Role>;

 public:
  using data_type = Data;

  explicit engine(allot::cluster machines, const Policies&... given)
      : engine_state{std::move(machines),
                     {count<role::account_ordering>, count<role::ordering>,
                      count<role::victim_ordering>, count<role::displacement>,
                      !(only_spans<role::remedy> && only_spans<role::displacement> &&
                        only_spans<role::lender>)}},
        policies{given...} {}

  [[nodiscard]] allot::view<engine> view() const { return allot::view<engine>{*this}; }

  /// The host's own fields of each job, and of the one on the workspace's form.
  [[nodiscard]] const Data& data(const job_record& job) const { return data_[job.handle]; }
  [[nodiscard]] Data& data(const job_record& job) { return data_.ensure(job.handle); }
  [[nodiscard]] const Data& applicant() const { return *applicant_; }
  void set_applicant(const Data& fields) { applicant_ = &fields; }

  template <class Event>
  void notify(const Event& what) {
    if constexpr (requires { what.job; }) {
      queue.unsettle(what.job.account);
    } else if constexpr (requires { what.booking; }) {
      queue.unsettle(what.booking.account.value_or(account_id::root));
    } else if constexpr (requires { what.account; }) {
      queue.unsettle(what.account);
    }
    this->template each<observes<Event>>([&]<class Policy>(const Policy& policy) {
      errors.guard([&] { policy.observe(what, this->template get<Policy>().state, view()); });
    });
  }

  // Terms.

  /// The first refusal by a rule of admission, if any.
  [[nodiscard]] status admits(const application& form) const {
    status answer;
    this->template any<role::admission>([&](const auto& policy) {
      status next = policy.admit(view(), form);
      if (!next.ok()) answer = std::move(next);
      return !answer.ok();
    });
    return answer;
  }

  /// The longest protection and grace that any policy offers.
  [[nodiscard]] protection protection_for(const job_record& job) {
    if constexpr (count<role::protection> == 0) return {job.min_runtime, {}};
    protection most{};
    this->template each<role::protection>([&](const auto& policy) {
      protection offered{job.min_runtime, {}};
      errors.guard([&] { offered = policy.protection_for(view(), job); });
      most.minimum = std::clamp(offered.minimum, most.minimum, forever);
      most.grace = std::clamp(offered.grace, most.grace, max_time);
    });
    return most;
  }

  // Order.

  /// The account at `path`, which is made and announced on first use.
  account_id open_account(std::string_view path) {
    const account_id account = accounts.add(path);
    if (queue.accounts().size() == accounts.size()) return account;
    while (const auto added = register_next_account()) notify(event::account_added{*added});
    // Others' shares have shrunk. Among many that is by little, and can wait for the tick.
    accounts.size() <= few_accounts ? rank_all() : rank_path(account);
    return account;
  }

  void rank_path(account_id account) {
    for (; ranks_accounts && account != account_id::root; account = accounts.parent(account))
      rank(account);
  }

  void rank_all() {
    for (std::size_t at = 0; at < accounts.size(); ++at)
      queue.unsettle(static_cast<account_id>(at));
    rank_stale();
  }

  /// Ranks the accounts that time or an event may have moved.
  void rank_stale() {
    for (std::size_t at = 1; ranks_accounts && at < accounts.size(); ++at) {
      const auto account = static_cast<account_id>(at);
      if (queue.accounts().is_stale(account, now())) rank(account);
    }
    for (const account_id account : held.exposed().holders()) retry_preemption(account);
  }

  /// Asks the orderings for the key of a job that is not queued.
  void set_key(const job_record& job) {
    std::array<sort_key, count<role::ordering>> keys{};
    errors.guard([&] {
      keys = this->template answers<role::ordering, sort_key>(
          [&](const auto& policy) { return policy.key(view(), job); });
    });
    queue.set_key(job, keys);
  }

  /// Gives a job the place in the queue that its record now calls for.
  void reorder(const job_record& job) {
    queue.remove(job.handle);
    set_key(job);
    requeue(job);
  }

  [[nodiscard]] auto victim_keys(const job_record& job, const run_record& run) const {
    return this->template answers<role::victim_ordering, sort_key>(
        [&](const auto& policy) { return policy.victim_key(view(), job, run); });
  }

  // What a pass over the queue need not ask again. See `shortcuts`.

  /// False if the job is sure to displace no funded run of its own account.
  [[nodiscard]] bool may_displace_own(const job_record& job) {
    if (held.exposed().of(job.account).empty()) return false;
    const weakest_terms& weakest = held.exposed().weakest(
        job.account, [this](run_handle run) -> const job_record& { return jobs[held[run].job]; });
    return this->template any<role::displacement>([&]<class Policy>(const Policy& policy) {
      if constexpr (displaces_by_rank<Policy>) {
        return shortcuts<Policy>::may_displace_own(policy, job, weakest);
      } else {
        return true;
      }
    });
  }

  [[nodiscard]] instant holds_back_until(const job_record& job) const {
    return ask_holding_gate(instant{}, [&]<class Policy>(const Policy& policy) {
      return shortcuts<Policy>::holds_back_until(policy, view(), job);
    });
  }

  [[nodiscard]] int holds_back_from() const {
    return ask_holding_gate(max_cluster_gpus, [&]<class Policy>(const Policy& policy) {
      return shortcuts<Policy>::holds_back_from(policy, view());
    });
  }

  [[nodiscard]] std::optional<allowance> allowance_after(const job_record& job,
                                                         const refusal& refused) const {
    std::optional<allowance> left;
    this->template any<role::gate>([&]<class Policy>(const Policy& /*policy*/) {
      if constexpr (gives_allowance<Policy, allot::view<engine>>)
        left = shortcuts<Policy>::allowance(view(), job, refused);
      return left.has_value();
    });
    return left;
  }

  // Placement.

  /// For a job that would start at once, `starter`, the placer may refine its choice.
  [[nodiscard]] bool place(const gpu_pool& pool, const footprint& size, block& found,
                           const job_record* starter = nullptr) const {
    if (size.gpus > pool.count()) return false;
    if constexpr (count<role::placer> == 0) return place_anywhere(cluster(), pool, size, found);
    return this->template any<role::placer>([&]<class Policy>(const Policy& policy) {
      found.clear();
      if (!policy.place(view(), pool, size, found)) return false;
      if constexpr (plays<Policy, role::refiner>) {
        if (starter != nullptr) policy.refine(view(), *starter, pool, found);
      }
      return true;
    });
  }

  /// No placer finds a block wider than this in `pool`.
  [[nodiscard]] int widest(const gpu_pool& pool) const {
    int most = count<role::placer> > 0 ? 0 : pool.count();
    this->template each<role::placer>([&]<class Policy>(const Policy& policy) {
      if constexpr (bounds_width<Policy>) {
        most = std::max(most, policy.widest(pool));
      } else {
        most = pool.count();
      }
    });
    return most;
  }

  /// No placer gives a job of this size fewer GPUs than this on any node that it uses.
  [[nodiscard]] int least_part(const footprint& size) const {
    int least = count<role::placer> > 0 ? size.gpus : 1;
    this->template each<role::placer>([&]<class Policy>(const Policy& policy) {
      if constexpr (bounds_parts<Policy, allot::view<engine>>) {
        least = std::min(least, policy.least_part(view(), size));
      } else {
        least = 1;
      }
    });
    return least;
  }

  /// Whether any filter may keep the job off a node.
  [[nodiscard]] bool is_filtered(const job_record& job) const {
    return this->template any<role::filter>([&]<class Policy>(const Policy& policy) {
      if constexpr (bounds_jobs<Policy, allot::view<engine>>) {
        return policy.narrows(view(), job);
      } else {
        return true;
      }
    });
  }

 private:
  static constexpr bool ranks_accounts = count<role::account_ordering> > 0;

  static constexpr std::size_t few_accounts = 256;

  void rank(account_id account) {
    errors.guard([&] {
      instant until = never;
      const auto fields = this->template answers<role::account_ordering, double>(
          [&]<class Policy>(const Policy& policy) {
            steady_rank given;
            if constexpr (ranks_steadily<Policy, allot::view<engine>>) {
              given = shortcuts<Policy>::rank(view(), account);
            } else {
              given.value = policy.rank(view(), account);
            }
            until = std::min(until, given.until);
            return given.value;
          });
      queue.accounts().set_rank(account, fields, until);
    });
  }

  /// The answer of the first gate that says whom it holds back, if there is one.
  [[nodiscard]] auto ask_holding_gate(auto answer, auto ask) const {
    this->template any<role::gate>([&]<class Policy>(const Policy& policy) {
      if constexpr (holds_back<Policy, allot::view<engine>>) answer = ask(policy);
      return holds_back<Policy, allot::view<engine>>;
    });
    return answer;
  }

  table<job_handle, Data> data_;
  const Data* applicant_ = nullptr;
};

}  // namespace allot::detail
