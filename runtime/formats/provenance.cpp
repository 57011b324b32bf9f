#include "formats/provenance.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/crc.hpp>

#include "formats/scenario.hpp"
#include "formats/toml_section.hpp"
#include "text/table.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

std::string checksum_of_budgets(const scenario& given) {
  account_weights weights;
  for (const budget& line : given.setup.options.budgets.lines) {
    weights[line.account] = line.share.is_percent ? -1 : line.share.value;
  }
  return weights_checksum(weights);
}

bool limits_more_than_gpus(const cluster& machines) {
  for (node_id id = 0; id < machines.size(); ++id) {
    if (machines[id].cpus || machines[id].memory_gib) return true;
  }
  return false;
}

}  // namespace

std::string weights_checksum(const account_weights& weights) {
  boost::crc_32_type sum;
  for (const auto& [account, weight] : weights) {
    const std::string line = fmt::format("{}={}\n", account, weight);
    sum.process_bytes(line.data(), line.size());
  }
  return fmt::format("{:08x}", sum.checksum());
}

provenance read_provenance(toml_section section) {
  provenance made;
  if (const std::optional<std::string> start = section.date_text("start")) {
    try {
      made.start = parse_date(*start);
    } catch (const value_error& wrong) {
      throw section.error("start", fmt::format("start: {}", wrong.what()));
    }
  } else if (section.find("start") != nullptr) {
    throw section.error("start", "start must be a date, such as 2026-03-04T08:00:00");
  }
  section.read("gpus", made.gpus);
  section.read("gpus_reasons", made.gpus_reasons);
  section.read("shares_from_use", made.shares_from_use);
  section.read("clusters", made.clusters);
  section.read("partitions", made.partitions);
  section.read("gpu_types", made.gpu_types);
  section.finish();
  return made;
}

std::vector<std::string> assumptions_of(const scenario& given) {
  if (!given.imported) return {};
  const provenance& from = *given.imported;
  std::vector<std::string> all;
  if (from.gpus == given.setup.machines.gpus()) {
    all.push_back(fmt::format("The cluster's size, {}, is inferred. {}",
                              so_many(static_cast<std::size_t>(from.gpus), "GPU"),
                              fmt::join(from.gpus_reasons, " ")));
  }
  if (from.shares_from_use == checksum_of_budgets(given)) {
    all.emplace_back(
        "The shares are inferred: each account's part of the GPU time used. That is what it got, "
        "which may not be what it was owed.");
  }
  const auto add_pooled = [&all](std::string_view what, const std::vector<std::string>& names) {
    if (names.empty()) return;
    all.push_back(fmt::format("The {} {} are pooled: a replay runs any job on any of them, alike.",
                              what, name_list(names)));
  };
  add_pooled("clusters", from.clusters);
  add_pooled("partitions", from.partitions);
  add_pooled("GPU models", from.gpu_types);
  if (!given.load.jobs.empty()) {
    all.push_back(
        fmt::format("A job that can checkpoint is assumed to save in {} and to restart in {}.",
                    to_string(given.load.checkpoint), to_string(given.load.restart)));
    if (!limits_more_than_gpus(given.setup.machines)) {
      all.emplace_back("Nodes are assumed never to run out of CPUs or memory.");
    }
    all.emplace_back(
        "Users are assumed to submit the same jobs at the same times, with no limits per user and "
        "no dependencies. Each job needs as long as it really ran, however it ended.");
  }
  for (const sim::traffic& service : given.load.services) {
    all.push_back(fmt::format("A replica of {} is assumed to load in {}.",
                              in_quotes(service.service), to_string(service.warmup)));
  }
  return all;
}

}  // namespace allot::runtime
