#pragma once

#include <allot/core/block.hpp>
#include <allot/core/time.hpp>
#include <bit>
#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>

namespace allot::detail {

struct bad_snapshot : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class Value>
concept is_optional = std::is_same_v<Value, std::optional<typename Value::value_type>>;

template <class Value>
concept is_duration =
    std::is_same_v<Value, std::chrono::duration<typename Value::rep, typename Value::period>>;

/// What a container's elements are read into. A map's own have a constant key.
template <class Container>
struct element {
  using type = typename Container::value_type;
};
template <class Container>
requires requires { typename Container::mapped_type; }
struct element<Container> {
  using type = std::pair<typename Container::key_type, typename Container::mapped_type>;
};

/// Writes values as bytes, or reads them back, so that one `persist` serves both ways. Integers are
/// zigzag LEB128 whatever their width, so the bytes are the same on every machine.
template <bool Loading>
class archive {
 public:
  static constexpr bool loading = Loading;

  explicit archive(std::uint32_t version, std::string_view bytes = {})
      : version_{version}, unread_{bytes} {}

  /// The version of the section, as it was written.
  [[nodiscard]] std::uint32_t version() const {
    was_asked_ = true;
    return version_;
  }
  [[nodiscard]] bool was_asked_for_version() const { return was_asked_; }

  template <class... Values>
  void operator()(Values&... values) {
    (field(values), ...);
  }

  /// Refuses the snapshot that is being read, unless `holds`.
  void require(bool holds, std::string_view otherwise) const {
    if (Loading && !holds) throw bad_snapshot{std::string{otherwise}};
  }

  /// Transfers a count of things that each take at least a byte.
  [[nodiscard]] std::size_t count(std::size_t written) {
    field(written);
    require(written <= unread_.size(), ends_early);
    return written;
  }

  [[nodiscard]] std::string& written() { return written_; }
  [[nodiscard]] std::string_view unread() const { return unread_; }

 private:
  static constexpr std::string_view ends_early = "a section ends early";

  /// Writing never stores to `value`, since it may be part of a constant scheduler.
  template <class Value>
  void field(Value& value) {
    if constexpr (requires { value.persist(*this); }) {
      value.persist(*this);
    } else if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
      const auto wide = static_cast<std::int64_t>(value);
      const std::uint64_t code =
          word(static_cast<std::uint64_t>(wide) << 1U ^ static_cast<std::uint64_t>(wide >> 63));
      if constexpr (Loading) value = static_cast<Value>(code >> 1U ^ (0 - (code & 1U)));
    } else if constexpr (std::is_floating_point_v<Value>) {
      const std::uint64_t code = word(std::bit_cast<std::uint64_t>(static_cast<double>(value)));
      if constexpr (Loading) value = static_cast<Value>(std::bit_cast<double>(code));
    } else if constexpr (is_duration<Value>) {
      auto ticks = value.count();
      field(ticks);
      if constexpr (Loading) value = Value{ticks};
    } else if constexpr (is_optional<Value>) {
      bool present = value.has_value();
      field(present);
      if constexpr (Loading) value = present ? Value{typename Value::value_type{}} : Value{};
      if (present) field(*value);
    } else if constexpr (requires {
                           value.clear();
                           value.begin();
                         }) {
      elements(value);
    } else if constexpr (requires { value.fill(value[0]); }) {
      for (auto& next : value) field(next);
    } else if constexpr (requires { std::tuple_size<Value>::value; }) {
      std::apply([this](auto&... parts) { (this->field(parts), ...); }, value);
    } else {
      static_assert(std::is_empty_v<Value>,
                    "allot: a snapshot cannot hold this type; give it "
                    "`void persist(auto& archive) { archive(each, field); }`");
    }
  }

  void field(std::string& text) {
    const std::size_t size = count(text.size());
    if constexpr (Loading) {
      text = unread_.substr(0, size);
      unread_.remove_prefix(size);
    } else {
      written_ += text;
    }
  }

  void field(block& gpus) {
    std::vector<std::pair<node_id, gpu_mask>> parts;
    for (const slice& part : gpus) parts.emplace_back(part.node, part.gpus);
    field(parts);
    if constexpr (Loading) {
      gpus.clear();
      for (const auto& part : parts) gpus.add({part.first, part.second});
    }
  }

  template <class Container>
  void elements(Container& all) {
    using value = typename element<Container>::type;
    std::size_t left = count(all.size());
    if constexpr (Loading) {
      for (all.clear(); left > 0; --left) {
        value next{};
        field(next);
        all.insert(all.end(), std::move(next));
      }
    } else {
      for (value next : all) field(next);
    }
  }

  std::uint64_t word(std::uint64_t value) {
    if constexpr (!Loading) {
      for (; value >= 128; value >>= 7U) written_ += static_cast<char>(value % 128 + 128);
      written_ += static_cast<char>(value);
      return 0;
    }
    value = 0;
    for (unsigned shift = 0;; shift += 7) {
      require(!unread_.empty() && shift < 64, ends_early);
      const std::uint64_t byte = static_cast<unsigned char>(unread_.front());
      unread_.remove_prefix(1);
      require(shift < 63 || byte <= 1, "a number is too large");
      value |= byte % 128 << shift;
      if (byte < 128) return value;
    }
  }

  std::uint32_t version_;
  mutable bool was_asked_ = false;
  std::string_view unread_;
  std::string written_;
};

}  // namespace allot::detail
