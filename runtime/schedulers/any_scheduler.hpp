#pragma once

#include <allot/runtime/detail/any_scheduler.hpp>
