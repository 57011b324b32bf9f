#pragma once

#include "formats/serve_options.hpp"
#include "formats/toml_section.hpp"

/// Each reads a daemon's keys from one section of a config, and adds them to `serving`.
namespace allot::runtime {

void read_members(toml_section& budget, const std::string& account, serve_options& serving);
void read_program(toml_section& service, const std::string& name, serve_options& serving);
void read_runtime(toml_section runtime, serve_options& serving);

}  // namespace allot::runtime
