#include "study/import/json_leaves.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/interprocess/streams/bufferstream.hpp>
#include <nlohmann/json.hpp>
#include <vector>

#include "text/input_error.hpp"
#include "text/text.hpp"

namespace allot::runtime {
namespace {

constexpr std::size_t most_json_levels = 64;

class path_follower : public nlohmann::json_sax<nlohmann::json> {
 public:
  path_follower(std::string_view text, const std::string& file, const json_visitor& visitor)
      : text_{text}, input_{text.data(), text.size()}, file_{file}, visitor_{visitor} {}

  void read_all() {
    while (input_ >> std::ws && !input_.eof()) {
      nlohmann::json::sax_parse(input_, this, nlohmann::json::input_format_t::json, false);
    }
  }

  bool null() override { return leaf(""); }
  bool boolean(bool value) override { return leaf(value ? "true" : "false"); }
  bool number_integer(number_integer_t value) override { return leaf(std::to_string(value)); }
  bool number_unsigned(number_unsigned_t value) override { return leaf(std::to_string(value)); }
  bool number_float(number_float_t value, const string_t& /*text*/) override {
    return leaf(fmt::format("{}", value));  // Some tools write 16 as 16.0.
  }
  bool string(string_t& value) override { return leaf(value); }
  bool binary(binary_t& /*value*/) override { return true; }

  bool start_object(std::size_t /*size*/) override {
    visitor_.begin_object(path_, line());
    return descend();
  }

  bool key(string_t& name) override {
    path_.resize(lengths_.back());
    path_.append(".").append(name);
    return true;
  }

  bool end_object() override {
    ascend();
    visitor_.end_object(path_);
    return true;
  }

  bool start_array(std::size_t /*size*/) override {
    descend();
    path_ += "[]";
    return true;
  }

  bool end_array() override { return ascend(); }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& wrong) override {
    const std::string_view message = wrong.what();
    if (position() == text_.size() && !lengths_.empty()) {
      throw input_error{file_, line(), "the JSON ends too soon; was the export cut short?"};
    }
    // The library's own line counts from the start of the document, and not of the file.
    const std::string_view cause = message.substr(message.find(": ") + 1, 200);
    throw input_error{file_, line(), "this is not valid JSON: " + printable(trimmed(cause))};
  }

 private:
  bool leaf(std::string_view value) {
    visitor_.value(path_, value);
    return true;
  }

  bool descend() {
    if (lengths_.size() == most_json_levels) {
      throw input_error{file_, line(), "the JSON is nested over 64 levels deep"};
    }
    lengths_.push_back(path_.size());
    return true;
  }

  bool ascend() {
    path_.resize(lengths_.back());
    lengths_.pop_back();
    return true;
  }

  std::size_t position() {
    return static_cast<std::size_t>(input_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in));
  }

  std::size_t line() {
    const std::string_view read = text_.substr(counted_, position() - counted_);
    counted_ += read.size();
    line_ += static_cast<std::size_t>(std::ranges::count(read, '\n'));
    return line_;
  }

  std::string_view text_;
  boost::interprocess::ibufferstream input_;
  const std::string& file_;
  const json_visitor& visitor_;
  std::string path_;
  /// Of the path of each object and list that is open.
  std::vector<std::size_t> lengths_;
  std::size_t counted_ = 0;
  std::size_t line_ = 1;
};

}  // namespace

void visit_json(std::string_view text, const std::string& file, const json_visitor& visitor) {
  path_follower{text, file, visitor}.read_all();
}

}  // namespace allot::runtime
