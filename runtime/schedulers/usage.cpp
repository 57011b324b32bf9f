#include <allot/runtime/detail/any_scheduler.hpp>

namespace allot::runtime {

std::vector<account_usage> list_usage(const facts& view, const usage_sources& from) {
  const account_tree& tree = view.accounts();
  std::vector<account_usage> by_id(tree.size());
  view.each_run([&](const run_record& run) {
    tree.climb(run.account, [&](account_id id) { by_id[index_of(id)].running_gpus += run.width; });
  });
  view.each_job([&](const job_record& job) {
    if (job.is_running()) return;
    tree.climb(job.account, [&](account_id id) {
      by_id[index_of(id)].waiting_gpus += job.size.gpus;
      ++by_id[index_of(id)].waiting_jobs;
    });
  });

  std::vector<account_usage> lines;
  for (std::vector<account_id> left{account_id::root}; !left.empty();) {
    const account_id id = left.back();
    left.pop_back();
    const std::span<const account_id> children = tree.children(id);
    left.insert(left.end(), children.rbegin(), children.rend());
    if (id == account_id::root) continue;
    account_usage& line = lines.emplace_back(by_id[index_of(id)]);
    line.account = tree.name(id);
    line.depth = tree.depth(id) - 1;
    if (from.ranks) line.rank = static_cast<int>(view.rank_of(id)) + 1;
    if (from.shares != nullptr) {
      line.share = from.shares->of(id);
      line.cap_gpu_hours = from.shares->cap(id);
    }
    if (from.books != nullptr) {
      line.used_gpu_hours = to_gpu_hours(from.books->used(id, view.now()));
      line.promised_gpu_hours = to_gpu_hours(from.books->promised(id, view.now()));
    }
  }
  return lines;
}

}  // namespace allot::runtime
