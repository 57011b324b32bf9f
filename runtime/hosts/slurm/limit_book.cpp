#include "hosts/slurm/limit_book.hpp"

#include <fmt/core.h>

#include "hosts/slurm/notation.hpp"
#include "text/text.hpp"

namespace allot::runtime::slurm {
namespace {

std::int64_t minutes_of(const job_line& line) {
  return line.limit.value_or(duration{}) / std::chrono::minutes{1};
}

/// Whether a QOS that sets `first` takes the place of a later QOS or association that sets `then`.
bool overrides(const limit_line& first, const limit_line& then) {
  if (then.name == "MaxJobs") return is_among(first.name, "MaxJobsPU MaxJobsPA");
  return first.name == then.name && first.tres == then.tres;
}

/// An item reads `solver`, `solver:2` or `solver*2`.
std::pair<std::string, std::int64_t> license_in(std::string_view item) {
  const std::size_t mark = item.find_first_of(":*=");
  return {std::string{item.substr(0, mark)},
          mark == std::string_view::npos ? 1 : leading_number(item.substr(mark + 1))};
}

/// A job's licenses: all of those with `,` between them, or one of those with `|`.
std::vector<std::string_view> license_items(const job_line& line) {
  return split(line.licenses, line.licenses.find('|') == std::string::npos ? "," : "|");
}

}  // namespace

/// Of one kind of resource, or of jobs. For a job that waits, the least that it will have.
std::int64_t limit_book::amount(const job_line& line, std::string_view tres) const {
  if (tres.empty()) return 1;
  const std::int64_t listed = amount_of(tres, value_of(line.resources, tres, ","));
  if (tres == "node") return std::max<std::int64_t>(listed, line.min_nodes);
  const bool is_its_gpu = tres == "gres/gpu" || tres == "gres/gpu:" + line.model;
  std::optional<std::int64_t> whole;
  if (line.exclusive && line.stage == stage::pending && (is_its_gpu || tres == "cpu")) {
    for (const node_line& node : seen_.nodes) {
      const std::int64_t all = is_its_gpu ? node.gpus : node.total.cpus;
      if (node.is_of(line.model)) whole = std::min(whole.value_or(all), all);
    }
  }
  return std::max<std::int64_t>(
      {listed, is_its_gpu ? line.gpus : 0, whole.value_or(0) * line.min_nodes});
}

/// Whether the job's account, or one above it, is in the list.
bool limit_book::is_under_any(const job_line& line, const std::string& accounts) const {
  const auto& all = seen_.rules.associations;
  auto next = all.find(line.association);
  for (std::size_t depth = 0; next != all.end() && depth < all.size(); ++depth) {
    if (is_listed(accounts, next->second.account)) return true;
    next = all.find(next->second.parent);
  }
  return is_listed(accounts, line.account);
}

void limit_book::forget() {
  rule_sets_.clear();
  tallies_.clear();
}

void limit_book::refresh() {
  forget();
  for (const job_line& line : seen_.jobs) {
    if (line.stage != stage::running && line.stage != stage::completing) continue;
    for (const rule& next : rules_for(line).rules) {
      if (next.shared == nullptr) continue;
      next.shared->used += amount(line, next.limit->tres);
      if (next.limit->tres != "node") continue;
      next.shared->nodes.insert(line.nodes.begin(), line.nodes.end());
      next.shared->used = std::ssize(next.shared->nodes);
    }
  }
}

qos_traits limit_book::traits_of(const std::string& qos) const {
  const auto found = seen_.rules.traits.find(qos);
  return found == seen_.rules.traits.end() ? qos_traits{} : found->second;
}

/// An account's limits for each job are handed down, so one that `is_above` adds only its `Grp`s.
void limit_book::add_rules(const limit_owner& owner, const job_line& line, bool is_above,
                           rule_set& made) const {
  made.is_complete &= owner.is_complete;
  for (const limit_line& limit : owner.limits) {
    const std::string& name = limit.name;
    if (is_above && !name.starts_with("Grp")) continue;
    rule next{.owner = &owner, .limit = &limit, .most = limit.most};
    if (is_among(name, "GrpJobs GrpTRES MaxJobs MaxJobsPU MaxJobsPA MaxTRESPU MaxTRESPA")) {
      const std::string member = name.ends_with("PU")   ? line.user
                                 : name.ends_with("PA") ? line.account
                                                        : "";
      next.shared = &tallies_[{&limit, member}];
    }
    made.rules.push_back(next);
  }
}

const limit_book::rule_set& limit_book::rules_for(const job_line& line) const {
  const auto key = std::tie(line.association, line.qos, line.partition, line.user, line.account);
  if (const auto known = rule_sets_.find(key); known != rule_sets_.end()) return known->second;
  rule_set& made = rule_sets_[key];
  if (!seen_.settings.enforces_limits()) return made;

  const site_rules& site = seen_.rules;
  std::vector<std::string> order{line.qos};
  if (const auto found = site.partitions.find(line.partition);
      found != site.partitions.end() && !found->second.qos.empty() && found->second.qos != line.qos)
    order.insert(traits_of(line.qos).has("OverPartQOS") ? order.end() : order.begin(),
                 found->second.qos);
  double factor = 1;
  for (const std::string& name : order) {
    const auto qos = site.qos.find(name);
    made.is_complete &= qos != site.qos.end();
    if (qos == site.qos.end()) continue;
    const std::size_t first = made.rules.size();
    add_rules(qos->second, line, false, made);
    // Its figures are percentages.
    for (rule& next : std::span{made.rules}.subspan(first))
      next.is_sure = !traits_of(name).has("Relative");
    if (factor == 1) factor = traits_of(name).limit_factor;
  }

  const std::size_t from_qos = made.rules.size();
  auto next = site.associations.find(line.association);
  made.is_complete &= next != site.associations.end();
  for (std::size_t depth = 0; next != site.associations.end() && depth < site.associations.size();
       next = site.associations.find(next->second.parent)) {
    add_rules(next->second, line, depth++ > 0, made);
  }
  for (std::size_t at = 0; at < made.rules.size(); ++at) {
    rule& then = made.rules[at];
    then.binds = std::ranges::none_of(
        std::span{made.rules}.first(std::min(at, from_qos)),
        [&](const rule& first) { return overrides(*first.limit, *then.limit); });
    if (at >= from_qos && is_among(then.limit->name, "GrpTRES MaxTRESPJ"))
      then.most = static_cast<std::int64_t>(static_cast<double>(then.most) * factor);
  }
  return made;
}

void limit_book::weigh(const rule& next, const job_line& line, limit_verdict& verdict) const {
  const limit_line& limit = *next.limit;
  const std::string& name = limit.name;
  const std::int64_t own = amount(line, limit.tres);
  // Slurm weighs time by factors, and lets administrators waive it.
  const std::int64_t own_minutes = own * minutes_of(line);
  std::int64_t used = limit.used;
  bool breaks = false;
  bool may_break = false;
  if (next.shared != nullptr) {
    used = next.shared->used;
    may_break = own > 0 && used + own > next.most;
    breaks = limit.tres == "node" ? own > next.most : may_break;
  } else if (name == "MaxTRESPJ") {
    breaks = own > next.most;
  } else if (name == "MaxTRESPN") {
    may_break = own / line.min_nodes > next.most;
  } else if (name == "MinTRESPJ") {
    may_break = own < next.most;
  } else if (is_among(name, "GrpTRESMins GrpWall")) {
    breaks = own > 0 && used >= next.most;
    may_break =
        seen_.settings.has("AccountingStorageEnforce", "safe") && used + own_minutes > next.most;
  } else if (name == "GrpTRESRunMins") {
    may_break = used + own_minutes > next.most;
  } else if (is_among(name, "MaxWallPJ MaxTRESMinsPJ MaxTRESRunMinsPU MaxTRESRunMinsPA")) {
    used = 0;
    may_break = own_minutes > next.most;
  }
  std::string& said = breaks && next.is_sure ? verdict.objection : verdict.doubt;
  if (!(breaks || may_break) || !said.empty()) return;
  said = fmt::format("{} has {}={}{}{}{}", next.owner->title, name, limit.tres,
                     limit.tres.empty() ? "" : "=", next.most,
                     used > 0 ? fmt::format(", with {} used", used) : "");
}

/// A QOS can waive some of these, and accounts inherit access in some releases.
std::string limit_book::doubt_of_partition(const job_line& line) const {
  const auto found = seen_.rules.partitions.find(line.partition);
  if (found == seen_.rules.partitions.end()) return "";
  const partition_line& rules = found->second;
  const qos_traits qos = traits_of(line.qos);
  if (rules.max_time && (line.is_resumable() ? line.time_min : line.limit) > rules.max_time &&
      !qos.has("PartitionTimeLimit"))
    return "the partition has a MaxTime of " + to_string(*rules.max_time);
  if (rules.max_nodes && line.min_nodes > rules.max_nodes && !qos.has("PartitionMaxNodes"))
    return fmt::format("the partition has MaxNodes={}", *rules.max_nodes);
  if (line.min_nodes < rules.min_nodes && !qos.has("PartitionMinNodes"))
    return fmt::format("the partition has MinNodes={}", rules.min_nodes);
  if (!line.qos.empty() && (is_listed(rules.denied_qos, line.qos) ||
                            !(rules.allowed_qos.empty() || is_listed(rules.allowed_qos, line.qos))))
    return "the partition does not allow the QOS " + line.qos;
  const bool is_allowed = rules.allowed_accounts.empty()
                              ? !is_under_any(line, rules.denied_accounts)
                              : is_under_any(line, rules.allowed_accounts);
  return is_allowed ? "" : "the partition does not allow the account " + line.account;
}

std::string limit_book::lacking_license(const job_line& line,
                                        const std::vector<const job_line*>& coming) const {
  std::string lacking;
  bool has_one = false;
  for (const std::string_view item : license_items(line)) {
    const auto [name, wanted] = license_in(item);
    const auto known = seen_.rules.licenses.find(name);
    if (known == seen_.rules.licenses.end()) continue;
    std::int64_t left =
        known->second.free - (line.reservation.empty() ? known->second.reserved : 0);
    for (const job_line* other : coming) {
      for (const std::string_view theirs : license_items(*other)) {
        if (const auto taken = license_in(theirs); taken.first == name) left -= taken.second;
      }
    }
    has_one |= wanted <= left;
    if (wanted > left) {
      lacking = fmt::format("it needs {} of the license {}, and {} of {} are free", wanted, name,
                            std::max<std::int64_t>(left, 0), known->second.total);
    }
  }
  return has_one && line.licenses.find('|') != std::string::npos ? "" : lacking;
}

limit_verdict limit_book::judge(const job_line& line) const {
  limit_verdict verdict{lacking_license(line, {}), doubt_of_partition(line)};
  const rule_set& all = rules_for(line);
  for (const rule& next : all.rules) {
    if (next.binds) weigh(next, line, verdict);
  }
  if (verdict.doubt.empty() && !all.is_complete) verdict.doubt = "its limits are not known yet";
  return verdict;
}

std::vector<const job_line*> limit_book::coming_beside(const facts& view, job_id job) const {
  std::vector<const job_line*> coming;
  const auto add = [&](job_id id) {
    const auto found = jobs_.find(id);
    if (id != job && found != jobs_.end() && found->second.is_at(stage::pending))
      coming.push_back(found->second.line);
  };
  view.each_run([&](const run_record& run) { add(run.id.job); });
  for (const claim_handle claim : view.claims(claim_kind::reservation))
    add(view[view[claim].job].id);
  return coming;
}

std::optional<refusal> limit_book::refuse(const facts& view, const job_record& job) const {
  const auto found = jobs_.find(job.id);
  if (found == jobs_.end() || !found->second.is_at(stage::pending)) return std::nullopt;
  const job_line& line = *found->second.line;
  const auto is_counted = [](const rule& next) {
    return next.shared != nullptr && next.binds && next.is_sure && next.limit->tres != "node";
  };
  const std::vector<rule>& rules = rules_for(line).rules;
  if (line.licenses.empty() && std::ranges::none_of(rules, is_counted)) return std::nullopt;

  const std::vector<const job_line*> coming = coming_beside(view, job.id);
  if (!lacking_license(line, coming).empty()) return refusal{.rule = "Slurm's licenses"};
  for (const rule& next : rules) {
    const std::int64_t own = amount(line, next.limit->tres);
    if (!is_counted(next) || own == 0) continue;
    std::int64_t total = next.shared->used + own;
    for (const job_line* other : coming) {
      if (std::ranges::count(rules_for(*other).rules, next.shared, &rule::shared) > 0)
        total += amount(*other, next.limit->tres);
    }
    if (total > next.most) {
      return refusal{.rule = "a limit of its QOS or association",
                     .needed = static_cast<double>(total),
                     .limit = static_cast<double>(next.most)};
    }
  }
  return std::nullopt;
}

}  // namespace allot::runtime::slurm
