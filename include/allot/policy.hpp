#pragma once

// All that a policy of your own needs.

#include <allot/core/explanation.hpp>
#include <allot/engine/bundle.hpp>
#include <allot/engine/cycle.hpp>
#include <allot/engine/detail/compose/shortcuts.hpp>
#include <allot/engine/events.hpp>
#include <allot/engine/roles.hpp>
