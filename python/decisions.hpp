#pragma once

#include <allot.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/chrono.h>

#include <array>
#include <bit>

namespace allot::python {

namespace nb = nanobind;

/// Makes a list of `Decision`s. It runs no Python code, which is quick, and lets no other thread
/// replace the scheduler's list while it is read.
class decision_writer {
 public:
  nb::list operator()(const allot_decision* next) const {
    nb::list all;
    for (; next != nullptr; next = next->next) {
      nb::list slices;
      for (std::size_t at = 0; at < next->slice_count; ++at)
        slices.append(record(slice_, next->slices[at].node, gpus_in(next->slices[at].gpus)));
      all.append(record(decision_, actions_.at(next->action - 1),
                        record(run_, next->job, next->attempt), nb::tuple{slices},
                        moment(next->until), next->funded != 0, next->replica != 0, next->sequence,
                        next->cause, next->for_job,
                        next->for_booking != nullptr ? nb::cast(*next->for_booking) : nb::none()));
    }
    return all;
  }

 private:
  /// These last as long as the process.
  static nb::handle imported(const char* from, const char* name) {
    return nb::getattr(nb::module_::import_(from), name).release();
  }

  /// A named tuple, as its `_make` would give it.
  static nb::object record(nb::handle type, const auto&... fields) {
    const nb::tuple arguments = nb::make_tuple(nb::make_tuple(fields...));
    PyObject* const made =
        PyTuple_Type.tp_new(reinterpret_cast<PyTypeObject*>(type.ptr()), arguments.ptr(), nullptr);
    if (made == nullptr) throw nb::python_error{};
    return nb::steal(made);
  }

  static nb::tuple gpus_in(std::uint64_t mask) {
    nb::list numbers;
    for (; mask != 0; mask &= mask - 1) numbers.append(std::countr_zero(mask));
    return nb::tuple{numbers};
  }

  [[nodiscard]] nb::object moment(std::int64_t time) const {
    if (time > last_ms_) return nb::none();
    return epoch_ + nb::cast(std::chrono::milliseconds{time});
  }

  nb::handle decision_ = imported("allot._records", "Decision");
  nb::handle run_ = imported("allot._records", "Run");
  nb::handle slice_ = imported("allot._records", "Slice");
  nb::handle epoch_ = imported("allot._time", "EPOCH");
  std::int64_t last_ms_ = nb::cast<std::int64_t>(imported("allot._time", "LAST_MS"));
  std::array<nb::handle, 3> actions_{nb::str{"start"}.release(), nb::str{"fund"}.release(),
                                     nb::str{"preempt"}.release()};
};

}  // namespace allot::python
