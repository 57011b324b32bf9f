#include <fmt/core.h>

#include "hosts/node/job_requests.hpp"
#include "protocol/job_options.hpp"
#include "text/input_error.hpp"

namespace allot::runtime {

/// The new job keeps the old ids of those that it follows, until `store_submissions` knows the new.
new_submission job_requests::repeat_of(const stored_job& ended, const identity& who,
                                       const std::set<job_id>& repeated) const {
  stored_submission row = node_.store.submission(ended.submission);
  if (who.uid != row.uid && who.uid != 0) {
    throw std::runtime_error{fmt::format("job {} is not yours; nothing is queued", ended.id)};
  }
  const message stored = node_.store.order_of(row.origin);
  if (stored.bytes().empty()) {
    throw input_error{fmt::format("the command of job {} was not kept; submit it again", ended.id)};
  }
  run_order order = run_order::decode(stored);
  order.what.user = owner_for(row, who);
  row.at = wall_time();
  row.terms.erase("attached");
  for (const char* name : {"after", "after_any"}) {
    std::vector<std::int64_t> earlier = listed_numbers(row.terms.list(name), name);
    std::erase_if(earlier, [&](std::int64_t number) {
      const auto id = static_cast<job_id>(number);
      return repeated.contains(id) ? id >= ended.id : jobs_.find(id) == nullptr;
    });
    row.terms.erase(name).add(name, earlier);
  }
  new_submission made{submission{std::move(row)}, order.encode(), {}};
  static_cast<void>(admit(made.terms, *order.what.user));
  return made;
}

void job_requests::rerun(const request& asked) {
  const identity& who = asked.from->who();
  if (const intake earlier = taken_before(asked); !earlier.ids.empty()) {
    return acknowledge(asked, earlier);
  }
  const std::vector<job_id> named = asked.ids();
  const std::set<job_id> ids{named.begin(), named.end()};
  std::vector<new_submission> all;
  std::int64_t last_submission = 0;
  for (const job_id id : ids) {
    const stored_job row = row_of(id);
    if (!row.end) throw input_error{fmt::format("job {} has not ended; nothing is queued", id)};
    if (std::exchange(last_submission, row.submission) != row.submission) {
      all.push_back(repeat_of(row, who, ids));
    }
    all.back().jobs.push_back(
        {.id = id, .array_index = row.array_index, .since = all.back().terms.row.at});
  }
  acknowledge(asked, {store(asked, all)});
}

}  // namespace allot::runtime
