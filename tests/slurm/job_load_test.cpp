#include "hosts/slurm/job_load.hpp"

#include "slurm/fake_site.hpp"

namespace allot::test {
namespace {

using slurm::load;

/// A partition's nodes, as the bridge keeps them. Each has 8 GPUs, 16 CPUs and 64,000 MB at first.
struct sized_nodes : fake_site {
  sized_nodes() : fake_site{2} {}

  [[nodiscard]] slurm::node_table table() const {
    slurm::node_table made{slurm::as_cluster(cluster.nodes, {}), {}};
    made.follow(cluster.now, cluster.nodes, bridge->scheduler());
    return made;
  }

  [[nodiscard]] load asked(const slurm::job_line& line) const {
    const int gpus = line.exclusive ? 8 * line.min_nodes : line.gpus;
    return slurm::load_to_ask(line, gpus, table(), cluster.settings);
  }
};

// The lines are as Slurm 22.05 lists such jobs while they wait.
TEST_CASE("a request has the CPUs and memory that Slurm will give the job") {
  sized_nodes site;
  site.cluster.settings.memory_each_cpu = 1000;
  const auto [options, line, expected] = GENERATE(table<std::string, slurm::job_line, load>({
      {"-c 6 --mem=5G", {.gpus = 2, .total = {6, 5120}, .each_node = {6, 5120}}, {6, 5120}},
      {"-n 4 --mem-per-cpu=3000",
       {.gpus = 2, .processes = 4, .total = {4, 12000}, .each_node = {1, 3000}},
       {4, 12000}},
      {"-n 8 --overcommit",
       {.gpus = 2, .processes = 8, .total = {1, 1000}, .each_node = {1, 1000}},
       {1, 1000}},
      {"--mincpus=5", {.gpus = 2, .total = {1, 1000}, .each_node = {5, 1000}}, {5, 5000}},
      {"--cpus-per-gpu=3",
       {.gpus = 2, .total = {1, 1000}, .each_node = {1, 1000}, .each_gpu = {3, 0}},
       {6, 6000}},
      {"--cpus-per-gpu=3 --mem=5G",
       {.gpus = 2, .total = {1, 5120}, .each_node = {1, 5120}, .each_gpu = {3, 0}},
       {6, 5120}},
      {"--mem-per-gpu=7000",
       {.gpus = 2, .total = {1, 14000}, .each_node = {1, 1000}, .each_gpu = {0, 7000}},
       {1, 14000}},
      {"--mem=0", {.gpus = 2, .total = {1, 64000}, .each_node = {1, 0}}, {1, 64000}},
      {"--exclusive --mem=5G",
       {.exclusive = true, .gpus = 2, .total = {1, 5120}, .each_node = {1, 5120}},
       {16, 5120}},
      {"--exclusive --cpus-per-gpu=4 --mem=5G",
       {.exclusive = true,
        .gpus = 2,
        .total = {1, 5120},
        .each_node = {1, 5120},
        .each_gpu = {4, 0}},
       {16, 5120}},
      {"--gpus=16 -c 6 --mem=5G",
       {.gpus = 16, .total = {6, 5120}, .each_node = {6, 5120}},
       {12, 10240}},
      {"-N 2 -c 16",
       {.gpus = 4, .min_nodes = 2, .total = {32, 32000}, .each_node = {16, 1000}},
       {32, 32000}},
      {"-N 2 -n 3 -c 4, where one node gets two tasks",
       {.gpus = 4, .processes = 3, .min_nodes = 2, .total = {12, 12000}, .each_node = {4, 1000}},
       {16, 16000}},
      {"--gpus=12 -c 3, where 4 GPUs must bring 3 CPUs",
       {.gpus = 12, .total = {3, 3000}, .each_node = {3, 1000}},
       {9, 9000}},
      {"--gpus=12 -c 12, where 8 GPUs can bring no more than a node has",
       {.gpus = 12, .total = {12, 12000}, .each_node = {12, 1000}},
       {24, 36000}},
  }));
  INFO(options);
  CHECK(site.asked(line).cpus == expected.cpus);
  CHECK(site.asked(line).memory == expected.memory);
}

TEST_CASE("a request follows the site's threads, defaults and sizes") {
  sized_nodes site;
  const slurm::job_line three{.gpus = 2, .total = {3, 3000}, .each_node = {3, 1000}};
  const slurm::job_line bare{.gpus = 2, .total = {1, 64000}, .each_node = {1, 0}};

  SECTION("whole cores, with their memory") {
    site.cluster.nodes[1].threads = 2;
    CHECK(site.asked(three) == load{4, 4000});
  }
  SECTION("but not more than a node has that could hold it") {
    site.cluster.nodes[0].total.cpus = 3;
    site.cluster.nodes[1].threads = 2;
    CHECK(site.asked(three).cpus == 3);
  }
  SECTION("defaults by the GPU") {
    site.cluster.settings.each_gpu = {4, 7000};
    CHECK(site.asked(bare) == load{8, 14000});
    CHECK(site.asked({.gpus = 2, .total = {3, 64000}, .each_node = {3, 0}}) == load{3, 14000});
  }
  SECTION("no memory where Slurm counts none") {
    site.cluster.settings.counts_memory = false;
    CHECK(site.asked(three) == load{3, 0});
    CHECK(site.asked(bare) == load{1, 0});
  }
  SECTION("all the memory of the smallest node") {
    site.cluster.nodes[1].total.memory = 32000;
    CHECK(site.asked(bare).memory == 32000);
  }
  SECTION("nothing more for a node with too few GPUs") {
    site.cluster.nodes[1].gpus = 1;
    CHECK(site.asked(three) == load{3, 3000});
  }
}

TEST_CASE("an uneven run counts in full on its own nodes, and no more than it has on shared ones") {
  const slurm::node_table nodes = sized_nodes{}.table();
  CHECK(slurm::load_of_run({{"n1", 0xff, {15, 800}}, {"n2", 0xff, {1, 1600}}}, nodes) ==
        load{30, 3200});
  CHECK(slurm::load_of_run({{"n1", 0xff, {11, 800}}, {"n2", 0x0f, {1, 800}}}, nodes) ==
        load{3, 2400});
  CHECK(slurm::load_of_run({{"n1", 0x03, {4, 800}}, {"elsewhere", 0x01, {9, 9}}}, nodes) ==
        load{4, 800});
}

}  // namespace
}  // namespace allot::test
