#pragma once

#include "hosts/node/node_state.hpp"

namespace allot::runtime {

/// Checks the database against all else in the state folder, and throws if it lacks jobs or starts.
/// With the administrator's consent it goes on: their ids stay used, and a run that is still alive
/// gets new records, so that it keeps its GPUs. Call it before the jobs are loaded.
void mend_lost_records(node_state& node);

}  // namespace allot::runtime
