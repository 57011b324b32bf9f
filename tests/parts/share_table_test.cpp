#include <allot/parts/share_table.hpp>

#include "support/catch.hpp"

namespace allot::test {
namespace {

double share_of(const std::vector<budget>& lines, std::string_view account) {
  account_tree tree;
  const share_table table{lines, tree};
  return table.of(tree.find(account).value());
}

std::string error_in(const std::vector<budget>& lines) {
  return message_of<config_error>([&] { share_of(lines, ""); });
}

TEST_CASE("percentages are of the whole cluster, and weights split the rest") {
  const std::vector<budget> lines{
      {"a", 60_percent}, {"a/x", 35_percent}, {"a/y", 1}, {"a/z", 4}, {"b", 1}};
  CHECK(near(share_of(lines, "a/x"), 0.35));
  CHECK(near(share_of(lines, "a/y"), 0.05));
  CHECK(near(share_of(lines, "b"), 0.4));
}

TEST_CASE("an unlisted parent has the sum of its children if all are percentages, else weight 1") {
  CHECK(near(share_of({{"a/x/p", 10_percent}, {"a/y", 20_percent}, {"b", 1}}, "a"), 0.3));
  CHECK(near(share_of({{"a/x", 10_percent}, {"a/y", 1}, {"b", 3}}, "a/y"), 0.15));
}

TEST_CASE("what no line claims is unassigned") {
  account_tree tree;
  const std::vector<budget> lines{{"a", 70_percent}};
  CHECK(near(share_table{lines, tree}.unassigned(account_id::root), 0.3));
}

TEST_CASE("budgets that cannot work are errors") {
  CHECK(mentions(error_in({{"a", 20_percent}, {"a/x", 30_percent}}),
                 "add up to 30%, but it has 20%"));
  CHECK(mentions(error_in({{"a", -1}}), "weight from 0"));
  CHECK(mentions(error_in({{"a", 1}, {"a", 2}}), "twice"));
  CHECK(mentions(error_in({{"a/*", 5_percent}}), "needs a weight"));
  CHECK(mentions(error_in({{"*/a", 1}}), "last part"));
  CHECK(mentions(error_in({{"a", 1, NAN}}), "needs a cap"));
  CHECK(
      near(share_of({{"a", 33.3_percent}, {"b", 33.3_percent}, {"c", 33.4_percent}}, "c"), 0.334));
}

}  // namespace
}  // namespace allot::test
