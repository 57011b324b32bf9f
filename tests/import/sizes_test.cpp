#include "import/importing.hpp"
#include "study/import/imported.hpp"

namespace allot::test {
namespace {

using namespace allot::runtime;

/// Two jobs: `gpus` on each of four workers, and two GPUs on one.
std::string with_workers(const std::string& columns, const std::string& gpus = "8") {
  return "submit,duration," + columns + "\n0,100," + gpus + ",4\n5,100,2,1\n";
}

std::string notes_on(std::string_view text, const std::vector<column_choice>& choices = {}) {
  return all_lines(trace_in(text, {choices}).table.notes);
}

TEST_CASE("a job's GPUs may be the product of columns and numbers") {
  const auto [product, gpus] = GENERATE(table<std::string, int>({{"each*workers", 200},
                                                                 {"workers * each", 200},
                                                                 {"each:%*workers", 2},
                                                                 {"workers*each:%", 2},
                                                                 {"8*workers", 32},
                                                                 {"each*workers*0.5", 100}}));
  CAPTURE(product);
  CHECK(trace_in(with_workers("each,workers", "50"), {{{"gpus", product}}}).jobs.at(0).gpus ==
        gpus);
}

TEST_CASE("a product takes GRES, an empty count as one worker, and a column with * in its name") {
  const std::string text = "submit,duration,gres,n,a*b\n0,9,gpu:a100:4,2,3\n1,9,gpu:4,,3\n";
  const trace found = trace_in(text, {{{"gpus", "gres*n"}}});
  CHECK((found.jobs.at(0).gpus == 8 && found.jobs.at(1).gpus == 4));
  CHECK(mentions(found.table.columns.described(), "gpus=gres*n"));
  CHECK(trace_in(text, {{{"gpus", "a*b"}}}).jobs.at(0).gpus == 3);
}

TEST_CASE("seconds of CPU or GPU time are no count of them") {
  const trace timed = trace_in("submit,duration,cpu_s,gpu_s,gpus\n0,100,500,200,2\n");
  CHECK((timed.jobs.at(0).cpus == 0 && timed.jobs.at(0).gpus == 2));
  const trace counted = trace_in("submit,duration,CPU(s),GPU(s)\n0,100,5,2\n");
  CHECK((counted.jobs.at(0).cpus == 5 && counted.jobs.at(0).gpus == 2));
}

TEST_CASE("a wrong product names the cause") {
  const auto refusal = [](const column_choice& choice, const std::string& gpus = "8") {
    return refusal_of(with_workers("gpus,workers", gpus), {{choice}});
  };
  CHECK(mentions(refusal({"gpus", "gpus*wokers"}), "did you mean \"workers\"?"));
  CHECK(mentions(refusal({"gpus", "gpus*"}), "lacks a factor"));
  CHECK(mentions(refusal({"gpus", "2*4"}), "names no column"));
  CHECK(mentions(refusal({"gpus", "gpus*-1"}), "not above 0"));
  CHECK(mentions(refusal({"duration", "duration*60"}), "only gpus, cpus and memory_gib"));
  CHECK(mentions(refusal({"gpus", "workers*gpus"}, "many"), ":2: gpus: \"many\" is not a number"));
  CHECK(mentions(refusal({"gpus", "gpus*workers"}, "900000"), "over a million GPUs"));
}

TEST_CASE("a count of workers beside the GPUs gets the very flag that multiplies them") {
  const std::string workers = GENERATE(as<std::string>{}, "worker_num", "workers", "inst_num",
                                       "NNodes", "nodes", "Number of Nodes", "replica_count");
  CAPTURE(workers);
  const std::string text = with_workers("gpu_request," + workers);
  const std::string flag = "--map 'gpus=gpu_request*" + workers + "'";
  CHECK(mentions(refusal_of(text), flag + " (or --map gpus=gpu_request, if"));
  CHECK(mentions(notes_on(text, {{"gpus", "gpu_request"}}), flag));
  CHECK(mentions(notes_on(with_workers("gpus," + workers)), "--map 'gpus=gpus*" + workers));
  CHECK(!mentions(notes_on(text, {{"gpus", "gpu_request*" + workers}}), "--map"));
}

TEST_CASE("hundredths of a GPU for each worker lead to both corrections") {
  const std::string text = with_workers("plan_gpu,inst_num", "100");
  CHECK(mentions(refusal_of(text), "--map 'gpus=plan_gpu*inst_num'"));
  CHECK(mentions(notes_on(text, {{"gpus", "plan_gpu*inst_num"}}), "if hundredths, add :%"));
  CHECK(mentions(notes_on(text, {{"gpus", "plan_gpu:%"}}), "--map 'gpus=plan_gpu:%*inst_num'"));
}

TEST_CASE("no product is suggested where the GPUs are plainly those of the whole job") {
  CHECK(!mentions(notes_on(with_workers("gpus,node_num", "32")), "*"));
  CHECK(!mentions(notes_on(with_workers("gpus,node")), "*"));
  CHECK(!mentions(notes_on("submit,duration,gpus,workers\n0,9,8,1\n"), "*"));
  CHECK(!mentions(notes_on("id,submit,duration,gpus,nodes\na,0,9,16,2\n"), "*"));
  CHECK(!mentions(refusal_of(with_workers("total_gpus,workers")), "*"));
  CHECK(mentions(notes_on(with_workers("gpus,node_num", "32"), {{"gpus", "gpus*node_num"}}),
                 "if it counts all of a job's, use --map gpus=gpus"));
}

TEST_CASE("the summary says by how much rounding up inflates the total") {
  const auto summary = [](std::string_view text) {
    return all_lines(summary_lines({.history = trace_in(text)}));
  };
  CHECK(mentions(summary("submit,duration,gpus\n0,40h,0.25\n0,10h,1\n"),
                 "inflates the total by 150.0%, from 20.0 to 50.0 GPU-hours"));
  CHECK(!mentions(summary("submit,duration,gpus\n0,40h,3\n"), "inflates"));
}

TEST_CASE("CPUs and memory come from the usual columns, in their units") {
  const auto [columns, cells] = GENERATE(table<std::string, std::string>(
      {{"gpus|cpus|memory_gib", "2|12|48"},
       {"num_gpu|cpu_milli|memory_mib", "2|12000|49152"},
       {"gpus|CPU count|Memory (GB)", "2|12.0|48"},
       {"gpus|cpu_request|memory", "2|12000m|48Gi"},
       {"AllocTRES|NCPUS|ReqMem", "cpu=12,gres/gpu=2,mem=48G|1|1G"},
       {"AllocGRES|AllocCPUS|ReqMem", "gpu:2|12|4Gc"},
       {"AllocGRES|AllocCPUS|ReqMem|NNodes", "gpu:2|12|24576Mn|2"}}));
  CAPTURE(columns);
  const trace found = trace_in("submit|duration|" + columns + "\n0|60|" + cells + "\n");
  CHECK((found.jobs.at(0).cpus == 12 && found.jobs[0].memory_gib == 48));
}

TEST_CASE("CPUs and memory may be for each worker too") {
  const std::string text = "submit,duration,gpus,workers,cpus,mem\n0,9,1,4,600,2048\n";
  CHECK(mentions(notes_on(text, {{"gpus", "gpus*workers"}}), "add --map 'cpus=cpus*workers'"));
  CHECK(mentions(jobs_from(text, {{{"cpus", "cpus:%*workers"}, {"memory_gib", "mem:MiB*workers"}}}),
                 "cpus,memory_gib\nj1,0,9,1,default,24,8\n"));
}

TEST_CASE("CPUs or memory that cannot be read get a note, and stop no import") {
  const std::string text = "submit,duration,gpus,cpus,memory\n0,9,1,lots,4096\n1,9,1,-2,1\n";
  CHECK(jobs_from(text) == "id,submit,duration,gpus,account\nj1,0,9,1,default\nj2,1,9,1,default\n");
  CHECK(mentions(notes_on(text), ":2: cpus: \"lots\" is not a number. That leaves 2 jobs with no"));
  CHECK(mentions(notes_on("submit;duration;gpus;memory_mib\n0;9;1;4.096\n"), "add --decimal"));
  CHECK(mentions(notes_on(text), "has no unit; add --map memory_gib=memory:MiB"));
}

}  // namespace
}  // namespace allot::test
