#pragma once

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/unpack.hpp>

namespace allot {

/// Several policies or bundles, in order, that can stand wherever one policy can. So can any struct
/// whose `parts()` returns a bundle.
template <class... Parts>
class bundle {
 public:
  explicit bundle(const Parts&... parts) : parts_{parts...} {}

  /// Calls `use` with all the parts.
  auto unpack(auto use) const { return boost::hana::unpack(parts_, use); }

 private:
  boost::hana::basic_tuple<Parts...> parts_;
};

}  // namespace allot
