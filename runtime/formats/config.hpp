#pragma once

#include <allot/runtime/detail/config.hpp>
