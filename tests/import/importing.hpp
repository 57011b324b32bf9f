#pragma once

#include "study/import/trace.hpp"
#include "support/catch.hpp"

namespace allot::test {

inline runtime::trace trace_in(std::string_view text, runtime::trace_options options = {}) {
  options.style.from_flags = true;
  return runtime::read_trace(text, "trace.txt", options);
}

/// The `jobs.csv` that an import writes.
inline std::string jobs_from(std::string_view text, const runtime::trace_options& options = {}) {
  return runtime::job_list_text(trace_in(text, options).jobs);
}

inline std::string refusal_of(std::string_view text, const runtime::trace_options& options = {}) {
  return message_of<runtime::input_error>([&] { trace_in(text, options); });
}

/// Such as `steps 2, no_gpu 1`.
inline std::string counts_of(const runtime::tally& rows) {
  std::string text;
  for (const runtime::tally::entry& entry : rows.entries) {
    text.append(text.empty() ? "" : ", ").append(entry.cause.key);
    text.append(" ").append(std::to_string(entry.rows));
  }
  return text;
}

inline std::string all_lines(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text += line + "\n";
  return text;
}

inline std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

}  // namespace allot::test
