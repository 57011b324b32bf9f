#pragma once

// NOLINTBEGIN(modernize-macro-to-enum): these are for `#if`
#define ALLOT_VERSION_MAJOR 0
#define ALLOT_VERSION_MINOR 2
#define ALLOT_VERSION_PATCH 0
// NOLINTEND(modernize-macro-to-enum)

/// One number for `#if`, such as 10203 for 1.2.3. In 0.1.0 it is not defined, and so counts as 0.
#define ALLOT_VERSION \
  (ALLOT_VERSION_MAJOR * 10000 + ALLOT_VERSION_MINOR * 100 + ALLOT_VERSION_PATCH)
