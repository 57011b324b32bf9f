#pragma once

#include <allot.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "support/catch.hpp"

/// Ways to call allot.h that leak nothing.
namespace allot::test {

inline constexpr std::int64_t hour = 3'600'000;

struct c_answer {
  std::uint32_t code = 0;
  std::string message{};
};

inline c_answer answer_to(allot_error* error) {
  if (error == nullptr) return {};
  c_answer copied{error->code, error->message};
  allot_free(error);
  return copied;
}

inline bool succeeds(allot_error* error) { return is_blank(answer_to(error).message); }

inline bool fails(allot_error* error, std::uint32_t code, std::string_view part) {
  const c_answer got = answer_to(error);
  UNSCOPED_INFO("the code is " << got.code);
  return mentions(got.message, part) && got.code == code;
}

/// A struct of allot.h with its defaults, after `fill` has set some members.
template <class Struct>
Struct sized(auto fill) {
  Struct made{};
  made.size = sizeof made;
  fill(made);
  return made;
}

inline allot_job c_job(const char* id, int gpus, const char* account = nullptr) {
  return sized<allot_job>([&](allot_job& job) {
    job.id = id;
    job.gpus = gpus;
    job.account = account;
  });
}

inline allot_config c_config(const char* toml, const char* policy = nullptr) {
  return sized<allot_config>([&](allot_config& config) {
    config.toml = toml;
    config.policy = policy;
  });
}

using c_scheduler = std::unique_ptr<allot_scheduler, decltype(&allot_close)>;

inline c_scheduler c_open(const allot_config& config) {
  allot_scheduler* made = nullptr;
  REQUIRE(succeeds(allot_open(&config, &made)));
  return {made, allot_close};
}

inline std::string c_snapshot(const allot_scheduler* scheduler) {
  void* bytes = nullptr;
  std::size_t length = 0;
  REQUIRE(succeeds(allot_snapshot(scheduler, &bytes, &length)));
  std::string copied{static_cast<const char*>(bytes), length};
  allot_free(bytes);
  return copied;
}

inline nlohmann::json c_json(auto call, auto... arguments) {
  char* text = nullptr;
  REQUIRE(succeeds(call(arguments..., &text)));
  const std::unique_ptr<char, decltype(&allot_free)> freed{text, allot_free};
  return nlohmann::json::parse(text);
}

inline const allot_decision* c_decide(allot_scheduler* scheduler, std::int64_t now) {
  const allot_decision* first = nullptr;
  REQUIRE(succeeds(allot_decide(scheduler, now, &first)));
  return first;
}

}  // namespace allot::test
