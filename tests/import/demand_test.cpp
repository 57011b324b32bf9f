#include "import/importing.hpp"
#include "study/import/service_demand.hpp"

namespace allot::test {
namespace {

using namespace allot::runtime;

request_rates rates_in(std::string_view text) { return read_rates(text, "rates.txt", {}, {}); }

std::string demand_from(std::string_view text, const std::optional<std::string>& service = {}) {
  return demand_text(demand_for(rates_in(text), {.rate = 10, .gpus = 2}, service, {}));
}

std::string refusal_of_rates(std::string_view text) {
  return message_of<input_error>([&] { demand_from(text); });
}

std::string matrix(const std::string& series) {
  return R"({"status":"success","data":{"resultType":"matrix","result":[)" + series + "]}}";
}

TEST_CASE("rates become whole replicas, in any of their forms") {
  const std::string text = GENERATE(
      as<std::string>{}, "time,service,rate\n0,chat,10\n1h,chat,1200\n2h,chat,10.5\n3h,chat,20\n",
      "sep=;\n\"Series\";\"Time\";\"Value\"\n\"chat\";\"2026-03-04T03:00:00+01:00\";10.5\n"
      "\"chat\";\"2026-03-04T01:00:00+01:00\";10\n\"chat\";\"2026-03-04T02:00:00+01:00\";1,200\n"
      "\"chat\";\"2026-03-04T04:00:00+01:00\";null\n",
      "\"Time\",\"chat\",Remarks\n1772582400000,10 req/s,\n1772586000000,1.20K req/s,launch\n"
      "1772589600000,10.5 req/s,\n",
      matrix(R"({"metric":{"job":"vllm","model_name":"chat"},"values":)"
             R"([[1772582400,"10"],[1772586000,"1.2e3"],[1772589600,"10.5"]]})"));
  CAPTURE(text);
  CHECK(demand_from(text) == "time,service,gpus\n0,chat,2\n3600,chat,240\n7200,chat,4\n");
}

TEST_CASE("the peak, the mean and what a reservation idles count time, not samples") {
  const auto services =
      demand_for(rates_in("time,rate\n0,1.1\n1h,0.2\n2h,0.2\n5h,0.5\n"), {.rate = 0.1}, {}, {});
  REQUIRE(services.size() == 1);
  CHECK((services[0].curve.peak() == 11 && services[0].curve.repeat == 6h));
  CHECK(near(services[0].mean_gpus(), (11 + 2 * 4 + 5) / 6.0));
  CHECK(near(services[0].idle_gpu_hours(), 11 * 6 - 24));
  CHECK(near(services[0].idle_share(), 42.0 / 66));
}

TEST_CASE("series add up before they are rounded, and one that stops counts no longer") {
  const std::string pods =
      matrix(R"({"metric":{"app":"x","pod":"a"},"values":[[0,"4"],[60,"4"]]},)"
             R"({"metric":{"app":"x","pod":"b"},"values":[[0,"5"],[60,"7"],[120,"7"]]})");
  CHECK(demand_from(pods, "chat") == "time,service,gpus\n0,chat,2\n60,chat,4\n120,chat,2\n");
  CHECK(demand_from(pods) == "time,service,gpus\n0,a,2\n120,a,0\n0,b,2\n");
  CHECK(mentions(all_lines(rates_in(pods).notes), "\"a\": the samples stop early"));
}

/// Rows of the long form, at these seconds. The rate is 10, or else rises and falls by turns.
std::string rows_of(const std::string& name, const std::vector<int>& times, bool changes = false) {
  std::string text;
  for (std::size_t at = 0; at < times.size(); ++at) {
    text += std::to_string(times[at]) + "," + name + (changes && at % 2 > 0 ? ",9\n" : ",10\n");
  }
  return text;
}

/// Those rows, beside a service that is sampled each minute for an hour.
std::string beside_steady(const std::string& rows) {
  std::vector<int> minutes;
  for (int second = 0; second < 3600; second += 60) minutes.push_back(second);
  return "time,service,rate\n" + rows_of("steady", minutes) + rows;
}

TEST_CASE("in the long form, a series that was sampled ends one step after its last sample") {
  const auto [rows, end] = GENERATE(table<std::string, std::string>(
      {{rows_of("pod", {0, 60, 120}), "180"},
       {rows_of("pod", {0, 300, 600, 900, 1200}, true), "1500"},
       {rows_of("pod", {0, 61, 119, 180, 300, 360}), "421"},
       {rows_of("pod", {600, 660}, true), "720"},
       {rows_of("pod", {600}), "660"},
       {rows_of("pod", {0, 60, 120}) + "180,pod,\n240,pod,null\n", "180"}}));
  CAPTURE(rows);
  CHECK(mentions(demand_from(beside_steady(rows)), "\n" + end + ",pod,0\n"));
  CHECK(mentions(all_lines(rates_in(beside_steady(rows)).notes),
                 "\"pod\": the samples stop early, and count as 0"));
}

TEST_CASE("in the long form, a series that records only changes holds its last rate") {
  const std::string rows = GENERATE(rows_of("set", {0}), rows_of("set", {0, 600}, true),
                                    rows_of("set", {0, 600, 1200}, true),
                                    rows_of("set", {0, 60, 120, 900, 1020, 2000}, true));
  CAPTURE(rows);
  const std::string text = GENERATE_COPY(
      beside_steady(rows), "time,service,rate\n" + rows + rows_of("other", {0, 500, 90'000}, true));
  CHECK(!mentions(demand_from(text), "set,0"));
  CHECK(mentions(all_lines(rates_in(text).notes), "\"set\": the samples stop early, but seem"));
}

TEST_CASE("a series that is sampled more seldom than the others has not ended") {
  const std::string text = beside_steady(rows_of("slow", {0, 1000, 2000, 3000}));
  CHECK(!mentions(demand_from(text), "slow,0"));
  CHECK(rates_in(text).notes.empty());
}

TEST_CASE("beside jobs, demand keeps its time of day") {
  const request_rates rates = rates_in("time,rate\n2026-03-04 00:00,1\n2026-03-04 12:00,5\n");
  const instant evening_before = rates.from - 30h;
  CHECK(demand_text(demand_for(rates, {}, "chat", evening_before)) ==
        "time,service,gpus\n0,chat,5\n21600,chat,1\n64800,chat,5\n");
}

TEST_CASE("rates that cannot be right name the cause") {
  CHECK(mentions(refusal_of_rates("time,rate\n0,1\n1,NaN\n"), ":3: rate: \"NaN\" is not a number"));
  CHECK(mentions(refusal_of_rates("time,rate\n0,1\n1,-2\n"), "negative"));
  CHECK(mentions(refusal_of_rates("time,rate\n0,1\n1,1e300\n"), "over a million GPUs"));
  CHECK(mentions(refusal_of_rates("time,rate\n0,1 req/s\n1,2 req/m\n"), "another unit"));
  CHECK(mentions(refusal_of_rates("time,zone,rate\n0,a,1\n0,b,2\n"), "--map service=COLUMN"));
  CHECK(mentions(refusal_of_rates("time,rate\n0,1\n"), "two times"));
  CHECK(mentions(refusal_of_rates("sample_time,rate\n0,1\n"), "--map time=sample_time"));
  CHECK(mentions(refusal_of_rates(matrix("")), "no series"));
  CHECK(mentions(refusal_of_rates(matrix(R"({"value":[0,"1"]})")), "query_range"));
  CHECK(mentions(refusal_of_rates(matrix(R"({"values":[[5,"+Inf"]]})")), "at 5: \"+Inf\" is not"));
  CHECK(mentions(refusal_of_rates(matrix(R"({"metric":{"__name__":"hits_total"},"values":[]})")),
                 "rate(hits_total[5m])"));
  CHECK(mentions(refusal_of_rates(R"({"status":"error","error":"too many points"})"), "too many"));
  CHECK(mentions(refusal_of_rates(R"({"data":)"), "not the JSON of a Prometheus range query"));
  CHECK(mentions(refusal_of_rates(std::string(100'000, '[')), "over 16 levels"));
}

}  // namespace
}  // namespace allot::test
