#include "import/importing.hpp"
#include "study/import/imported.hpp"

namespace allot::test {
namespace {

using namespace allot::runtime;
using weight_map = decltype(budget_guess::weights);

/// Such as `2x8 1x4:H100`.
std::string cluster_for(std::string_view text) {
  std::string shape;
  for (const node_guess& group : guess_cluster(trace_in(text))) {
    shape += (shape.empty() ? "" : " ") + std::to_string(group.count) + "x" +
             std::to_string(group.gpus) + (group.model.empty() ? "" : ":") + group.model;
  }
  return shape;
}

TEST_CASE("the cluster is the most that jobs held at once, and fits each job") {
  const std::string header = "submit,start,duration,gpus,nodes\n";
  CHECK(cluster_for(header + "0,0,10,4,1\n0,5,10,8,2\n0,10,10,2,1\n") == "3x4");
  CHECK(cluster_for(header + "0,0,10,4,1\n0,10,10,5,5\n") == "5x4");
  CHECK(cluster_for(header + "0,0,10,200,1\n") == "4x64");
  CHECK(cluster_for("id,submit,duration,gpus,model\na,0,1,9,H100|A100\nb,0,1,1,\n") ==
        "1x8 2x8:H100");
  CHECK(cluster_for("; MaxProcs: 30\n1 0 0 9 1 -1 -1 1 -1 -1 1 1 1 -1 1 -1 -1 -1\n") == "4x8");
}

TEST_CASE("with no start times, a short burst does not size the cluster") {
  CHECK(cluster_for("submit,duration,gpus\n0,100,8\n0,100,8\n0,5,8\n0,5,8\n") == "2x8");
  CHECK(cluster_for("submit,duration,gpus\n0,100,8\n0,100,8\n0,15,8\n0,5,8\n") == "3x8");
}

TEST_CASE("shares follow use, and only leaves have jobs") {
  trace found = trace_in("submit,duration,gpus,account\n0,1h,2,a/x\n1,1h,1,a\n2,1h,1,/b*\n");
  CHECK(guess_budgets(found, {}).weights ==
        weight_map{{"a", 75}, {"a/_own", 25}, {"a/x", 50}, {"b_", 25}});
  CHECK(found.jobs[1].account == "a/_own");
}

TEST_CASE("shares from sshare keep Slurm's tree, in either of its layouts") {
  const std::string listing =
      GENERATE(as<std::string>{},
               "Account|User|RawShares|NormShares\nroot|||0.0\n root|root|1|0.1\n lab||60|0.5\n"
               "  pool||parent|0.5\n   nlp||7|0.7\n    nlp|ada|5|0.6\n    nlp|bo|2|0.2\n"
               "  vision||3|0.3\n   vision|cy|parent|0.3\n ops||20|0.2\n",
               "Account          User RawShares\n---------- ---------- ---------\nroot\n"
               " root            root         1\n lab                         60\n"
               "  pool                   parent\n   nlp                        7\n"
               "    nlp           ada         5\n    nlp            bo         2\n"
               "  vision                      3\n   vision          cy    parent\n"
               " ops                         20\n");
  trace found = trace_in(
      "submit,duration,gpus,account,user\n0,1,1,nlp,ada\n1,1,1,nlp,new\n2,1,1,vision,cy\n"
      "3,1,1,gone,dee\n4,1,1,root,root\n");
  CHECK(guess_budgets(found, slurm_shares{listing, "shares.txt"}).weights ==
        weight_map{{"gone", 1},
                   {"lab", 60},
                   {"lab/nlp", 7},
                   {"lab/nlp/ada", 5},
                   {"lab/nlp/new", 2},
                   {"lab/vision", 3},
                   {"root", 1}});
  CHECK(found.jobs[0].account == "lab/nlp/ada");
  CHECK(mentions(all_lines(found.table.notes), "the shares do not list \"gone\""));
}

TEST_CASE("a wrong listing of shares names the cause") {
  const auto refusal = [](std::string_view text) {
    return message_of<input_error>([&] { slurm_shares{text, "shares.txt"}; });
  };
  CHECK(mentions(refusal("Account|User\nlab|\n"), "sshare -a -P"));
  CHECK(mentions(refusal("Account|RawShares\nlab|-3\n"), ":2: RawShares: \"-3\""));
  std::string deep = "Account|RawShares\n";
  for (std::size_t level = 0; level < 17; ++level) deep += std::string(level, ' ') + "a|1\n";
  CHECK(mentions(refusal(deep), "over 16 levels"));
}

}  // namespace
}  // namespace allot::test
