#include <allot/presets/fair_share.hpp>
#include <allot/runtime/offer.hpp>

#include "../policies/per_user_limit.hpp"

auto limited(const allot::presets::options& options) {
  return allot::bundle{per_user_limit{.gpus = 32}, allot::presets::fair_share(options)};
}

const allot::runtime::offer offered{"limited", limited};
