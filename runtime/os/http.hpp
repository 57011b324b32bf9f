#pragma once

#include <functional>
#include <string>

#include "os/event_loop.hpp"

/// The little HTTP that a daemon speaks.
namespace allot::runtime {

/// Answers `GET /metrics` on 127.0.0.1 with `page`. Throws if the port is taken.
[[nodiscard]] subscription serve_metrics(event_loop& loop, int port,
                                         std::function<std::string()> page);

/// Passes on whether a GET of `path` was answered within `limit`, with a status below 400.
[[nodiscard]] subscription probe_health(event_loop& loop, const std::string& host, int port,
                                        const std::string& path, duration limit,
                                        std::function<void(bool)> done);

/// A port that nobody has bound just now.
[[nodiscard]] int free_port();

}  // namespace allot::runtime
