#include "c/c_host.hpp"

namespace allot::test {
namespace {

using places = std::vector<std::ptrdiff_t>;

template <class Struct, class... Members>
places offsets(Members Struct::*... members) {
  const Struct any{};
  return {reinterpret_cast<const char*>(&(any.*members)) - reinterpret_cast<const char*>(&any)...};
}

// Programs are built against these places, on 64-bit machines. A new member goes after the last.
TEST_CASE("the members of allot.h's structs stay where they are") {
  CHECK(offsets(&allot_error::code, &allot_error::message) == places{0, 8});
  CHECK(offsets(&allot_pair::name, &allot_pair::value) == places{0, 8});
  CHECK(offsets(&allot_config::size, &allot_config::flags, &allot_config::toml, &allot_config::path,
                &allot_config::policy, &allot_config::settings,
                &allot_config::setting_count) == places{0, 8, 16, 24, 32, 40, 48});
  CHECK(offsets(&allot_job::size, &allot_job::flags, &allot_job::id, &allot_job::account,
                &allot_job::user, &allot_job::model, &allot_job::gpus, &allot_job::nodes,
                &allot_job::priority, &allot_job::min_runtime, &allot_job::estimate,
                &allot_job::time_limit, &allot_job::cpus, &allot_job::memory_gib,
                &allot_job::fields, &allot_job::field_count) ==
        places{0, 8, 16, 24, 32, 40, 48, 52, 56, 64, 72, 80, 88, 96, 104, 112});
  CHECK(offsets(&allot_slice::node, &allot_slice::gpus) == places{0, 8});
  CHECK(offsets(&allot_decision::size, &allot_decision::next, &allot_decision::sequence,
                &allot_decision::job, &allot_decision::attempt, &allot_decision::action,
                &allot_decision::slices, &allot_decision::slice_count, &allot_decision::until,
                &allot_decision::funded, &allot_decision::replica, &allot_decision::cause,
                &allot_decision::for_job, &allot_decision::for_booking) ==
        places{0, 8, 16, 24, 32, 36, 40, 48, 56, 64, 68, 72, 80, 88});
  CHECK(offsets(&allot_node::size, &allot_node::name, &allot_node::model, &allot_node::group,
                &allot_node::gpus, &allot_node::cost, &allot_node::cpus, &allot_node::memory_gib,
                &allot_node::nvlink,
                &allot_node::numa) == places{0, 8, 16, 24, 32, 40, 48, 56, 64, 72});
  CHECK(offsets(&allot_booking::size, &allot_booking::flags, &allot_booking::id, &allot_booking::at,
                &allot_booking::length, &allot_booking::nodes, &allot_booking::node_count,
                &allot_booking::account) == places{0, 8, 16, 24, 32, 40, 48, 56});
  CHECK(offsets(&allot_found_run::size, &allot_found_run::slices, &allot_found_run::slice_count,
                &allot_found_run::started, &allot_found_run::funded, &allot_found_run::deadline,
                &allot_found_run::cause) == places{0, 8, 16, 24, 32, 40, 48});
  CHECK(offsets(&allot_past::size, &allot_past::flags, &allot_past::since, &allot_past::worked,
                &allot_past::attempts, &allot_past::run) == places{0, 8, 16, 24, 32, 40});
  CHECK(offsets(&allot_use::size, &allot_use::account, &allot_use::user, &allot_use::start,
                &allot_use::end, &allot_use::gpus,
                &allot_use::time_limit) == places{0, 8, 16, 24, 32, 40, 48});
  CHECK(offsets(&allot_placement::job, &allot_placement::attempt, &allot_placement::slices,
                &allot_placement::slice_count) == places{0, 8, 16, 24});
  // These come in arrays, so they cannot grow at all.
  CHECK((sizeof(allot_pair) == 16 && sizeof(allot_slice) == 16 && sizeof(allot_placement) == 32));
}

}  // namespace
}  // namespace allot::test
