#include "hosts/slurm/listings.hpp"
#include "slurm/fake_site.hpp"

namespace allot::test {
namespace {

/// Ann is association 3, in the account lab. Her QOS is `normal`, and the partition's is `part`.
struct limited_site : fake_site {
  explicit limited_site(int nodes) : fake_site{nodes, "[time_slice]\nmax_min_runtime = 2\n"} {
    cluster.settings.all["AccountingStorageEnforce"] = "associations,limits";
    cluster.rules.partitions["gpu"].qos = "part";
  }

  void limit(const std::map<std::string, std::string>& given) {
    const auto of = [&](const char* owner) { return given.contains(owner) ? given.at(owner) : ""; };
    const std::string for_users = " User Limits ann(7)={MaxJobsPU=N(0)}\n";
    slurm::read_limits(
        "ClusterName=c Account=lab UserName= ID=2 ParentAccount= " + of("lab") +
            "\nClusterName=c Account=lab UserName=ann(7) ID=3 ParentAccount= " + of("ann") +
            "\nQOS=normal(1) " + of("normal") + for_users + "QOS=part(2) " + of("part") + for_users,
        cluster.rules);
  }

  std::uint32_t submit_anns(int gpus) {
    return cluster.submit(
        {.account = "lab", .qos = "normal", .association = 3, .gpus = gpus, .limit = 1h});
  }

  [[nodiscard]] bool anybody_had_notice() const {
    return std::ranges::any_of(cluster.runs,
                               [](const auto& run) { return run.signalled.has_value(); });
  }
};

}  // namespace

TEST_CASE("a job interrupts others only within the limit that Slurm would apply") {
  using limits = std::map<std::string, std::string>;
  const std::string four = "MaxTRESPJ=cpu=N,gres/gpu=4";
  const std::string eight = "MaxTRESPJ=gres/gpu=8";
  const auto [given, may_start] = GENERATE_REF(table<limits, bool>({
      {limits{}, true},
      {limits{{"ann", four}}, false},
      {limits{{"ann", four}, {"normal", eight}}, true},
      {limits{{"normal", eight}, {"part", four}}, false},
      {limits{{"normal", four}, {"part", eight}}, true},
      {limits{{"lab", four}}, true},
      {limits{{"lab", "GrpTRES=gres/gpu=4(0)"}}, false},
      {limits{{"lab", "GrpTRESMins=gres/gpu=600(600)"}}, false},
      {limits{{"lab", "GrpTRESMins=gres/gpu=600(10)"}}, true},
      {limits{{"normal", "MaxWallPJ=30"}}, false},
      {limits{{"ann", "MaxJobs=0(0)"}}, false},
  }));
  limited_site site{1};
  site.limit(given);
  site.cluster.submit({.user = "bob", .account = "other", .gpus = 8, .time_min = 1min});
  site.pass(5s);
  const auto job = site.submit_anns(8);
  site.pass(8s);
  INFO(site.cluster.job(job).admin_comment);
  CHECK(site.anybody_had_notice() == may_start);
}

TEST_CASE("jobs that start in one cycle stay within a limit that they share") {
  limited_site site{2};
  site.limit({{"lab", "GrpTRES=gres/gpu=6(0)"}});
  const std::array jobs{site.submit_anns(4), site.submit_anns(4), site.submit_anns(2)};
  site.pass(5s);
  CHECK(site.cluster.runs.size() == 2);
  CHECK(mentions(site.cluster.job(jobs[1]).admin_comment, "GrpTRES=gres/gpu=6, with 6 used"));
  site.cluster.finish(jobs[0], "COMPLETED");
  site.pass(3s);
  CHECK(site.state(jobs[1]) == "RUNNING");
}

TEST_CASE("a job that Slurm keeps passing over stops interrupting others") {
  fake_site site{1, "[time_slice]\nmax_min_runtime = 2\n"};
  site.cluster.submit({.account = "a", .gpus = 8, .time_min = 1min});
  site.pass(5s);
  const auto job = site.cluster.submit({.account = "b", .gpus = 8});
  site.cluster.never_starts = job;
  site.pass(1h);
  CHECK(site.cluster.runs.size() <= 3);
  CHECK(mentions(site.cluster.job(job).admin_comment, "it takes only free GPUs"));
}

}  // namespace allot::test
