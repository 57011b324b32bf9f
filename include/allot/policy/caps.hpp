#pragma once

#include <allot/policy/ledger.hpp>
#include <allot/policy/shares.hpp>
#include <limits>

namespace allot {

/// Enforces each budget's `cap_gpu_hours`. A funded run is granted only if used + promised + its
/// minimum runtime fits under every cap above it. At a cap, runs get notice as their protection
/// ends.
struct caps {
  using roles = allot::roles<role::setup, role::admission, role::gate, role::filter, role::upkeep,
                             role::observer<event::account_added>>;
  using needs = allot::needs<shares, ledger>;
  static constexpr bool reads_only_shapes = true;

  struct state {
    detail::buffer<account_id> capped{};
    /// The lowest charge for one GPU of each model.
    detail::table<model_id, std::int64_t> cheapest{};
    bool costs_differ = false;
  };
  static constexpr snapshot_section section = not_saved;

  [[gnu::cold]] static void set_up(auto& cycle) {
    state& own = state_of<caps>(cycle) = {};
    for (std::size_t at = 1; at < cycle.accounts().size(); ++at) {
      observe(event::account_added{static_cast<account_id>(at)}, own, cycle);
    }
    for (node_id node = 0; node < cycle.cluster().size(); ++node) {
      const cluster::layout& layout = cycle.cluster().layout_of(node);
      own.costs_differ |= layout.rate != cycle.cluster().layout_of(0).rate;
      for (const model_id model : {model_id::none, layout.model}) {
        std::int64_t& least = own.cheapest.ensure(model);
        least = least == 0 ? layout.rate : std::min(least, layout.rate);
      }
    }
  }

  static void observe(const event::account_added& what, state& own, const auto& view) {
    if (state_of<shares>(view).cap(what.account)) own.capped.push_back(what.account);
  }

  static status admit(const auto& view, const application& job) {
    const share_table& table = state_of<shares>(view);
    const double needed = least_gpu_hours(state_of<caps>(view), job.size, job.min_runtime);
    for (std::string_view path = job.account; !table.open() && !path.empty();
         path = account_tree::parent_path(path)) {
      std::optional<double> cap;
      if (const auto account = view.accounts().find(path)) {
        cap = table.cap(*account);
      } else if (const auto parent = view.accounts().find(account_tree::parent_path(path));
                 parent && table.per_user(*parent)) {
        cap = table.per_user(*parent)->cap_gpu_hours;
      }
      if (cap && needed > *cap + rounding) {
        return {error_code::refused,
                detail::join({"its minimum runtime needs ", detail::number(needed),
                              " GPU-hours, and the cap of ", detail::quote(path), " is ",
                              detail::number(*cap), "; lower min_runtime"})};
      }
    }
    return {};
  }

  /// A job with a claim has been promised its time already.
  [[nodiscard]] static std::optional<refusal> refuse(const auto& view, const job_record& job) {
    const state& own = state_of<caps>(view);
    if (own.capped.empty() || !job.is_funded() || job.has_claim()) return std::nullopt;
    return over_cap(view, job, least_gpu_hours(own, job.size, job.min_runtime));
  }

  /// Where nodes differ in cost, the dearer ones may break a cap that the cheapest would not.
  [[nodiscard]] static bool narrows(const auto& view, const job_record& job) {
    const state& own = state_of<caps>(view);
    return own.costs_differ && !own.capped.empty() && job.is_funded() && !job.is_service();
  }

  [[nodiscard]] static bool allows(const auto& view, const job_record& job, node_id node) {
    if (!narrows(view, job) || (job.has_claim() && view[job.claim].gpus.on(node) != 0)) return true;
    const double needed = gpu_hours(view.cluster().layout_of(node).rate, job.size, job.min_runtime);
    const gpu_time promised = job.has_claim() ? ledger::promise(view, view[job.claim]) : 0;
    return !over_cap(view, job, needed - to_gpu_hours(promised));
  }

  static void upkeep(auto& cycle) {
    for (const account_id account : state_of<caps>(cycle).capped) {
      const std::int64_t rate = state_of<ledger>(cycle).books.unprotected_rate(account);
      if (rate == 0) continue;
      const gpu_time left = amount(state_of<shares>(cycle).cap(account).value_or(0)) -
                            ledger::standing(cycle, account);
      if (left >= rate) {
        cycle.wake_at(cycle.now() + duration{left / rate});
        continue;
      }
      cycle.preempt_each(cause::cap, [&](const run_record& run) {
        return run.is_funded() && cycle.accounts().within(run.account, account);
      });
    }
  }

 private:
  /// Far less than a millisecond of one GPU.
  static constexpr double rounding = 1e-9;

  [[nodiscard]] static gpu_time amount(double hours) {
    return std::llround(std::min(hours, 1e9) * static_cast<double>(gpu_hour));
  }

  [[nodiscard]] static double gpu_hours(std::int64_t rate, const footprint& size, duration length) {
    return static_cast<double>(rate * size.gpus) / cost_scale * to_hours(length);
  }

  [[nodiscard]] static double least_gpu_hours(const state& own, const footprint& size,
                                              duration length) {
    std::int64_t least = own.cheapest[size.models[0]];
    for (const model_id model : size.models) {
      if (model != model_id::none) least = std::min(least, own.cheapest[model]);
    }
    return gpu_hours(least, size, length);
  }

  /// The cap that will let the job go on last, if any is in the way.
  [[nodiscard]] static std::optional<refusal> over_cap(const auto& view, const job_record& job,
                                                       double needed) {
    std::optional<refusal> worst;
    view.accounts().climb(job.account, [&](account_id account) {
      const std::optional<double>& cap = state_of<shares>(view).cap(account);
      if (!cap) return;
      const double total = to_gpu_hours(ledger::standing(view, account)) + needed;
      if (total <= *cap + rounding) return;
      const instant retry_at =
          state_of<ledger>(view).books.forgets_at(account, view.now(), amount(total - *cap));
      if (worst && worst->retry_at >= retry_at) return;
      worst = refusal{.rule = "the cap on GPU-hours",
                      .needed = total,
                      .limit = *cap,
                      .retry_at = retry_at,
                      .covers = scope::shape,
                      .why = cause::cap,
                      .account = account};
    });
    return worst;
  }
};

}  // namespace allot
