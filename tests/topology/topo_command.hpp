#pragma once

#include <nlohmann/json.hpp>

#include "gpu_doubles.hpp"
#include "support/catch.hpp"
#include "support/shell.hpp"

namespace allot::test {

/// What `allot topo --json` says, which must succeed.
struct topo_result {
  explicit topo_result(const std::string& options = "") {
    shell user;
    const int code = user.allot("topo --json " + options);
    messages = user.err;
    INFO(messages);
    REQUIRE(code == 0);
    gpus = nlohmann::json::parse(user.out).at("gpus");
  }

  /// One key of every GPU, as JSON text.
  [[nodiscard]] std::string all(const std::string& key) const {
    nlohmann::json values = nlohmann::json::array();
    for (const nlohmann::json& gpu : gpus) values.push_back(gpu.at(key));
    return values.dump();
  }

  nlohmann::json gpus;
  std::string messages;
};

}  // namespace allot::test
