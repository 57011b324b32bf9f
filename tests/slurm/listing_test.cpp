#include <allot/core/gpu_list.hpp>
#include <random>

#include "hosts/slurm/listings.hpp"
#include "hosts/slurm/notation.hpp"
#include "hosts/slurm/submit_options.hpp"
#include "hosts/slurm/task.hpp"
#include "support/catch.hpp"

namespace allot::test {
namespace {

namespace slurm = runtime::slurm;
using names = std::vector<std::string>;

constexpr const char* fence = "~5eed~";

/// What Slurm prints for one record in this format.
std::string printed(const std::string& format, std::map<std::string, std::string> values) {
  std::string text;
  for (const std::string_view column : slurm::split(format, ",")) {
    const auto given = values.try_emplace(std::string{column.substr(0, column.find(':'))}, "N/A");
    text += given.first->second + fence;
  }
  return text + "\n";
}

slurm::job_line read_one(std::map<std::string, std::string> values,
                         const slurm::dialect& speaks = {}) {
  values.try_emplace("JobID", "7");
  return slurm::read_jobs(printed(slurm::job_format(fence, speaks), values), fence, speaks).at(0);
}

std::string details(int number, const std::string& name, const std::string& comment) {
  return "JobId=" + std::to_string(number) + " JobName=" + name + "\n   SubmitTime=5" + fence +
         " EligibleTime=5" + fence + "\n   NodeList=n[1-3]\n   JOB_GRES=gpu:h100:5\n" +
         "     Nodes=n[1-2] CPU_IDs=0-3,8 Mem=4000 GRES=nic:1(IDX:4),gpu:h100:2(IDX:0,3)\n" +
         "     Nodes=n3 CPU_IDs=0 Mem=9 GRES=gpu:1(IDX:7)\n   MinCPUsNode=1\n   Comment=" +
         comment + "\n\n";
}

}  // namespace

TEST_CASE("Slurm's lists of nodes and tasks") {
  CHECK(slurm::expand_hosts("gpu[08-10,3],login") ==
        names{"gpu08", "gpu09", "gpu10", "gpu3", "login"});
  CHECK(slurm::expand_hosts("r[1-2]n[1-2]") == names{"r1n1", "r1n2", "r2n1", "r2n2"});
  CHECK(detail::fold_numbers(slurm::expand_numbers("0-2,5-9:2,10"), ',') == "0-2,5,7,9-10");
  for (const char* wrong : {"n[1-", "n[a]", "n[0-999999999]"}) {
    CHECK_THROWS_AS(slurm::expand_hosts(wrong), slurm::bad_answer);
  }
  CHECK(slurm::label_of(slurm::id_of_label("67108863_4000000").value()) == "67108863_4000000");
  CHECK(slurm::id_of_label("41") == 41U);
  CHECK(!slurm::id_of_label("41_x"));
}

TEST_CASE("constraints are met node by node") {
  const names features{"a", "b"};
  for (const char* yes : {"", "a&b", "c|a", "(c|a)&b", "[c|b]", "[a*2&c*1]", "a*4"}) {
    INFO(yes);
    CHECK(slurm::meets_constraint(yes, features));
  }
  for (const char* no : {"c", "a&c", "a,c", "a|b&c", "(a&c)|(b&c)", "[c|d]&a", "ab"}) {
    INFO(no);
    CHECK(!slurm::meets_constraint(no, features));
  }
}

TEST_CASE("every way to ask Slurm for GPUs is counted") {
  CHECK(read_one({{"tres-per-node", "gres:gpu"}}).gpus == 1);
  CHECK(read_one({{"tres-per-node", "gres:nic:2,gres:gpu:4"}, {"tres-alloc", "node=3"}}).gpus ==
        12);
  CHECK(read_one({{"tres-per-task", "gres:gpu:2"}, {"NumTasks", "5"}}).gpus == 10);
  CHECK(read_one({{"tres-per-node", "gres:gpumem:9"}}).gpus == 0);
  const slurm::job_line typed = read_one({{"tres-per-job", "gres:gpu:3090:2"}});
  CHECK((typed.gpus == 2 && typed.model == "3090"));

  const slurm::job_line array = read_one({{"ArrayJobID", "5"},
                                          {"ArrayTaskID", "1,3-4%2"},
                                          {"TimeLimit", "2-01:00:00"},
                                          {"MinTime", "30:00"},
                                          {"MinMemory", "1.50G"}});
  CHECK(slurm::label_of(array) == "5_[1,3-4]");
  CHECK((array.throttle == 2 && array.limit == 49h && array.time_min == 30min));
  CHECK(array.each_node.memory == 1536);
}

TEST_CASE("Slurm's version is read, and one that is too old is refused") {
  CHECK(slurm::read_dialect("slurm-wlm 22.05.8\n").release == 2205);
  CHECK(slurm::read_dialect("slurm 26.05.0-0rc1\n").warning().empty());
  CHECK(mentions(slurm::read_dialect("slurm 26.11.1\n").warning(), "is read as 26.05"));
  for (const char* wrong : {"slurm 21.08.8-2\n", "", "slurm", "command not found"}) {
    CHECK_THROWS_AS(slurm::read_dialect(wrong), slurm::bad_answer);
  }
}

TEST_CASE("what the releases of Slurm print differently is read alike") {
  const slurm::dialect newest{slurm::newest_release};
  CHECK(read_one({{"exit_code", "768"}}).exit_code == 3);
  CHECK(read_one({{"exit_code", "3:0"}}, newest).exit_code == 3);
  CHECK(read_one({{"exit_code", "0:9"}}, newest).exit_code == 137);
  CHECK(read_one({{"OverSubscribe", "NO"}}).exclusive);
  CHECK(!read_one({{"OverSubscribe", "NO"}, {"Exclusive", "NO"}}, newest).exclusive);
  CHECK(read_one({{"OverSubscribe", "NO"}, {"Exclusive", "NODE"}}, newest).exclusive);
  CHECK(!read_one({{"tres-per-task", "cpu=2"}}, newest).asks_by_task);
  CHECK(read_one({{"tres-per-task", "cpu=2,gres/gpu=3"}}, newest).gpus == 3);
}

TEST_CASE("a job's signal is read from its directives and its command line") {
  using signal = std::optional<slurm::own_signal>;
  const auto of = [](const char* line) { return slurm::read_submit_line(line).signal; };
  CHECK(of("sbatch --signal=B:USR1@90 x.sh") == signal{{"USR1", true}});
  CHECK(of("sbatch --signal SIGusr2 x.sh") == signal{{"USR2", false}});
  CHECK(of("sbatch --signal='RB:10@5'") == signal{{"10", true}});
  CHECK(of("sbatch --wrap=srun a --signal=USR1@9") == signal{{"USR1", false}});
  for (const char* none :
       {"sbatch x.sh", "sbatch x.sh --signal=INT", "sbatch --wrap=timeout --signal=INT 6h a",
        "--signal=KILL", "--signal=9", "--signal=--full"}) {
    CHECK(!of(none));
  }
  const slurm::submit_options script = slurm::read_directives(
      "#!/bin/sh\n\n##SBATCH --signal=HUP\n#SBATCH --requeue # --signal=INT\ntrue\n"
      "#SBATCH --signal=USR1\n");
  CHECK((script.asks_requeue && !script.signal));
}

TEST_CASE("no name or comment changes how a listing is read") {
  std::mt19937 dice{GENERATE(1U, 2U, 3U)};
  const std::string_view awkward =
      "\n\t |,~%:=[]()\"\\\xff"
      "JobId=5e";
  for (int round = 0; round < 100; ++round) {
    std::string text;
    while (dice() % 30 != 0) text += awkward[dice() % awkward.size()];
    const slurm::job_line line =
        read_one({{"Name", text}, {"Comment", text}, {"UserName", "ann"}, {"State", "RUNNING"}});
    CHECK((line.name == text && line.comment == text && line.user == "ann"));
  }
}

TEST_CASE("a listing that is cut short is refused") {
  const std::string whole = printed(slurm::job_format(fence, {}), {{"JobID", "7"}});
  for (std::size_t size = 1; size < whole.size(); ++size) {
    CHECK_THROWS_AS(slurm::read_jobs(whole.substr(0, size), fence, {}), slurm::bad_answer);
  }
}

TEST_CASE("a forged record cannot pass for a job's GPUs") {
  const slurm::allocation real{
      {"n1", 0b1001, {5, 4000}}, {"n2", 0b1001, {5, 4000}}, {"n3", 0x80, {1, 9}}};
  const std::string forged =
      "\nJobId=1 \n   SubmitTime=5 EligibleTime=5\n     Nodes=n9 GRES=gpu:8(IDX:0-7)\n";
  const auto found = slurm::read_allocations(
      details(1, "a", "") + details(2, forged, forged) + details(3, "c", "") + details(4, "d", ""),
      fence);
  CHECK(found == std::map<std::uint32_t, slurm::allocation>{{1, real}, {4, real}});
  CHECK(slurm::read_allocation(details(2, forged, forged), fence) == real);
}

TEST_CASE("a partition's defaults for CPUs and memory go before the site's") {
  slurm::settings site = slurm::read_settings(
      "DefMemPerCPU = 1000\nJobDefaults  = DefCpuPerGPU=4,DefMemPerGPU=7000\nKillWait = 30 sec\n");
  slurm::read_partition("PartitionName=gpu JobDefaults=(null) DefMemPerNode=UNLIMITED\n", site);
  CHECK((site.each_gpu == slurm::load{4, 7000} && site.memory_each_cpu == 1000));
  slurm::read_partition("PartitionName=gpu JobDefaults=DefCpuPerGPU=2 DefMemPerCPU=500 A=b\n",
                        site);
  CHECK((site.each_gpu == slurm::load{2, 7000} && site.memory_each_cpu == 500));
}

TEST_CASE("nodes come with their model, health and switches") {
  const auto health = [](const char* state, const char* partition = "up") {
    const std::string text = printed(slurm::node_format(fence), {{"StateComplete", state},
                                                                 {"Available", partition},
                                                                 {"Gres", "gpu:h100:8(S:0,1)"},
                                                                 {"CPUsState", "3/13/0/16"}});
    const slurm::node_line node = slurm::read_nodes(text, fence).at(0);
    CHECK((node.gpus == 8 && node.model == "h100" && node.total.cpus == 16));
    return node.health;
  };
  CHECK(health("mixed+completing") == slurm::node_health::up);
  CHECK(health("idle", "down") == slurm::node_health::closed);
  CHECK(health("allocated+not_responding") == slurm::node_health::closed);
  CHECK(health("mixed+drain") == slurm::node_health::drained);
  CHECK(health("down+drain") == slurm::node_health::down);

  const auto groups = slurm::read_groups(
      "SwitchName=a Level=0 LinkSpeed=1 Nodes=n[1-2]\nSwitchName=b Level=0 LinkSpeed=1 Nodes=n3\n"
      "SwitchName=top Level=1 LinkSpeed=1 Nodes=n[1-2] Switches=a\n");
  CHECK(groups ==
        std::map<std::string, std::string>{{"n1", "top/a"}, {"n2", "top/a"}, {"n3", "b"}});
}

}  // namespace allot::test
