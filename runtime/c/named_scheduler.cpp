#include "c/named_scheduler.hpp"

#include <fmt/core.h>

#include "c/arguments.hpp"
#include "text/input_error.hpp"
#include "text/text.hpp"

namespace allot::runtime::c {
namespace {

/// Snapshots hold these numbers, so this can never change.
job_id hash_of(std::string_view name) { return detail::fnv_1a(name) % first_service_id; }

const auto& services_in(const facts& view) { return detail::state_behind(view).jobs.services(); }

void check_is_no_job(const any_scheduler& scheduler, std::string_view service) {
  if (scheduler.view().find(hash_of(service)) != nullptr)
    throw input_error{"the service " + in_quotes(service) + " has the name of a job"};
}

std::uint32_t code_of(action what) {
  switch (what) {
    case action::start: return ALLOT_START;
    case action::fund: return ALLOT_FUND;
    case action::preempt: return ALLOT_PREEMPT;
  }
  return 0;
}

}  // namespace

named_scheduler::configured::configured(const scenario& given)
    : policy{given.setup.policy}, nodes{given.setup.machines.size()}, notes{given.notes} {
  // A scheduler takes a scenario's cluster and options. What happens there is its host's to say.
  if (!given.load.bookings.empty())
    notes.emplace_back("[[bookings]] are only for replays; make each one by calling book");
  if (!given.load.events.empty())
    notes.emplace_back("[[events]] are only for replays; call drain, fail and restore");
}

named_scheduler::named_scheduler(const scenario& given)
    : inner_{open_scheduler(given.setup.policy, given.setup)}, as_configured_{given} {}

named_scheduler::named_scheduler(const named_scheduler& other)
    : inner_{other.inner_->copy()}, as_configured_{other.as_configured_} {}

void named_scheduler::reconfigure(instant now, const scenario& given) {
  if (given.setup.policy != as_configured_.policy) {
    throw input_error{fmt::format(
        "the policy cannot change from {} to {}; migrate a snapshot to a new scheduler instead",
        in_quotes(as_configured_.policy), in_quotes(given.setup.policy))};
  }
  for (const service& next : given.setup.options.realtime.services)
    check_is_no_job(*inner_, next.name);
  inner_->reconfigure(now, given.setup);
  as_configured_ = configured{given};
}

void named_scheduler::load(std::string_view snapshot, migration* changed) {
  std::unique_ptr<any_scheduler> loaded = inner_->copy();
  require(loaded->load(snapshot, changed));
  for (const std::string& service : services_in(loaded->view()).names())
    check_is_no_job(*loaded, service);
  inner_ = std::move(loaded);
}

std::vector<std::string> named_scheduler::warnings() const {
  std::vector<std::string> all = inner_->warnings();
  all.insert(all.end(), as_configured_.notes.begin(), as_configured_.notes.end());
  if (const node_id known = inner_->view().cluster().size(); known < as_configured_.nodes) {
    all.push_back(
        fmt::format("the config has {} nodes and the scheduler {}; only add_node adds one",
                    as_configured_.nodes, known));
  }
  return all;
}

job_id named_scheduler::number_of(std::string_view name) const {
  const facts view = inner_->view();
  const job_id id = hash_of(name);
  if (const job_record* job = view.find(id)) {
    if (const std::string_view known = inner_->data(*job).text("id"); known != name) {
      reject(fmt::format("the id {} has the same hash as {}; choose another", in_quotes(name),
                         in_quotes(known)));
    }
    return id;
  }
  const auto service = services_in(view).find(name);
  return service ? first_service_id + index_of(*service) : id;
}

std::string_view named_scheduler::name_of(job_id id) const {
  const facts view = inner_->view();
  const job_record* job = view.find(id);
  if (job == nullptr) return {};
  if (job->is_service()) return services_in(view).names()[service_number(id)];
  return inner_->data(*job).text("id");
}

const job<fields>& named_scheduler::request_for(const allot_job* given) {
  read_job(given, request_);
  const std::string_view name = request_.data.text("id");
  request_.id = number_of(name);
  if (request_.id >= first_service_id)
    reject("the id " + in_quotes(name) + " is a service's name; choose another");
  return request_;
}

void named_scheduler::reject_with_names(const status& answer,
                                        std::span<const std::string_view> subjects) const {
  const auto mention = [&](job_id id) {
    const auto subject = std::ranges::find(subjects, id, hash_of);
    const std::string_view name = subject != subjects.end() ? *subject : name_of(id);
    // Such as the start of an account's name.
    if (subject == subjects.end() && name.empty()) return fmt::format("job {}", id);
    return (id < first_service_id ? "job " : "service ") + in_quotes(name);
  };
  reject(with_names(answer.message, "job", mention), answer.code);
}

const allot_decision* named_scheduler::decide(instant now) {
  const std::span<const decision> made = inner_->decide(now);
  if (decisions_.size() < made.size()) decisions_.resize(made.size());
  const allot_decision* next = nullptr;
  for (std::size_t at = made.size(); at-- > 0;) {
    keep(made[at], decisions_[at]);
    decisions_[at].shown.next = std::exchange(next, &decisions_[at].shown);
  }
  return next;
}

void named_scheduler::keep(const decision& made, kept_decision& kept) const {
  kept.job = name_of(made.run.job);
  if (made.for_job) kept.for_job = name_of(*made.for_job);
  kept.for_booking = made.for_booking.value_or(0);
  kept.slices.clear();
  for (const slice& part : made.gpus) kept.slices.push_back({part.node, part.gpus});
  kept.shown = {.size = sizeof(allot_decision),
                .next = nullptr,
                .sequence = made.sequence,
                .job = kept.job.c_str(),
                .attempt = made.run.attempt,
                .action = code_of(made.what),
                .slices = kept.slices.data(),
                .slice_count = kept.slices.size(),
                .until = std::min(made.until, never).count(),
                .funded = made.funded ? 1 : 0,
                .replica = made.is_replica() ? 1 : 0,
                // Causes' names are literals, and so end in NUL.
                .cause = made.what == action::preempt ? to_string(made.why).data() : nullptr,
                .for_job = made.for_job ? kept.for_job.c_str() : nullptr,
                .for_booking = made.for_booking ? &kept.for_booking : nullptr};
}

}  // namespace allot::runtime::c
