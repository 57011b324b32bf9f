#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "hosts/slurm/listings.hpp"
#include "hosts/slurm/notation.hpp"

namespace allot::runtime::slurm {

std::string random_fence() {
  std::random_device source;
  return fmt::format("~{:08x}{:08x}~", source(), source());
}

std::string fenced_format(column_names columns, const std::string& fence) {
  return fmt::format("{}:{}", fmt::join(columns, ":" + fence + ","), fence);
}

std::string_view fenced_row::operator[](std::string_view column) const {
  const auto at = std::ranges::find(columns, column) - columns.begin();
  if (at == std::ssize(fields)) return {};
  const std::string_view field = fields[static_cast<std::size_t>(at)];
  return field == "(null)" || field == "N/A" ? std::string_view{} : field;
}

std::vector<fenced_row> fenced_rows(std::string_view text, column_names columns,
                                    const std::string& fence) {
  std::vector<fenced_row> rows;
  while (!text.empty()) {
    fenced_row& row = rows.emplace_back(fenced_row{columns, {}});
    row.fields.reserve(columns.size());
    while (row.fields.size() < columns.size()) {
      const std::size_t end = text.find(fence);
      if (end == std::string_view::npos) throw bad_answer{"a listing stops inside a record"};
      row.fields.push_back(text.substr(0, end));
      text.remove_prefix(end + fence.size());
    }
    if (!text.starts_with('\n')) throw bad_answer{"a listing has other fields than were asked for"};
    text.remove_prefix(1);
  }
  return rows;
}

}  // namespace allot::runtime::slurm
