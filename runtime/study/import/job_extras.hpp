#pragma once

#include <map>
#include <unordered_map>

#include "study/import/trace.hpp"
#include "study/import/trace_values.hpp"

namespace allot::runtime {

/// Reads what a job can do without: its CPUs, its memory and its outcome. A value that cannot be
/// read gets a note, and stops no import.
class job_extras {
 public:
  job_extras(const trace_table& table, const trace_values& values)
      : table_{table}, values_{values} {}

  void read(std::size_t row, trace_job& job);
  void add_notes(std::vector<std::string>& notes) const;

 private:
  struct unreadable {
    std::size_t rows = 0;
    std::string first_error{};
  };

  const trace_table& table_;
  const trace_values& values_;
  /// By role.
  std::map<std::size_t, unreadable> unreadable_;
  /// By state.
  std::unordered_map<std::string_view, job_outcome> outcomes_;
};

}  // namespace allot::runtime
