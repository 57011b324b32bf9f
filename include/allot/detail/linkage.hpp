#pragma once

#include <allot/version.hpp>

// Code that is the same for every composition is defined at the end of its header, within
// `#ifdef ALLOT_DEFINITIONS`. A program that links allot::compiled skips those parts.

#ifdef ALLOT_COMPILED
#define ALLOT_COMMON
#define ALLOT_RARE
#else
#define ALLOT_DEFINITIONS
// Inlining the first kind, or optimising set-up and messages for speed, takes long to compile.
#define ALLOT_COMMON [[gnu::noinline]] inline
#define ALLOT_RARE [[gnu::noinline, gnu::cold]] inline
#endif
