#pragma once

#include <allot/detail/bits.hpp>
#include <allot/detail/text.hpp>
#include <allot/engine/detail/persist/archive.hpp>
#include <allot/engine/roles.hpp>

namespace allot::detail {

/// The envelope of a snapshot: a mark, the format, the sections, and a checksum of all that.
class snapshot_file {
 public:
  snapshot_file() = default;

  /// Throws `bad_snapshot`.
  explicit snapshot_file(std::string_view bytes) {
    archive<true> whole{format, bytes.substr(std::min(bytes.size(), mark.size()))};
    whole.require(mark.starts_with(bytes.substr(0, mark.size())), "it is some other kind of file");
    std::uint32_t found = 0;
    std::string body;
    std::uint64_t sum = 0;
    try {
      whole(found);
      if (found == format) whole(body, sum);
    } catch (const bad_snapshot&) {
      throw bad_snapshot{"it is truncated"};
    }
    whole.require(found <= format,
                  join({"it has format ", std::to_string(found), ", from a newer allot"}));
    whole.require(found == format && sum == fnv_1a(body) && whole.unread().empty(),
                  "it is corrupt");
    archive<true>{format, body}(sections_);
  }

  [[nodiscard]] std::string bytes() {
    archive<false> body{format};
    body(sections_);
    archive<false> whole{format};
    std::uint32_t written = format;
    std::uint64_t sum = fnv_1a(body.written());
    whole(written, body.written(), sum);
    return join({mark, whole.written()});
  }

  void put(snapshot_section named, auto persist) {
    if (find(named.name) != sections_.end()) {
      throw std::logic_error{join({"allot: two policies name the section ", quote(named.name)})};
    }
    archive<false> out{named.version};
    persist(out);
    sections_.push_back({std::string{named.name}, named.version, std::move(out.written())});
  }

  void take(snapshot_section named, auto persist) {
    const std::string subject = join({"its section ", quote(named.name)});
    const auto found = find(named.name);
    if (found == sections_.end()) {
      throw bad_snapshot{
          join({subject, " is missing, so other policies took it; `migrate` makes it afresh"})};
    }
    archive<true> in{found->version, found->bytes};
    in.require(found->version <= named.version,
               join({subject, " has the newer version ", std::to_string(found->version)}));
    persist(in);
    in.require(in.unread().empty(), join({subject, " holds more than was read"}));
    sections_.erase(found);
  }

  [[nodiscard]] bool has(snapshot_section named) { return find(named.name) != sections_.end(); }

  /// The sections that nobody has taken.
  [[nodiscard]] std::vector<std::string> names() const {
    std::vector<std::string> all;
    for (const section& next : sections_) all.push_back(next.name);
    return all;
  }

  /// Loading would lose a section that nobody took.
  void require_all_taken() const {
    if (sections_.empty()) return;
    throw bad_snapshot{join({"its section ", quote(sections_.front().name),
                             " belongs to no policy of this scheduler; `migrate` drops it"})};
  }

 private:
  struct section {
    std::string name;
    std::uint32_t version = 0;
    std::string bytes;

    void persist(auto& archive) { archive(name, version, bytes); }
  };

  static constexpr std::string_view mark = "allot snapshot\n";
  static constexpr std::uint32_t format = 1;

  [[nodiscard]] std::vector<section>::iterator find(std::string_view name) {
    return std::find_if(sections_.begin(), sections_.end(),
                        [name](const section& next) { return next.name == name; });
  }

  std::vector<section> sections_;
};

}  // namespace allot::detail
