#pragma once

#include <allot/engine/records.hpp>
#include <cmath>
#include <span>

namespace allot::detail {

/// A NaN would break every sort, so it goes last.
[[nodiscard]] inline double ordered(double field) { return std::isnan(field) ? HUGE_VAL : field; }

/// Numbered rows to sort by: a `sort_key` from each ordering, and two fields to break ties.
class key_table {
 public:
  explicit key_table(std::size_t orderings) : width_{orderings * key_width + 2} {}

  void set(std::size_t row, std::span<const sort_key> keys, double tie, double last_tie);

  [[nodiscard]] bool less(std::size_t left, std::size_t right) const {
    const double* first = &fields_[left * width_];
    const double* second = &fields_[right * width_];
    std::size_t at = 0;
    while (at + 1 < width_ && first[at] == second[at]) ++at;
    return first[at] < second[at];
  }

  /// What the orderings gave.
  [[nodiscard]] std::vector<sort_key> keys(std::size_t row) const;

 private:
  static constexpr std::size_t key_width = std::tuple_size_v<sort_key>;

  std::size_t width_;
  buffer<double> fields_;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_COMMON void key_table::set(std::size_t row, std::span<const sort_key> keys, double tie,
                                 double last_tie) {
  if (fields_.size() < (row + 1) * width_) fields_.resize((row + 1) * width_);
  double* next = &fields_[row * width_];
  for (const sort_key& key : keys) {
    for (const double field : key) *next++ = ordered(field);
  }
  fields_[(row + 1) * width_ - 2] = tie;
  fields_[(row + 1) * width_ - 1] = last_tie;
}

ALLOT_RARE std::vector<sort_key> key_table::keys(std::size_t row) const {
  std::vector<sort_key> all(width_ / key_width);
  for (std::size_t at = 0; at + 2 < width_; ++at)
    all[at / key_width][at % key_width] = fields_[row * width_ + at];
  return all;
}
#endif

}  // namespace allot::detail
