#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <charconv>
#include <cmath>

#include "formats/tres.hpp"
#include "study/import/trace_table.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

/// More than this in one cell are those of a whole job: hardly any machine has them.
constexpr double most_gpus_of_a_worker = 16;

/// Such as `workers`, `worker_num`, `inst_num` and `NNodes`. A `node` is the name of one.
bool names_worker_count(std::string_view name) {
  const std::string key = column_key(name);
  if (is_among(key, "worldsize parallelism gangsize nodect")) return true;
  for (const std::string_view noun :
       words_of("worker node replica instance inst pod task host machine server rank trainer")) {
    if (!boost::contains(key, noun)) continue;
    const std::string rest = boost::erase_first_copy(key, noun);
    if (is_among(
            rest,
            "s n ns num nums snum count scount cnt number numberofs numofs noofs totals allocs "
            "allocateds sallocated reqs requesteds srequested sused")) {
      return true;
    }
  }
  return false;
}

/// The number that a cell begins with, or the GPUs of its GRES; else 0.
double leading_count(const record& fields, std::size_t at) {
  const std::string_view text = at < fields.size() ? trimmed(fields[at]) : "";
  double count = 0;
  std::from_chars(text.begin(), text.end(), count);
  try {
    return text.starts_with("gpu") ? read_tres(text).gpus : count;
  } catch (const value_error&) {
    return 0;
  }
}

/// What the rows say of a column of GPUs beside one of workers.
struct worker_evidence {
  double most_gpus = 0;
  bool has_several_workers = false;
  bool has_fewer_gpus_than_workers = false;
  bool may_be_hundredths = true;
};

worker_evidence evidence_in(const table_text& text, std::size_t gpus_at, double unit,
                            std::size_t workers_at) {
  worker_evidence found;
  for (record_reader reader = text.rows(); text.next_row(reader);) {
    const double gpus = leading_count(reader.fields(), gpus_at) * unit;
    const double workers = leading_count(reader.fields(), workers_at);
    if (gpus == 0 || workers <= 1) continue;
    found.has_several_workers = true;
    found.has_fewer_gpus_than_workers |= gpus < workers;
    found.may_be_hundredths &= std::fmod(gpus, 5) == 0;
    found.most_gpus = std::max(found.most_gpus, gpus);
  }
  return found;
}

bool counts_whole_jobs(const worker_evidence& found) {
  return found.most_gpus > most_gpus_of_a_worker && !found.may_be_hundredths;
}

void review_chosen_product(const table_text& text, trace_table& table) {
  const column_map& map = table.columns;
  const column_map::source& gpus = map[trace_role::gpus];
  const auto is_workers = [&](std::size_t at) { return names_worker_count(text.names[at]); };
  const auto workers = std::ranges::find_if(gpus.factors, is_workers);
  if (workers == gpus.factors.end()) return;
  const worker_evidence found = evidence_in(text, gpus.position, gpus.unit.value_or(1), *workers);
  if (found.most_gpus > most_gpus_of_a_worker) {
    table.notes.push_back(fmt::format(
        "{} goes up to {}, which is many GPUs for one worker; if it counts all of a job's, use {}, "
        "and if hundredths, add :% to it",
        in_quotes(text.names[gpus.position]), found.most_gpus, map.flag(trace_role::gpus)));
  }
  for (const std::size_t role : {trace_role::cpus, trace_role::memory}) {
    if (!map.has(role) || map[role].chosen) continue;
    table.notes.push_back(fmt::format("if {} is for each worker too, add {}",
                                      in_quotes(text.names[map[role].position]),
                                      map.product_flag(role, text.names[*workers])));
  }
}

}  // namespace

std::string multiplier_of_gpus(const table_text& text, const column_map& map) {
  const column_map::source& gpus = map[trace_role::gpus];
  const std::string name =
      map.has(trace_role::gpus) ? text.names[gpus.position] : map.guess(trace_role::gpus);
  if (name.empty() || boost::icontains(name, "total") || names_worker_count(name)) return "";
  const std::size_t gpus_at =
      map.has(trace_role::gpus) ? gpus.position : text.find(column_key(name));
  for (std::size_t at = 0; at < text.names.size(); ++at) {
    if (!names_worker_count(text.names[at])) continue;
    const worker_evidence found = evidence_in(text, gpus_at, gpus.unit.value_or(1), at);
    // A job list of allot's own counts all of a job's GPUs beside its nodes.
    const bool is_own = text.names[at] == "nodes" &&
                        text.count_of("id submit duration gpus") == 4 &&
                        !found.has_fewer_gpus_than_workers;
    if (found.has_several_workers && !counts_whole_jobs(found) && !is_own) return text.names[at];
  }
  return "";
}

void review_products(const table_text& text, trace_table& table) {
  const column_map& map = table.columns;
  if (map[trace_role::gpus].is_product()) return review_chosen_product(text, table);
  const std::string workers = multiplier_of_gpus(text, map);
  if (workers.empty()) return;
  table.notes.push_back(
      fmt::format("{} is read as all of a job's GPUs; if it counts those of each of its {}, add {}",
                  in_quotes(text.names[map[trace_role::gpus].position]), in_quotes(workers),
                  map.product_flag(trace_role::gpus, workers)));
}

}  // namespace allot::runtime
