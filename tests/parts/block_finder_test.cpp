#include <allot/core/gpu_list.hpp>
#include <allot/parts/block_finder.hpp>

#include "support/audit.hpp"
#include "support/random_trial.hpp"

namespace allot::test {
namespace {

/// The block found among `free`, a mask for each node; or all GPUs if that is empty.
std::string found(const cluster& machines, footprint size, const std::vector<gpu_mask>& free = {},
                  bool adjacent = false, std::string_view models = "") {
  gpu_pool pool = gpu_pool::full(machines);
  for (node_id node = 0; node < free.size(); ++node) pool.set(node, free[node]);
  REQUIRE(machines.resolve_models(models, size));
  block gpus;
  return block_finder{machines, adjacent}.find(pool, size, gpus) ? gpu_list(machines, gpus)
                                                                 : "none";
}

TEST_CASE("a small job takes the tightest run, then the lowest") {
  const cluster machines = cluster::uniform(3, 8);
  CHECK(found(machines, {3}) == "0-2");
  CHECK(found(machines, {2}, {0xFF, 0b11101111, 0b01101101}) == "18-19");
  CHECK(found(machines, {3}, {0xFF, 0b11101111, 0}) == "13-15");
  CHECK(found(machines, {4}, {0b11100111, 0b01110111, 0}) == "none");
  CHECK(found(cluster::uniform(1, 64), {64}) == "0-63");
}

TEST_CASE("a large job takes whole nodes and one run") {
  const cluster machines = cluster::uniform(4, 8);
  CHECK(found(machines, {19}, {0xFF, 0b01110000, 0b1111, 0xFF}) == "0-7;12-14;24-31");
  CHECK(found(machines, {16}, {0xFF, 0x7F, 0x7F, 0x7F}) == "none");
  CHECK(found(cluster::uniform(20, 8), {156}) == "0-155");
}

TEST_CASE("with adjacent nodes it takes one unbroken run") {
  const cluster machines = cluster::uniform(4, 8);
  CHECK(found(machines, {16}, {0xFF, 0, 0xFF, 0xFF}, true) == "16-31");
  CHECK(found(machines, {10}, {0b11000000, 0xFF, 0b10, 0}, true) == "6-15");
  CHECK(found(machines, {16}, {0xFF, 0, 0xFF, 0}, true) == "none");
}

TEST_CASE("a gang takes equal runs on as many nodes") {
  const cluster machines = cluster::uniform(3, 8);
  CHECK(found(machines, {4, 2}, {0xFF, 0b1100, 0b111}) == "10-11;16-17");
  CHECK(found(machines, {8, 4}) == "none");
}

TEST_CASE("a job keeps to one model, its best first") {
  const cluster machines{{{.model = "H100"}, {.model = "B200"}, {.model = "H100"}}};
  CHECK(found(machines, {8}, {}, false, "B300|B200|H100") == "8-15");
  CHECK(found(machines, {16}, {}, false, "B200|H100") == "0-7;16-23");
  CHECK(found(machines, {24}) == "none");
}

TEST_CASE("a job keeps to one top-level group, and prefers the deepest that fits") {
  const cluster machines{
      {{.group = "f1/a"}, {.group = "f1/b"}, {.group = "f1/b"}, {.group = "f2"}}};
  CHECK(found(machines, {16}) == "8-23");
  CHECK(found(machines, {24}) == "0-23");
  CHECK(found(machines, {32}) == "none");
}

TEST_CASE("a block avoids NVLink boundaries, then NUMA boundaries") {
  const node split{.nvlink = {0, 0, 0, 0, 1, 1, 1, 1}, .numa = {0, 0, 1, 1, 2, 2, 3, 3}};
  const cluster machines{{split, split}};
  CHECK(found(machines, {2}, {0b00011110, 0}) == "2-3");
  CHECK(found(machines, {2}, {0b00011000, 0b00000110}) == "9-10");
  CHECK(found(machines, {4}, {0b00111100, 0xFF}) == "8-11");
}

TEST_CASE("a block is found exactly when some subset of the pool is legal") {
  const auto seed = GENERATE(range(std::uint64_t{0}, seeds(200)));
  CAPTURE(seed);
  detail::random dice{seed};
  cluster machines;
  const int size = 2 + dice.below(2);
  for (int count = 0; count < 4; ++count) {
    machines.add({.gpus = size,
                  .model = dice.chance(0.8) ? "H100" : "B200",
                  .group = dice.chance(0.5) ? "f/a" : "f/b"});
  }
  gpu_pool pool{machines};
  for (node_id node = 0; node < 4; ++node)
    pool.set(node, gpu_run(0, size) & (dice.chance(0.5) ? all_gpus : dice.next()));
  job<runtime::fields> request{.gpus = 1 + dice.below(8)};
  if (request.gpus % 2 == 0 && dice.chance(0.3)) request.nodes = 2;
  const bool adjacent = dice.chance(0.5);

  bool exists = false;
  for (gpu_mask subset = 0; subset < gpu_mask{1} << (4 * size) && !exists; ++subset) {
    if (std::popcount(subset) != request.gpus) continue;
    block gpus;
    for (node_id node = 0; node < 4; ++node)
      gpus.add({node, (subset >> (static_cast<int>(node) * size)) & pool[node]});
    exists = is_legal(machines, request, gpus, adjacent);
  }
  block gpus;
  REQUIRE(block_finder{machines, adjacent}.find(pool, {request.gpus, request.nodes}, gpus) ==
          exists);
  if (!exists) return;
  CHECK(is_legal(machines, request, gpus, adjacent));
  for (const slice& part : gpus) CHECK((part.gpus & ~pool[part.node]) == 0);
}

}  // namespace
}  // namespace allot::test
