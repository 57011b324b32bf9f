#include "hosts/slurm/client.hpp"

#include <fmt/format.h>

#include "hosts/slurm/notation.hpp"
#include "text/input_error.hpp"
#include "text/text.hpp"

namespace allot::runtime::slurm {
namespace {

constexpr std::size_t largest_answer = std::size_t{1} << 30;

/// A cycle does not wait long for slurmdbd, where it can do without the answer.
constexpr duration database_patience = std::chrono::seconds{3};

bool asks_database(const launch& what) { return what.command[0].starts_with("sacct"); }

std::string failure_of(const launch& what, const command_result& result) {
  const auto shown = std::span{what.command}.first(std::min<std::size_t>(what.command.size(), 3));
  const std::string_view said = result.err.empty() ? result.out : result.err;
  const std::string cause = result.timed_out ? "it did not answer in time"
                            : said.empty()   ? fmt::format("exit code {}", result.exit_code)
                                             : std::string{said.substr(0, said.find('\n'))};
  return printable(fmt::format("`{:.60}` failed: {:.200}", joined(shown, " "), cause));
}

/// Waits for one request to Slurm, while there is nobody else to serve. Returns its trouble.
std::string wait_for(const std::string& partition,
                     const std::function<void(client&, const client::listener&)>& ask) {
  event_loop loop;
  client slurm{loop, partition};
  std::string trouble = "interrupted";
  loop.post([&] {
    ask(slurm, [&](const std::string& found) {
      trouble = found;
      loop.stop();
    });
  });
  loop.run();
  return trouble;
}

}  // namespace

void client::survey(listener done) {
  done_ = std::move(done);
  surveyor_.begin();
  next_query();
}

void client::next_query() {
  std::optional<query> asked = surveyor_.next();
  if (!asked) return finish();
  ++queries_;
  run(asked->what, asked->optional,
      [this, asked = *asked, began = wall_time()](const command_result& result) {
        try {
          if (!succeeded(result)) throw bad_answer{failure_of(asked.what, result)};
          surveyor_.took(wall_time() - began);
          asked.read(result.out);
        } catch (const bad_answer& wrong) {
          if (!asked.optional || (result.timed_out && !asks_database(asked.what)))
            trouble_ = wrong.what();
        }
        if (trouble_.empty()) return next_query();
        surveyor_.failed();
        finish();
      });
}

void client::carry_out(std::vector<order> orders, duration fresh_for, listener done) {
  done_ = std::move(done);
  to_do_.assign(std::make_move_iterator(orders.begin()), std::make_move_iterator(orders.end()));
  stale_at_ = wall_time() + fresh_for;
  next_step(0);
}

void client::next_step(std::size_t step) {
  if (to_do_.empty() || (step == 0 && wall_time() > stale_at_)) return finish();
  ++(to_do_.front().only_asks ? queries_ : changes_);
  run(to_do_.front().steps.at(step), to_do_.front().only_asks,
      [this, step](const command_result& result) {
        const order& current = to_do_.front();
        if (succeeded(result) && step + 1 < current.steps.size()) return next_step(step + 1);
        if (!succeeded(result) && !current.only_asks)
          trouble_ = failure_of(current.steps[step], result);
        if (current.done) current.done(result, wall_time());
        to_do_.pop_front();
        next_step(0);
      });
}

void client::run(const launch& what, bool is_optional,
                 const std::function<void(const command_result&)>& done) {
  const duration patience = is_optional && asks_database(what) ? database_patience : patience_;
  try {
    running_ = run_in_background(loop_, what, patience, largest_answer, done);
  } catch (const std::system_error& failure) {
    running_ = loop_.after(
        {}, [done, cause = std::string{failure.what()}] { done({.exit_code = 1, .err = cause}); });
  }
}

void client::finish() { std::exchange(done_, {})(std::exchange(trouble_, {})); }

snapshot look_at(const std::string& partition) {
  if (partition.empty() || partition.find(',') != std::string::npos) {
    throw input_error{"name one Slurm partition, not " + in_quotes(partition)};
  }
  snapshot seen;
  const std::string trouble = wait_for(partition, [&](client& slurm, const client::listener& done) {
    slurm.survey([&seen, &slurm, done](const std::string& found) {
      seen = slurm.take();
      done(found);
    });
  });
  if (!trouble.empty()) throw bad_answer{trouble};
  if (seen.nodes.empty()) {
    throw input_error{"Slurm has no partition " + in_quotes(partition) + " with GPUs; see sinfo"};
  }
  return seen;
}

std::string carry_out_all(std::vector<order> orders) {
  return wait_for("", [&](client& slurm, const client::listener& done) {
    slurm.carry_out(std::move(orders), max_time, done);
  });
}

}  // namespace allot::runtime::slurm
