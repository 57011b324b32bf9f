#include "hosts/slurm/booked_nodes.hpp"

#include "os/console.hpp"
#include "text/text.hpp"

namespace allot::runtime::slurm {

/// A booking admits one account or none, and Slurm any list of users. Once such a reservation has
/// begun and is asked for, it is left to the node filter.
bool booked_nodes::shuts_out_its_users(const reservation_line& reserved, const booking& made) {
  return site_.now >= reserved.start &&
         std::ranges::any_of(site_.seen.jobs, [&](const job_line& job) {
           if (job.stage == stage::ended || !(reserved.is_named_by(job) || reserved.draws(job)) ||
               !site_.is_ours(job))
             return false;
           const std::string& account = site_.requests.account_for(job.account, job.user);
           return made.account.empty() || !(account + "/").starts_with(made.account + "/");
         });
}

std::optional<booking> booked_nodes::booking_for(const reservation_line& reserved) {
  if (!reserved.is_firm || reserved.end <= site_.now) return std::nullopt;
  booking made{.at = reserved.start, .length = reserved.end - reserved.start, .external = true};
  std::int64_t cpus = 0;
  for (const std::string& name : reserved.nodes) {
    if (const std::optional<node_id> node = site_.nodes.find(name)) {
      made.nodes.push_back(*node);
      cpus += site_.nodes[*node].total.cpus / site_.nodes[*node].threads;
    }
  }
  if (made.nodes.empty() || reserved.cpus < cpus) return std::nullopt;
  if (!reserved.account.empty()) made.account = site_.requests.budget_for(reserved.account);
  if (shuts_out_its_users(reserved, made)) return std::nullopt;
  return made;
}

void booked_nodes::follow() {
  std::map<std::string, booking> wanted;
  for (const reservation_line& reserved : site_.seen.reservations) {
    if (std::optional<booking> made = booking_for(reserved))
      wanted[reserved.name] = *std::move(made);
  }
  std::erase_if(booked_, [&](const auto& entry) {
    const auto& [name, old] = entry;
    if (const auto still = wanted.find(name); still != wanted.end()) {
      still->second.id = old.id;
      if (still->second == old) return false;
    }
    // This fails only for one that has ended.
    static_cast<void>(site_.scheduler->cancel_booking(site_.now, old.id));
    return true;
  });
  for (auto& [name, made] : wanted) {
    if (booked_.contains(name)) continue;
    made.id = ++last_id_;
    booked_[name] = made;
    if (const status answer = site_.scheduler->book(site_.now, made); !answer)
      tell(printable("the reservation " + name +
                     " is kept free, but not booked: " + answer.message));
  }
}

}  // namespace allot::runtime::slurm
