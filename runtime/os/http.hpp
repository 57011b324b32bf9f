#pragma once

#include <functional>
#include <optional>
#include <string>

#include "os/event_loop.hpp"

/// The little HTTP that a daemon speaks.
namespace allot::runtime {

/// Takes a page, or nothing if it could not be made.
using page_receiver = std::function<void(std::optional<std::string>)>;

/// Answers `GET /metrics` on 127.0.0.1 with what `page` delivers, at once or later. Throws if the
/// port is taken.
[[nodiscard]] subscription serve_metrics(event_loop& loop, int port,
                                         std::function<void(page_receiver)> page);

/// Passes on whether a GET of `path` was answered within `limit`, with a status below 400.
[[nodiscard]] subscription probe_health(event_loop& loop, const std::string& host, int port,
                                        const std::string& path, duration limit,
                                        std::function<void(bool)> done);

/// A port that nobody has bound just now.
[[nodiscard]] int free_port();

}  // namespace allot::runtime
