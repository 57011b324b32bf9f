#pragma once

namespace allot::detail {

/// What the engine may take for granted about one of allot's own policies, so as to ask it less.
/// It goes by the exact type, since a policy that is derived from one may answer otherwise.
///
/// A specialisation has any of these:
/// - `reads_terms_as_span`, for a remedy, displacement or lender. A job's minimum runtime counts
///   only towards how long it needs the GPUs, except against its own account's runs.
/// - `may_displace_own(policy, job, weakest)`, for a displacement that lets a job take no other
///   funded runs than those of worse-ranked accounts. False if none of its own account's can yield.
/// - `prefers_cheapest`, for a victim ordering that starts with unfunded, idle, worse-ranked runs.
/// - `prefers_tightest`, for a placer that takes the job's best model, and then the tightest fit.
///   Its answer follows from the pool and its options alone.
/// - `rank(view, account)`, for an account ordering. It gives a `steady_rank`, which sorts siblings
///   as the policy's own does.
/// - `holds_back_until(policy, view, job)` and `holds_back_from(policy, view)`, for a gate. It
///   refuses the job's lane until that time or the account's next event, whenever the job borrows
///   at least that many GPUs.
/// - `allowance(view, job, refused)`, for a gate that may have given that refusal. It refuses every
///   later job with no claim that is below an account and asks for more GPU time than so much.
/// - `has_new_options(state)`, for a policy with a section. Its options are not those under which
///   the snapshot was taken, so a decision is due.
template <class Policy>
struct shortcuts {};

template <class Policy>
concept reads_terms_as_span = shortcuts<Policy>::reads_terms_as_span;

template <class Policy>
concept prefers_cheapest = shortcuts<Policy>::prefers_cheapest;

template <class Policy>
concept prefers_tightest = shortcuts<Policy>::prefers_tightest;

template <class Policy>
concept displaces_by_rank = requires {
  &shortcuts<Policy>::may_displace_own;
};

template <class Policy, class View>
concept ranks_steadily = requires(const View& view) {
  shortcuts<Policy>::rank(view, {});
};

template <class Policy, class View>
concept holds_back = requires(const Policy& policy, const View& view) {
  shortcuts<Policy>::holds_back_from(policy, view);
};

template <class Policy, class View>
concept gives_allowance = requires(const View& view) {
  shortcuts<Policy>::allowance(view, {}, {});
};

}  // namespace allot::detail
