#pragma once

#include <string_view>

namespace allot::runtime {

/// What one of Slurm's resource lists says of GPUs.
struct gpu_resources {
  int gpus = 0;
  /// 0 if it does not say.
  int nodes = 0;
  /// The first type that it names, as a part of the list.
  std::string_view type{};
  /// The last GRES in it that is no GPU, such as `gres/shard`.
  std::string_view other_gres{};
};

/// A count as Slurm writes it, where 1536 may be `1.50K`. Throws `value_error`.
[[nodiscard]] int resource_count(std::string_view text);

/// The amount of one resource in TRES, such as the `4G` of `mem`; empty if it is not listed.
[[nodiscard]] std::string_view tres_amount(std::string_view list, std::string_view resource);

/// Reads TRES, such as `cpu=8,gres/gpu:a100=2,gres/gpu=2,node=1`, or GRES, such as `gpu:a100:2`.
/// A GPU that is listed both with and without its type counts once. Throws `value_error`.
[[nodiscard]] gpu_resources read_tres(std::string_view list);

}  // namespace allot::runtime
