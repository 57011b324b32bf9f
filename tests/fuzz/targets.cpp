#include "fuzz/targets.hpp"

#include <allot/parts/share_table.hpp>
#include <array>
#include <cmath>

#include "formats/text_file.hpp"
#include "formats/time_reader.hpp"
#include "formats/tres.hpp"
#include "formats/workload_csv.hpp"
#include "study/import/imported.hpp"
#include "study/import/service_demand.hpp"
#include "study/import/trace.hpp"
#include "support/scratch.hpp"

namespace allot::test {
namespace {

using namespace allot::runtime;

void promise(bool kept, const char* what) {
  if (!kept) throw std::logic_error{what};
}

/// False if `act` refuses its input in the proper way.
template <class Act>
bool accepts(Act act) {
  try {
    act();
    return true;
  } catch (const input_error&) {
    return false;
  } catch (const value_error&) {
    return false;
  }
}

std::filesystem::path saved(std::string_view bytes) {
  static const scratch files;
  std::filesystem::remove(files.folder() / "input");
  files.write("input", bytes);
  return files.folder() / "input";
}

std::string decoded(std::string_view bytes) { return decode_text(std::string{bytes}, "input"); }

void feed_text(std::string_view bytes) {
  std::string text;
  if (!accepts([&] { text = decoded(bytes); })) return;
  promise(text.find_first_of(std::string_view{"\r\0", 2}) == std::string::npos, "text is clean");
  promise(decoded("." + text + ".") == "." + text + ".", "text is UTF-8");
}

void feed_values(std::string_view text) {
  for (const auto mark : {decimal_mark::unknown, decimal_mark::point, decimal_mark::comma}) {
    accepts([&] { promise(std::isfinite(parse_number(text, mark)), "a number is finite"); });
    accepts([&] { promise(parse_count(text, mark) >= 0, "a count is not negative"); });
    accepts([&] { promise(in_range(parse_duration(text, mark)), "a duration is in range"); });
    accepts([&] { promise(in_range(parse_length(text, mark, 60)), "a length is in range"); });
  }
  accepts([&] {
    static_cast<void>(parse_date(text, date_evidence(text)));
    promise(looks_like_date(text), "a date looks like one");
  });
  accepts([&] { promise(read_tres(text).gpus >= 0, "GPUs are not negative"); });
}

void feed_jobs(std::string_view bytes) {
  std::vector<std::string> notes;
  accepts([&] {
    for (const task& job : read_jobs(saved(bytes), {}, notes, other_columns::kept).jobs) {
      promise(in_range(job.submit) && job.request.gpus > 0, "a job makes sense");
    }
  });
}

void feed_demand(std::string_view bytes) {
  std::vector<std::string> notes;
  std::vector<service> services{{.name = "chat"},
                                {.name = "day", .curve = {.repeat = duration{86'400'000}}}};
  accepts([&] { read_demand(saved(bytes), {}, services, notes); });
}

/// The budgets must add up, and have a leaf for each job.
void check_budgets(const trace& found, const budget_guess& guess) {
  std::vector<budget> lines;
  for (const auto& [account, weight] : guess.weights) lines.push_back({account, weight});
  account_tree tree;
  const share_table table{lines, tree};
  for (const trace_job& job : found.jobs) {
    promise(tree.children(tree.find(job.account).value()).empty(), "a job is in a leaf");
  }
}

void feed_trace(std::string_view bytes) {
  std::optional<trace> found;
  if (!accepts([&] { found.emplace(read_trace(decoded(bytes), "input", {})); })) return;
  if (found->jobs.empty()) return;
  accepts([&] { check_budgets(*found, guess_budgets(*found, {})); });
  accepts([&] { promise(guess_cluster(*found).at(0).count > 0, "there are nodes"); });
  std::vector<std::string> notes;
  const job_list list = read_jobs(saved(job_list_text(found->jobs)), {}, notes);
  const auto same = [](const task& read, const trace_job& written) {
    return read.name == written.id && read.request.account == written.account &&
           read.submit == written.submit && read.length == written.length;
  };
  promise(
      std::equal(list.jobs.begin(), list.jobs.end(), found->jobs.begin(), found->jobs.end(), same),
      "imported jobs read back the same");
}

void feed_sshare(std::string_view bytes) {
  trace found = read_trace(
      "submit,duration,gpus,account,user\n0,1,1,root,ada\n0,1,1,lab,ada\n0,1,1,lab,\n0,1,1,nlp,bo",
      "jobs", {});
  accepts([&] {
    check_budgets(found, guess_budgets(found, slurm_shares{decoded(bytes), "input"}));
  });
}

void feed_rates(std::string_view bytes) {
  std::vector<service_demand> made;
  const auto convert = [&] {
    made = demand_for(read_rates(decoded(bytes), "input", {}, {}), {0.7, 2}, {}, instant{12'345});
  };
  if (!accepts(convert)) return;
  std::vector<service> services;
  for (const service_demand& next : made) {
    promise(next.mean_gpus() <= next.curve.peak() * 1.000001, "the mean is below the peak");
    services.push_back({.name = next.name, .curve = {.repeat = next.curve.repeat}});
  }
  std::vector<std::string> notes;
  read_demand(saved(demand_text(made)), {}, services, notes);
  for (std::size_t at = 0; at < made.size(); ++at) {
    promise(services[at].curve.peak() == made[at].curve.peak(), "demand reads back the same");
  }
}

}  // namespace

std::span<const fuzz_target> fuzz_targets() {
  static constexpr std::array<fuzz_target, 7> all{{{"text", feed_text},
                                                   {"values", feed_values},
                                                   {"jobs", feed_jobs},
                                                   {"demand", feed_demand},
                                                   {"trace", feed_trace},
                                                   {"sshare", feed_sshare},
                                                   {"rates", feed_rates}}};
  return all;
}

}  // namespace allot::test
