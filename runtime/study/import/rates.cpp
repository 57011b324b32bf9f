#include "study/import/rates.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "study/import/trace_table.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

void sort_samples(rate_series& series, const std::string& file) {
  std::vector<rate_sample>& samples = series.samples;
  std::ranges::sort(samples, {}, &rate_sample::at);
  const auto repeats = [&](const rate_sample& first, const rate_sample& again) {
    if (first.at != again.at || first.rate == again.rate) return first.at == again.at;
    throw input_error{
        file, 0,
        fmt::format("{} has the rates {} and {} at one time; if a column tells them apart, add "
                    "--map service=COLUMN, and if clocks went back, export the times in UTC",
                    in_quotes(series.name), first.rate, again.rate)};
  };
  samples.erase(std::unique(samples.begin(), samples.end(), repeats), samples.end());
}

bool only_rises(const std::vector<rate_sample>& samples) {
  return samples.size() >= 20 && samples.back().rate > samples.front().rate &&
         std::ranges::is_sorted(samples, {}, &rate_sample::rate);
}

/// Ends each series that was sampled regularly and stops early, and tells of what is doubtful.
void review_series(request_rates& rates, duration usual) {
  const std::vector<std::optional<duration>> steps = sampling_steps(rates, usual);
  std::vector<std::string> ended;
  std::vector<std::string> held;
  std::vector<std::string> with_gaps;
  std::vector<std::string> rising;
  for (std::size_t at = 0; at < steps.size(); ++at) {
    auto& [name, samples] = rates.series[at];
    if (only_rises(samples)) rising.push_back(name);
    const duration step = steps[at].value_or(usual);
    const auto leaves_gap = [step](const rate_sample& left, const rate_sample& right) {
      return right.at - left.at >= step * 2;
    };
    if (steps[at] && std::ranges::adjacent_find(samples, leaves_gap) != samples.end()) {
      with_gaps.push_back(name);
    }
    const instant end = samples.back().at + step;
    if (end + usual > rates.until || samples.back().rate == 0) continue;
    (steps[at] ? ended : held).push_back(name);
    if (steps[at]) samples.push_back({end, 0});
  }
  const auto note = [&](const std::vector<std::string>& names, std::string_view what) {
    if (!names.empty()) rates.notes.push_back(fmt::format("{}: {}", name_list(names), what));
  };
  note(ended, "the samples stop early, and count as 0 from there");
  note(held,
       "the samples stop early, but seem to record only changes, so the last rate holds; a row "
       "with the rate 0 ends it");
  note(with_gaps, "where samples are missing, the rate before them holds");
  note(rising, "the values never fall; if they count requests so far, export their rate() instead");
}

}  // namespace

request_rates read_rates(std::string_view text, const std::string& file,
                         std::span<const column_choice> choices, conventions style) {
  request_rates rates = looks_like_json(text) ? read_prometheus(text, file)
                                              : read_rates_csv(text, file, choices, style);
  std::erase_if(rates.series, [&](const rate_series& series) {
    if (series.samples.empty()) rates.notes.push_back(in_quotes(series.name) + " has no samples");
    return series.samples.empty();
  });
  rates.from = never;
  for (rate_series& series : rates.series) {
    series.name = printable(series.name);
    sort_samples(series, file);
    rates.from = std::min(rates.from, series.samples.front().at);
    rates.until = std::max(rates.until, series.samples.back().at);
  }
  const std::optional<duration> step = usual_step(rates.series);
  if (!step) throw input_error{file, 0, "a demand curve needs rates at two times or more"};
  rates.until += *step;
  if (rates.until - rates.from > std::chrono::years{10}) {
    throw input_error{file, 0, "the rates span over 10 years; check their times"};
  }
  review_series(rates, *step);
  return rates;
}

}  // namespace allot::runtime
