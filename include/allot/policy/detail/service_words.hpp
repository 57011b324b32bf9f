#pragma once

#include <allot/engine/detail/explain/summary.hpp>
#include <allot/policy/detail/service_state.hpp>

namespace allot::detail {

/// What a service holds and has claimed, and the settings that change that. Empty if it has
/// nothing.
[[nodiscard]] std::string service_text(const facts& view, const service& options,
                                       const service_state& own);

#ifdef ALLOT_DEFINITIONS
ALLOT_RARE std::string service_text(const facts& view, const service& options,
                                    const service_state& own) {
  int claimed = 0;
  instant from = never;
  for (const buffer<claim_handle>* claims : {&own.launches, &own.earmarks}) {
    for (const claim_handle handle : *claims) {
      claimed += view[handle].gpus.count();
      from = std::min(from, view[handle].from);
    }
  }
  const int replicas = static_cast<int>(own.replicas.size());
  if (replicas + claimed == 0) return "";
  const bool is_learnt = options.forecast == forecast::history;
  const bool is_peak = options.forecast == forecast::peak;
  const char* const kind = is_learnt ? "history" : is_peak ? "peak" : "exact";
  std::string text = join({" The service ", quote(options.name), " holds ",
                           counted(std::int64_t{replicas} * options.gpus_per_replica, "GPU")});
  if (claimed > 0) {
    text +=
        join({", and has claimed ", std::to_string(claimed),
              from > view.now() ? " more, the first in " + roughly(from - view.now()) : " more"});
  }
  text += join({", by its forecast ", quote(kind), "; its ",
                is_learnt ? "headroom, max_gpus" : "curve, max_gpus",
                options.min_gpus > 0 ? ", min_gpus" : "", options.max_swaps ? ", max_swaps" : "",
                " or forecast would change that."});
  if (const int surplus = replicas - own.needed - (own.moving != run_handle::none ? 1 : 0);
      surplus > 0 && scale_down_delay(options) > duration::zero()) {
    text += join({" It keeps ", counted(surplus, "replica"), " only for its scale_down_delay of ",
                  roughly(scale_down_delay(options)), "."});
  }
  return text;
}
#endif

}  // namespace allot::detail
