#pragma once

#include <allot.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/string_view.h>

#include <cmath>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace allot::python {

namespace nb = nanobind;

/// Raises the package's exception for a code of allot.h.
[[noreturn]] inline void raise(std::uint32_t code, const char* message) {
  const nb::object error = nb::module_::import_("allot._errors").attr("error_for")(code, message);
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error{};
}

/// Python's values as the arguments of one C call. It holds all that they point to.
class arguments {
 public:
  /// Raises an exception that has the `name`, if the value is of another type or beyond its range.
  template <class Value>
  Value read(nb::handle given, const char* name) {
    Value made{};
    fill(made, given, name);
    return made;
  }

  template <class Value>
  std::pair<const Value*, std::size_t> list(nb::handle given, const char* name) {
    auto& all = keep<std::vector<Value>>();
    for (const nb::handle next : given) all.push_back(read<Value>(next, name));
    return {all.data(), all.size()};
  }

  /// From a list of a node's GPUs, or None for all.
  std::uint64_t mask(nb::handle given) {
    if (given.is_none()) return ALLOT_ALL_GPUS;
    std::uint64_t made = 0;
    for (const nb::handle next : given) {
      const auto gpu = read<std::int64_t>(next, "a GPU");
      if (gpu < 0 || gpu > 63) invalid("a GPU", "must be from 0 to 63, counted on its node");
      made |= std::uint64_t{1} << gpu;
    }
    return made;
  }

  /// From bytes, or None.
  const char* path(nb::handle given) {
    if (given.is_none()) return nullptr;
    return nb::cast<nb::bytes>(objects_.emplace_back(nb::borrow(given))).c_str();
  }

  /// From a timedelta, or None for 0.
  static std::int64_t length(nb::handle given, const char* name) {
    if (given.is_none()) return 0;
    // nanobind's own caster takes any float for seconds, and overflows on timedelta.max.
    if (!nb::hasattr(given, interned("total_seconds"))) wrong_type(given, name, "a timedelta");
    return std::llround(nb::cast<double>(get(given, "total_seconds")()) * 1000);
  }

  /// In C, 0 asks for the default. Here None does, so a 0 must not pass for that.
  template <class Number>
  static Number not_zero(Number value, nb::handle given, const char* name) {
    if (value == 0 && !given.is_none()) invalid(name, "cannot be 0");
    return value;
  }

 private:
  [[noreturn]] static void invalid(const std::string& name, const char* why) {
    raise(ALLOT_INVALID, (name + " " + why).c_str());
  }

  [[noreturn]] static void wrong_type(nb::handle given, const std::string& name,
                                      const char* expected) {
    throw nb::type_error(
        (name + " must be " + expected + ", not " + nb::inst_name(given).c_str()).c_str());
  }

  /// `name` is a literal. Making a str of it for each call is slow.
  static nb::handle interned(const char* name) {
    static std::unordered_map<const char*, nb::handle> known;
    nb::handle& text = known[name];
    if (!text) text = PyUnicode_InternFromString(name);
    return text;
  }

  static nb::object get(nb::handle record, const char* name) {
    nb::object found = nb::getattr(record, interned(name), nb::handle{});
    if (!found.is_valid())
      wrong_type(record, "the argument", (std::string{"a record with a field "} + name).c_str());
    return found;
  }

  template <class Value>
  Value& keep() {
    return *static_cast<Value*>(memory_.emplace_back(std::make_shared<Value>()).get());
  }

  template <class Value>
  Value member(nb::handle record, const char* name) {
    return read<Value>(get(record, name), name);
  }

  double amount(nb::handle record, const char* name) {
    const nb::object given = get(record, name);
    return given.is_none() ? 0 : not_zero(read<double>(given, name), given, name);
  }

  static std::int64_t span(nb::handle record, const char* name) {
    return length(get(record, name), name);
  }

  /// Only a time that has an `absent` value may be None.
  static std::int64_t moment(nb::handle record, const char* name,
                             std::optional<std::int64_t> absent = {}) {
    const nb::object given = get(record, name);
    if (given.is_none() && absent) return *absent;
    return nb::cast<std::int64_t>(nb::module_::import_("allot._time").attr("to_ms")(given));
  }

  static std::uint32_t flag_if(nb::handle record, const char* name, std::uint32_t flag,
                               bool wanted = true) {
    const nb::object given = get(record, name);
    // By equality, numpy's bools pass, and None and "false" do not.
    if (given.equal(nb::bool_{wanted})) return flag;
    if (!given.equal(nb::bool_{!wanted})) wrong_type(given, name, "a bool");
    return 0;
  }

  template <class Number>
  requires std::is_arithmetic_v<Number>
  static void fill(Number& made, nb::handle given, const char* name) {
    // nanobind would cut numpy's fractions down to an int.
    const bool is_whole = PyIndex_Check(given.ptr()) != 0;
    if ((std::is_floating_point_v<Number> || is_whole) && nb::try_cast(given, made)) return;
    if (is_whole) invalid(name, "is out of range");
    wrong_type(given, name, std::is_integral_v<Number> ? "an int" : "a number");
  }

  void fill(const char*& made, nb::handle given, const char* name) {
    if (given.is_none()) return;
    if (!nb::isinstance<nb::str>(given)) wrong_type(given, name, "a str");
    std::string_view text;
    if (!nb::try_cast(given, text)) invalid(name, "is not UTF-8");
    if (text.find('\0') != std::string_view::npos) invalid(name, "has a NUL in it");
    objects_.push_back(nb::borrow(given));
    made = text.data();
  }

  template <class Struct>
  void fill(const Struct*& made, nb::handle given, const char* name) {
    if (given.is_none()) return;
    auto& record = keep<Struct>();
    record.size = sizeof record;
    fill(record, given, name);
    made = &record;
  }

  void fill(allot_pair& made, nb::handle pair, const char* name) {
    made = {read<const char*>(pair[0], name), read<const char*>(pair[1], name)};
  }

  void fill(allot_slice& made, nb::handle slice, const char* /*name*/) {
    made = {read<std::uint32_t>(slice[0], "node"), mask(slice[1])};
  }

  void fill(allot_placement& made, nb::handle pair, const char* /*name*/) {
    made.job = member<const char*>(pair[0], "job");
    made.attempt = member<std::uint32_t>(pair[0], "attempt");
    std::tie(made.slices, made.slice_count) = list<allot_slice>(pair[1], "slices");
  }

  void fill(allot_config& made, nb::handle config, const char* /*name*/) {
    made.toml = member<const char*>(config, "toml");
    made.path = path(get(config, "path"));
    made.policy = member<const char*>(config, "policy");
    std::tie(made.settings, made.setting_count) =
        list<allot_pair>(get(config, "settings"), "a setting");
    made.flags = flag_if(config, "awaits_ready", ALLOT_AWAITS_READY);
  }

  void fill(allot_job& made, nb::handle job, const char* /*name*/) {
    made.id = member<const char*>(job, "id");
    made.account = member<const char*>(job, "account");
    made.user = member<const char*>(job, "user");
    made.model = member<const char*>(job, "model");
    made.gpus = member<std::int32_t>(job, "gpus");
    made.nodes = member<std::int32_t>(job, "nodes");
    made.priority = amount(job, "priority");
    const nb::object min_runtime = get(job, "min_runtime");
    made.min_runtime = length(min_runtime, "min_runtime");
    made.estimate = span(job, "estimate");
    made.time_limit = span(job, "time_limit");
    made.cpus = member<double>(job, "cpus");
    made.memory_gib = member<double>(job, "memory_gib");
    if (const nb::object fields = get(job, "fields"); !fields.is_none())
      std::tie(made.fields, made.field_count) = list<allot_pair>(get(fields, "items")(), "a field");
    made.flags = flag_if(job, "resumable", ALLOT_NOT_RESUMABLE, false);
    if (made.min_runtime == 0 && !min_runtime.is_none()) made.flags |= ALLOT_UNFUNDED;
  }

  void fill(allot_node& made, nb::handle node, const char* /*name*/) {
    made.name = member<const char*>(node, "name");
    made.model = member<const char*>(node, "model");
    made.group = member<const char*>(node, "group");
    made.gpus = member<std::int32_t>(node, "gpus");
    made.cost = amount(node, "cost");
    made.cpus = amount(node, "cpus");
    made.memory_gib = amount(node, "memory_gib");
    const auto sides = [&](const char* name) -> const std::int32_t* {
      const auto [first, count] = list<std::int32_t>(get(node, name), name);
      if (count == 0) return nullptr;
      if (std::cmp_not_equal(count, made.gpus)) invalid(name, "needs one entry for each GPU");
      return first;
    };
    made.nvlink = sides("nvlink");
    made.numa = sides("numa");
  }

  void fill(allot_booking& made, nb::handle booking, const char* /*name*/) {
    made.id = member<std::uint64_t>(booking, "id");
    made.at = moment(booking, "at");
    made.length = span(booking, "length");
    std::tie(made.nodes, made.node_count) = list<std::uint32_t>(get(booking, "nodes"), "a node");
    made.account = member<const char*>(booking, "account");
    made.flags = flag_if(booking, "external", ALLOT_EXTERNAL);
  }

  void fill(allot_found_run& made, nb::handle run, const char* /*name*/) {
    std::tie(made.slices, made.slice_count) = list<allot_slice>(get(run, "slices"), "slices");
    made.started = moment(run, "started");
    made.funded = moment(run, "funded", ALLOT_NEVER);
    made.deadline = moment(run, "deadline", 0);
    made.cause = member<const char*>(run, "cause");
  }

  void fill(allot_past& made, nb::handle past, const char* /*name*/) {
    made.since = moment(past, "since");
    made.worked = span(past, "worked");
    made.attempts = member<std::uint32_t>(past, "attempts");
    made.run = member<const allot_found_run*>(past, "run");
    made.flags = flag_if(past, "held", ALLOT_HELD);
  }

  void fill(allot_use& made, nb::handle use, const char* /*name*/) {
    made.account = member<const char*>(use, "account");
    made.user = member<const char*>(use, "user");
    made.start = moment(use, "start");
    made.end = moment(use, "end");
    made.gpus = member<double>(use, "gpus");
    made.time_limit = span(use, "time_limit");
  }

  std::vector<nb::object> objects_;
  std::vector<std::shared_ptr<void>> memory_;
};

}  // namespace allot::python
