#include "daemon/command_handler.hpp"

#include <malloc.h>
#include <sys/resource.h>

#include "daemon/access.hpp"
#include "daemon/event_log.hpp"
#include "daemon/replica_requests.hpp"
#include "os/console.hpp"
#include "os/http.hpp"
#include "text/input_error.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

/// Each client and each running job holds a few files, and the usual limit is 1,024.
void allow_many_files() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 65536));
  ::setrlimit(RLIMIT_NOFILE, &files);
}

void check_caller(const request& asked, const std::string& command, const serve_options& options) {
  const identity& who = asked.from->who();
  if (::geteuid() != 0 && who.uid != ::geteuid()) {
    throw std::runtime_error{"this daemon is not root, so it serves only its own user"};
  }
  const std::int64_t version = asked.body.number("protocol").value_or(0);
  if (version < protocol_version || version > newest_protocol_version) {
    throw std::runtime_error{"the daemon is another version of allot; restart it, or use that one"};
  }
  for (const std::string_view guarded : {"drain", "restore", "reload", "demand"}) {
    if (command != guarded || is_admin(who, options)) continue;
    throw std::runtime_error{"only an administrator may use `allot " + command + "`, and " +
                             who.name + " is not under admins in [runtime]"};
  }
}

void check_takes_bookings(const host& served, const serve_config& config) {
  if (served.takes_bookings() || config.options.bookings.empty()) return;
  throw input_error{config.file, config.options.bookings[0].line,
                    "[[bookings]] are for one machine; under Slurm, set nodes aside with scontrol "
                    "create reservation"};
}

job_entry entry_called(host& served, const serve_config& config, const std::string& label) {
  const std::optional<job_id> id = served.id_of(label);
  if (auto found = id ? served.find_job(*id) : find_replica(served, config, label)) {
    return *std::move(found);
  }
  const bool is_replica = read_replica_name(config, label).has_value();
  throw input_error{(is_replica ? "there is no replica " : "there is no job ") + in_quotes(label)};
}

/// Scrapers are of no known user, so they take their turns as one.
constexpr auto any_scraper = static_cast<uid_t>(-1);

}  // namespace

command_handler::command_handler(daemon_base& base, host& served)
    : base_{base},
      host_{served},
      demand_{base.loop, base.store, base.config, served},
      balancers_{base.loop, base.config, served},
      bookings_{base.store, served},
      metrics_{open_metrics(base.config.options.metrics)},
      requests_{serve_requests(base.loop, base.folder.listen(),
                               [this](request& asked) { answer(asked); })} {
  check_takes_bookings(served, base.config);
  allow_many_files();
  never_wait_to_tell();
  demand_.follow();
}

void command_handler::answer(request& asked) {
  const std::string command = asked.body.text("command");
  check_caller(asked, command, base_.config.options);
  // The answer about a long queue takes tens of megabytes, which malloc would keep for good.
  next_trim_ = base_.loop.after(std::chrono::seconds{1}, [] { ::malloc_trim(0); });
  client& caller = *asked.from;
  if (command == "ping") {
    caller.finish();
  } else if (command == "queue") {
    show_queue(asked);
  } else if (command == "status" && !host_.gpus().empty()) {
    show_status(asked);
  } else if (command == "usage") {
    show_usage(asked);
  } else if (command == "why") {
    explain(asked);
  } else if (command == "cancel" && asked.body.has("replica")) {
    cancel_replicas(host_, base_.config, asked);
  } else if (command == "demand") {
    const std::int64_t gpus = asked.body.number("gpus").value_or(-1);
    if (gpus < 0 || gpus > max_cluster_gpus) throw input_error{"demand is 0 to 1,000,000 GPUs"};
    demand_.set(asked.body.text("service"), static_cast<int>(gpus));
    base_.store.flush();
    caller.finish();
  } else if (command == "reload") {
    reload();
    log_event(caller.who().name + " reloaded the config");
    caller.finish();
  } else {
    host_.handle(asked);
  }
}

void command_handler::show_queue(const request& asked) {
  const queue_wishes wishes{job_filter{asked}, asked.body.has("all"), asked.body.has("expand"),
                            asked.body.has("json"), foresight_of(asked)};
  const auto read = wishes.ended ? host_.stored_jobs() : nullptr;
  show_fresh(asked, [this, wishes, read, peer = asked.from]() -> side_work::task {
    auto stored = read ? read() : std::deque<job_entry>{};
    if (!stored) return {};
    return [wishes, stored = base_.aside.keep(*std::move(stored)),
            daemon = look_for(*peer, wishes.as_json)] {
      return queue_answer(daemon, wishes, *stored);
    };
  });
}

void command_handler::show_status(const request& asked) {
  show_fresh(asked, [this, as_json = asked.body.has("json"), peer = asked.from] {
    return [as_json, daemon = look_for(*peer, as_json)] {
      return last_message(status_answer(daemon, as_json));
    };
  });
}

void command_handler::show_usage(const request& asked) {
  const auto read = host_.unfunded_since(wall_time() - base_.config.setup.options.ledger.window);
  const bool as_json = asked.body.has("json");
  base_.aside.answer(asked.from, [this, read, as_json]() -> side_work::task {
    std::optional<hours_by_account> unfunded = read ? read() : std::nullopt;
    if (read && !unfunded) return {};
    return [as_json, unfunded = std::move(unfunded), daemon = look()] {
      return last_message(usage_answer(daemon, unfunded, as_json));
    };
  });
}

void command_handler::explain(const request& asked) {
  const std::string label = asked.body.text("id");
  const bool as_json = asked.body.has("json");
  const foresight ahead = foresight_of(asked);
  const auto prepare = [this, label, as_json, ahead, peer = asked.from]() -> side_work::task {
    const job_entry job = entry_called(host_, base_.config, label);
    if (job.id < first_service_id) {
      return [=, daemon = look()] { return why_answer(daemon, job, ahead, as_json); };
    }
    // Only the warnings say what a roll-out waits for.
    return [job, as_json, daemon = look_for(*peer, as_json)] {
      return last_message(why_replica(daemon, job, as_json));
    };
  };
  base_.aside.answer(asked.from, prepare);
}

void command_handler::show_fresh(const request& asked, const side_work::preparation& prepare) {
  host_.refresh([this, peer = asked.from, prepare] { base_.aside.answer(peer, prepare); });
}

daemon_view command_handler::look_for(client& peer, bool as_json) {
  daemon_view daemon = look();
  if (!as_json) peer.send(message{}.add("say", daemon.warnings));
  return daemon;
}

/// An idle scheduler's clock stands still, so this first brings it up to now.
daemon_view command_handler::look() {
  if (host_.scheduler().reconsider(wall_time())) host_.wake();
  daemon_view daemon{host_, base_.config, demand_.levels(), host_.warnings()};
  for (const std::string& more : demand_.warnings()) daemon.warnings.push_back(more);
  for (const std::string& more : balancers_.warnings()) daemon.warnings.push_back(more);
  for (const std::string& more : host_.roster().warnings()) daemon.warnings.push_back(more);
  for (const std::string& more : bookings_.warnings()) daemon.warnings.push_back(more);
  return daemon;
}

/// All that can fail comes before any change.
void command_handler::reload() {
  serve_config& config = base_.config;
  if (config.file.empty()) throw input_error{"the daemon was started with no --config to reload"};
  serve_config next =
      read_serve_config(config.file, host_.scheduler().view().cluster(), config.started);
  if (next.setup.policy != config.setup.policy) {
    throw input_error{config.file, 0, "a new policy needs a restart of the daemon; jobs go on"};
  }
  next.check_services();
  host_.check(next);
  check_takes_bookings(host_, next);
  const bool same_port = next.options.metrics == config.options.metrics;
  subscription metrics = same_port ? metrics_ : open_metrics(next.options.metrics);
  try {
    bookings_.reconfigure(next);
  } catch (const config_error& wrong) {
    throw input_error{config.file, 0, wrong.what()};
  }
  config = std::move(next);
  metrics_ = std::move(metrics);
  demand_.follow();
  host_.reloaded();
  host_.wake();
}

subscription command_handler::open_metrics(std::optional<int> port) {
  if (!port) return {};
  const auto prepare = [this] {
    return [daemon = look()] { return last_message(metrics_page(daemon)); };
  };
  return serve_metrics(base_.loop, *port, [this, prepare](const page_receiver& deliver) {
    base_.aside.start(any_scraper, prepare, [deliver](const message& page) {
      if (page.number("exit") == 0) return deliver(page.text("out"));
      tell("cannot give metrics: " + page.text("say"));
      deliver(std::nullopt);
    });
  });
}

}  // namespace allot::runtime
