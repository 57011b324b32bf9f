#pragma once

#include <allot/core/block.hpp>
#include <allot/core/error.hpp>
#include <allot/core/footprint.hpp>
#include <allot/core/resources.hpp>
#include <allot/detail/bits.hpp>
#include <allot/detail/name_table.hpp>
#include <allot/detail/text.hpp>
#include <cmath>
#include <string>
#include <vector>

namespace allot {

/// GPU time and its rates are counted in thousandths of a GPU of cost 1.
inline constexpr std::int64_t cost_scale = 1000;
inline constexpr int max_cluster_gpus = 1'000'000;

/// One machine.
struct node {
  int gpus = 8;
  std::string model{};
  /// A path such as `fabric-1/rack-a`. A job stays within one top-level group.
  std::string group{};
  std::string name{};
  /// Multiplies the charge for its GPUs, and their part in the cluster's capacity.
  double cost = 1;
  /// The NVLink group and the NUMA node of each GPU, where known.
  std::vector<int> nvlink{};
  std::vector<int> numa{};
  /// What its jobs may take together. Empty means no limit.
  std::optional<double> cpus{};
  std::optional<double> memory_gib{};
};

/// The machines that a scheduler hands out. Nodes and GPUs are numbered from 0, in order.
class cluster {
 public:
  /// What placement reads of a node, in one cache line.
  struct layout {
    /// None once the node is removed.
    gpu_mask gpus = 0;
    /// Bit `i` is set if GPUs `i - 1` and `i` lie on different sides of a boundary.
    gpu_mask nvlink_breaks = 0;
    gpu_mask numa_breaks = 0;
    /// The charge for one of its GPUs, in thousandths.
    std::int64_t rate = cost_scale;
    std::uint32_t first_gpu = 0;
    int size = 0;
    model_id model = model_id::none;
    resources capacity{};
  };

  cluster();
  explicit cluster(const std::vector<node>& nodes);
  [[nodiscard]] static cluster uniform(int nodes, int gpus, const std::string& model = "");

  /// Appends a node. Throws `config_error` if it cannot exist.
  node_id add(const node& next);

  /// Takes a node's GPUs out for good. Other nodes and GPUs keep their numbers.
  void remove(node_id id) {
    if (!has(id)) return;
    const int gone = std::popcount(std::exchange(layouts_[id].gpus, 0));
    gpus_ -= gone;
    capacity_ -= gone * layouts_[id].rate;
  }

  /// Whether the node was added, and has not been removed.
  [[nodiscard]] bool has(node_id id) const { return id < size() && layouts_[id].gpus != 0; }

  /// The number of nodes ever added, and the GPUs of the largest.
  [[nodiscard]] node_id size() const { return static_cast<node_id>(nodes_.size()); }
  [[nodiscard]] int largest_node() const { return largest_; }

  [[nodiscard]] int gpus() const { return gpus_; }
  [[nodiscard]] int models() const { return static_cast<int>(models_.names().size()) - 1; }
  /// Whether any node gives its CPUs or its memory.
  [[nodiscard]] bool has_limits() const { return has_limits_; }
  [[nodiscard]] const node& operator[](node_id id) const { return nodes_[id]; }
  [[nodiscard]] const layout& layout_of(node_id id) const { return layouts_[id]; }

  /// The charge for the whole cluster, and for a block, in thousandths of a GPU.
  [[nodiscard]] std::int64_t capacity() const { return capacity_; }
  [[nodiscard]] std::int64_t rate(const block& gpus) const {
    std::int64_t total = 0;
    for (const slice& part : gpus) total += std::popcount(part.gpus) * layouts_[part.node].rate;
    return total;
  }

  /// Reads a list such as `B200|H100` into `size`, passing over models that the cluster lacks.
  status resolve_models(std::string_view list, footprint& size) const;

 private:
  void check(const node& next) const;

  [[nodiscard]] static gpu_mask breaks(const std::vector<int>& sides) {
    gpu_mask found = 0;
    for (std::size_t gpu = 1; gpu < sides.size(); ++gpu) {
      if (sides[gpu] != sides[gpu - 1]) found |= gpu_mask{1} << gpu;
    }
    return found;
  }

  std::vector<node> nodes_;
  detail::buffer<layout> layouts_;
  detail::name_table<model_id> models_;
  int gpus_ = 0;
  int numbered_ = 0;
  int largest_ = 0;
  std::int64_t capacity_ = 0;
  bool has_limits_ = false;
};

#ifdef ALLOT_DEFINITIONS
ALLOT_RARE cluster::cluster() {
  models_.intern("|");  // No model can have this name, so ids start at 1.
}

ALLOT_RARE cluster::cluster(const std::vector<node>& nodes) : cluster{} {
  for (const node& next : nodes) add(next);
}

ALLOT_RARE cluster cluster::uniform(int nodes, int gpus, const std::string& model) {
  cluster made;
  for (int count = 0; count < nodes; ++count) made.add({.gpus = gpus, .model = model});
  return made;
}

ALLOT_RARE node_id cluster::add(const node& next) {
  check(next);
  layouts_.push_back({.gpus = gpu_run(0, next.gpus),
                      .nvlink_breaks = breaks(next.nvlink),
                      .numa_breaks = breaks(next.numa),
                      .rate = std::llround(next.cost * cost_scale),
                      .first_gpu = static_cast<std::uint32_t>(numbered_),
                      .size = next.gpus,
                      .model = models_.intern(next.model),
                      .capacity = detail::capacity_of(next.cpus, next.memory_gib)});
  has_limits_ |= next.cpus || next.memory_gib;
  nodes_.push_back(next);
  gpus_ += next.gpus;
  numbered_ += next.gpus;
  largest_ = std::max(largest_, next.gpus);
  capacity_ += next.gpus * layouts_.back().rate;
  return size() - 1;
}

ALLOT_COMMON status cluster::resolve_models(std::string_view list, footprint& size) const {
  size.models = {};
  std::size_t count = 0;
  for (std::string_view rest = list; !rest.empty();) {
    const auto model = models_.find(detail::take_until(rest, '|'));
    if (!model || (count > 0 && size.accepts(*model))) continue;
    if (count == size.models.size()) {
      return {error_code::invalid, "a job can list at most 8 of the cluster's models"};
    }
    size.models[count++] = *model;
  }
  if (count > 0 || list.empty()) return {};
  return {error_code::unknown,
          detail::join({"no node has the model ", detail::quote(list),
                        detail::did_you_mean(list, std::span{models_.names()}.subspan(1))})};
}

ALLOT_RARE void cluster::check(const node& next) const {
  if (next.gpus < 1 || next.gpus > max_node_gpus) {
    detail::reject("gpus", {"a node has 1 to 64 GPUs, not ", std::to_string(next.gpus)});
  }
  if (numbered_ + next.gpus > max_cluster_gpus) {
    detail::reject("count", {"a cluster has at most 1,000,000 GPUs"});
  }
  if (!(next.cost >= 0.001 && next.cost <= 1000)) {
    detail::reject("cost", {"cost is from 0.001 to 1000, not ", detail::number(next.cost)});
  }
  for (const auto* limit : {&next.cpus, &next.memory_gib}) {
    const double amount = limit->value_or(1);
    if (amount > 0 && detail::is_amount(amount)) continue;
    const char* const key = limit == &next.cpus ? "cpus" : "memory_gib";
    detail::reject(key, {"a node's ", key, " is above 0 and at most 1,000,000, not ",
                         detail::number(amount), "; leave it out for no limit"});
  }
  if (next.model.find('|') != std::string::npos) {
    detail::reject("model", {"a node has one model, so its name cannot contain |"});
  }
  if (models() == 255 && !models_.find(next.model)) {
    detail::reject("model", {"a cluster has at most 255 models"});
  }
  for (const std::vector<int>* sides : {&next.nvlink, &next.numa}) {
    if (!sides->empty() && std::ssize(*sides) != next.gpus) {
      detail::reject(sides == &next.numa ? "numa" : "nvlink",
                     {"nvlink and numa need one entry for each of the node's GPUs"});
    }
  }
}
#endif

}  // namespace allot
