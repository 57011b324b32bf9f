// The part of allot that is the same for every composition. Compile this file once, and define
// ALLOT_COMPILED for it and for all code that includes allot. The target allot::compiled does both.

#define ALLOT_DEFINITIONS

#include <allot/core/gpu_list.hpp>
#include <allot/presets/fair_share.hpp>
