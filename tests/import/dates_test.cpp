#include "formats/values.hpp"
#include "support/catch.hpp"

namespace allot::test {
namespace {

using namespace allot::runtime;

TEST_CASE("a date may name its month") {
  const std::string text =
      GENERATE(as<std::string>{}, "4 Mar 2026 15:30", "04-MAR-26 3:30 PM",
               "4. March 2026, 15:30:00", "March 4th, 2026 at 3:30pm", "Mar 4, 2026 @ 15:30:00.000",
               "Wed Mar  4 15:30:00 2026", "Wed Mar  4 07:30:00 PST 2026",
               "Wed, 04 Mar 2026 16:30:00 +0100", "2026-Mar-04 15:30", "04/Mar/2026:15:30:00 +0000",
               "20260304T153000Z", "20260304153000", "2026-03-04 16:30:00 +0100 CET");
  CAPTURE(text);
  CHECK(looks_like_date(text));
  CHECK(parse_date(text).time == 1'772'638'200s);
}

TEST_CASE("the usual forms of a date and a clock are checked like any other") {
  CHECK(parse_date("2026-03-04T15:30:00").time == 1'772'638'200s);
  CHECK(parse_date("2016-12-31 23:59:60").time == parse_date("2017-01-01 00:00:00").time);
  for (const char* text : {"2026-02-29T15:30:00", "2026-03-04T24:00:00", "2026-03-04T15:60:00",
                           "2026-0x-04T15:30:00", "1969-03-04T15:30:00", "2026-03-04x15:30:00"}) {
    CAPTURE(text);
    CHECK_THROWS_AS(parse_date(text), value_error);
  }
  CHECK(plain_clock("99:59:59") == 100h - 1s);
  CHECK_FALSE((plain_clock("00:60:00") || plain_clock("0x:00:00") || plain_clock("-1:00:00")));
}

TEST_CASE("a date with no year, or a zone of several meanings, is refused") {
  const std::string text = GENERATE(as<std::string>{}, "4 Mar 15:10:20", "Mar 4 15:30:00",
                                    "Mar 2026", "31 Apr 2026", "4 Ma 2026", "2026-03-04 15:30 CST");
  CAPTURE(text);
  CHECK_THROWS_AS(parse_date(text), value_error);
}

}  // namespace
}  // namespace allot::test
