// allot._native: the functions of allot.h, with Python's values. allot/_scheduler.py is their face.

#include "arguments.hpp"
#include "decisions.hpp"

namespace allot::python {
namespace {

struct freer {
  void operator()(void* answer) const { allot_free(answer); }
  void operator()(allot_scheduler* scheduler) const { allot_close(scheduler); }
};

template <class Value>
using owned = std::unique_ptr<Value, freer>;

struct scheduler {
  owned<allot_scheduler> inner;
};

void check(allot_error* error) {
  if (const owned<allot_error> freed{error}) raise(error->code, error->message);
}

/// Calls a function whose last argument is where its answer goes.
template <class Answer>
Answer answer_of(auto call, auto... given) {
  Answer made{};
  check(call(given..., &made));
  return made;
}

nb::str json_of(auto call, auto... given) {
  return nb::str{owned<char>{answer_of<char*>(call, given...)}.get()};
}

scheduler made_by(auto call, auto given) {
  return {owned<allot_scheduler>{answer_of<allot_scheduler*>(call, given)}};
}

scheduler copy(const scheduler& self) { return made_by(allot_copy, self.inner.get()); }

template <class /*Value*/>
using any_value = nb::handle;

/// A method that takes the time and then the arguments of `call`, which errors give these names.
template <class... Values>
void add_event(nb::class_<scheduler>& to, const char* name,
               allot_error* (*call)(allot_scheduler*, std::int64_t, Values...), auto... names) {
  const auto method = [=](scheduler& self, std::int64_t now, any_value<Values>... given) {
    [[maybe_unused]] arguments held;
    check(call(self.inner.get(), now, held.read<Values>(given, names)...));
  };
  to.def(name, method, nb::arg("now"), nb::arg(names).none()...);
}

void add_health(nb::class_<scheduler>& to, const char* name, decltype(&allot_drain) call) {
  const auto method = [call](scheduler& self, std::int64_t now, nb::handle node, nb::handle gpus) {
    arguments held;
    check(call(self.inner.get(), now, held.read<std::uint32_t>(node, "node"), held.mask(gpus)));
  };
  to.def(name, method, nb::arg("now"), nb::arg("node"), nb::arg("gpus").none());
}

void extend(scheduler& self, std::int64_t now, nb::handle job, nb::handle min_runtime,
            nb::handle time_limit) {
  const auto longer = [](nb::handle given, const char* name) {
    return arguments::not_zero(arguments::length(given, name), given, name);
  };
  check(allot_extend(self.inner.get(), now, arguments{}.read<const char*>(job, "job"),
                     longer(min_runtime, "min_runtime"), longer(time_limit, "time_limit")));
}

nb::bytes snapshot(const scheduler& self) {
  void* bytes = nullptr;
  const auto length = answer_of<std::size_t>(allot_snapshot, self.inner.get(), &bytes);
  return nb::bytes{owned<void>{bytes}.get(), length};
}

nb::str replay(nb::handle config, nb::handle jobs_csv, nb::handle jobs_path) {
  const auto let_threads_run = [](auto... given) {
    const nb::gil_scoped_release released;
    return allot_replay(given...);
  };
  arguments held;
  return json_of(let_threads_run, held.read<const allot_config*>(config, "config"),
                 held.read<const char*>(jobs_csv, "jobs"), held.path(jobs_path));
}

void add_events(nb::class_<scheduler>& to) {
  add_event(to, "reconfigure", allot_reconfigure, "config");
  add_event(to, "submit", allot_submit, "job");
  add_event(to, "amend", allot_amend, "job");
  add_event(to, "cancel", allot_cancel, "job");
  add_event(to, "hold", allot_hold, "job");
  add_event(to, "lift_hold", allot_lift_hold, "job");
  add_event(to, "released", allot_released, "job", "attempt", "outcome");
  add_event(to, "set_idle", allot_set_idle, "job", "attempt", "idle");
  add_event(to, "reconsider", allot_reconsider);
  add_event(to, "remove_node", allot_remove_node, "node");
  add_event(to, "set_taken", allot_set_taken, "node", "cpus", "memory_gib");
  add_event(to, "book", allot_book, "booking");
  add_event(to, "cancel_booking", allot_cancel_booking, "id");
  add_event(to, "demand", allot_demand, "service", "gpus");
  add_event(to, "set_outdated", allot_set_outdated, "service", "attempt");
  add_event(to, "set_ready", allot_set_ready, "service", "attempt", "serves");
  add_event(to, "adopt", allot_adopt, "job", "past");
  add_event(to, "adopt_replica", allot_adopt_replica, "service", "attempt", "run");
  add_event(to, "seed_usage", allot_seed_usage, "use");
  add_health(to, "drain", allot_drain);
  add_health(to, "fail", allot_fail);
  add_health(to, "restore", allot_restore);
  to.def("extend", extend, nb::arg("now"), nb::arg("job"), nb::arg("min_runtime").none(),
         nb::arg("time_limit").none());
  to.def("add_node", [](scheduler& self, std::int64_t now, nb::handle node) {
    return answer_of<std::uint32_t>(allot_add_node, self.inner.get(), now,
                                    arguments{}.read<const allot_node*>(node, "node"));
  });
  to.def("relocate", [](scheduler& self, std::int64_t now, nb::handle runs) {
    arguments held;
    const auto [first, count] = held.list<allot_placement>(runs, "runs");
    check(allot_relocate(self.inner.get(), now, first, count));
  });
  to.def("load", [](scheduler& self, const nb::bytes& saved) {
    check(allot_load(self.inner.get(), saved.data(), saved.size()));
  });
  to.def("migrate", [](scheduler& self, const nb::bytes& saved) {
    return json_of(allot_migrate, self.inner.get(), saved.data(), saved.size());
  });
}

void add_questions(nb::class_<scheduler>& to) {
  to.def("decide", [write = decision_writer{}](scheduler& self, std::int64_t now) {
    return write(answer_of<const allot_decision*>(allot_decide, self.inner.get(), now));
  });
  to.def("snapshot", snapshot);
  to.def("copy", copy);
  to.def("__deepcopy__", [](const scheduler& self, nb::handle /*memo*/) { return copy(self); });
  to.def("next_wakeup", [](const scheduler& self) {
    return answer_of<std::int64_t>(allot_next_wakeup, self.inner.get());
  });
  to.def("earliest_for", [](const scheduler& self, std::int64_t now, nb::handle booking) {
    return answer_of<std::int64_t>(allot_earliest_for, self.inner.get(), now,
                                   arguments{}.read<const allot_booking*>(booking, "booking"));
  });
  to.def("explain", [](const scheduler& self, nb::handle job, std::int64_t look_until) {
    return json_of(allot_explain, self.inner.get(), arguments{}.read<const char*>(job, "job"),
                   look_until);
  });
  to.def("waiting", [](const scheduler& self, std::int64_t look_until) {
    return json_of(allot_waiting, self.inner.get(), look_until);
  });
  const auto add_list = [&to](const char* name, decltype(&allot_usage) call) {
    to.def(name, [call](const scheduler& self) { return json_of(call, self.inner.get()); });
  };
  add_list("running", allot_running);
  add_list("usage", allot_usage);
  add_list("nodes", allot_nodes);
  add_list("warnings", allot_warnings);
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro's
NB_MODULE(_native, native) {
  nb::class_<scheduler> type{native, "Scheduler"};
  add_events(type);
  add_questions(type);
  native.def("open", [](nb::handle config) {
    return made_by(allot_open, arguments{}.read<const allot_config*>(config, "config"));
  });
  native.def("replay", replay, nb::arg("config"), nb::arg("jobs_csv").none(),
             nb::arg("jobs_path").none());
  native.def("version", allot_version);
}

}  // namespace allot::python
