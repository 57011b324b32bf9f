#include "daemon/command_handler.hpp"

#include <malloc.h>
#include <sys/resource.h>

#include "daemon/access.hpp"
#include "daemon/event_log.hpp"
#include "daemon/replica_requests.hpp"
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
  const bool as_json = asked.body.has("json");
  if (command == "ping") {
    caller.finish();
  } else if (command == "queue") {
    const queue_wishes wishes{job_filter{asked}, asked.body.has("all"), asked.body.has("expand"),
                              as_json};
    show_fresh(asked, [wishes](const daemon_view& daemon) { return queue_answer(daemon, wishes); });
  } else if (command == "status" && !host_.gpus().empty()) {
    show_fresh(asked, [=](const daemon_view& daemon) { return status_answer(daemon, as_json); });
  } else if (command == "usage") {
    caller.finish(usage_answer(look(), as_json));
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

void command_handler::explain(const request& asked) {
  const std::string label = asked.body.text("id");
  const bool as_json = asked.body.has("json");
  const std::optional<job_id> id = host_.id_of(label);
  const std::optional<job_entry> job =
      id ? host_.find_job(*id) : find_replica(host_, base_.config, label);
  if (!job) {
    const bool is_replica = read_replica_name(base_.config, label).has_value();
    throw input_error{(is_replica ? "there is no replica " : "there is no job ") +
                      in_quotes(label)};
  }
  const daemon_view daemon = look();
  const bool is_replica = job->id >= first_service_id;
  // Only the warnings say what has taken the GPUs out, or what a roll-out waits for.
  const std::optional<explanation> why =
      is_replica ? std::nullopt : host_.scheduler().explain(job->id);
  if (!as_json && (is_replica || (why && why->why == cause::drain)))
    asked.from->send(message{}.add("say", daemon.warnings));
  asked.from->finish(is_replica ? why_replica(daemon, *job, as_json)
                                : why_answer(daemon, *job, as_json));
}

void command_handler::show_fresh(const request& asked,
                                 std::function<std::string(const daemon_view&)> text) {
  host_.refresh(
      [this, from = asked.from, as_json = asked.body.has("json"), text = std::move(text)] {
        from->answer_with([&] {
          const daemon_view daemon = look();
          if (!as_json) from->send(message{}.add("say", daemon.warnings));
          from->finish(text(daemon));
        });
      });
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
  return serve_metrics(base_.loop, *port, [this] { return metrics_page(look()); });
}

}  // namespace allot::runtime
