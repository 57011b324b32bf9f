#pragma once

#include <allot/runtime/detail/config.hpp>
#include <optional>
#include <string>

#include "formats/serve_options.hpp"

namespace allot::runtime {

/// A daemon's config. Times on a service's curve are the daemon's: since 1970.
struct serve_config {
  /// Absolute; empty if there is none.
  std::string file{};
  /// When the daemon started: time 0 of a curve that does not repeat.
  instant started{};
  config setup{};
  serve_options options{};

  /// What its paths are relative to, and where its commands run.
  [[nodiscard]] std::string folder() const { return file.substr(0, file.rfind('/') + 1); }
};

/// Reads the config for the `machines` that the host found; with no file, all is default. Any
/// `[[nodes]]` in the file are left in `setup.machines` only if `machines` is empty.
/// Throws `input_error`.
[[nodiscard]] serve_config read_serve_config(const std::optional<std::string>& file,
                                             const cluster& machines, instant started);

/// Only what the file says for the daemon itself, for a host that needs it to find its machines.
[[nodiscard]] serve_options read_serve_options(const std::optional<std::string>& file);

}  // namespace allot::runtime
