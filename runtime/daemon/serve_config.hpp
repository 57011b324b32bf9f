#pragma once

#include <allot/runtime/detail/config.hpp>
#include <optional>
#include <string>

#include "formats/serve_options.hpp"
#include "os/process.hpp"

namespace allot::runtime {

/// The flags of `allot serve`.
struct serve_arguments {
  std::optional<std::string> state{};
  std::optional<std::string> config{};
  /// For one machine.
  std::optional<int> virtual_gpus{};
  std::optional<std::string> xml{};
};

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
  [[nodiscard]] std::vector<std::string> budget_names() const;

  /// The service's place in the config, which is also its number in the scheduler.
  [[nodiscard]] std::optional<std::size_t> find_service(const std::string& name) const;
  /// Throws `input_error` unless this daemon can run every service.
  void check_services() const;
  /// One of a service's commands, with its user and its environment. Throws `input_error`.
  [[nodiscard]] launch replica_command(std::size_t service, int port) const;
  [[nodiscard]] launch demand_command(std::size_t service) const;
};

/// Reads the config for the `machines` that the host found; with no file, all is default. Any
/// `[[nodes]]` in the file are left in `setup.machines` only if `machines` is empty.
/// Throws `input_error`.
[[nodiscard]] serve_config read_serve_config(const std::optional<std::string>& file,
                                             const cluster& machines, instant started);

/// Only what the file says for the daemon itself, for a host that needs it to find its machines.
[[nodiscard]] serve_options read_serve_options(const std::optional<std::string>& file);

}  // namespace allot::runtime
