#include "formats/encoding.hpp"

#include <iconv.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <optional>

#include "formats/input_error.hpp"

namespace allot::runtime {
namespace {

constexpr const char* unknown_encoding =
    "it is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8";

/// Hands `bytes` to `take` as UTF-8, a piece at a time. False if they are not in that encoding.
template <class Take>
bool convert(std::string& bytes, const char* encoding, Take take) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (converter == reinterpret_cast<iconv_t>(-1)) return false;  // NOLINT(*-int-to-ptr)
  char* from = bytes.data();
  std::size_t unread = bytes.size();
  std::array<char, 1U << 14U> piece{};
  for (bool valid = true; valid && unread > 0;) {
    char* to = piece.data();
    std::size_t room = piece.size();
    valid = iconv(converter, &from, &unread, &to, &room) == 0 || errno == E2BIG;
    take(std::string_view{piece.data(), piece.size() - room});
  }
  iconv_close(converter);
  return unread == 0;
}

std::optional<std::string> to_utf8(std::string& bytes, const char* encoding) {
  std::string text;
  if (!convert(bytes, encoding, [&](std::string_view piece) { text += piece; })) return {};
  return text;
}

bool is_ascii(std::string_view bytes) {
  std::uint64_t all = 0;
  for (std::uint64_t eight = 0; bytes.size() >= sizeof eight; bytes.remove_prefix(sizeof eight)) {
    std::memcpy(&eight, bytes.data(), sizeof eight);
    all |= eight;
  }
  for (const char byte : bytes) all |= static_cast<unsigned char>(byte);
  return (all & 0x8080'8080'8080'8080U) == 0;
}

bool is_utf8(std::string& bytes) {
  return is_ascii(bytes) || convert(bytes, "UTF-8", [](std::string_view /*piece*/) {});
}

/// UTF-16 without a mark shows itself by the zero half of its first, ASCII, character.
const char* wide_encoding(std::string_view bytes) {
  if (bytes.size() < 2) return nullptr;
  if (bytes.starts_with("\xFF\xFE") || (bytes[0] != 0 && bytes[1] == 0)) return "UTF-16LE";
  if (bytes.starts_with("\xFE\xFF") || (bytes[0] == 0 && bytes[1] != 0)) return "UTF-16BE";
  return nullptr;
}

void unify_line_ends(std::string& text) {
  std::size_t kept = text.find('\r');
  if (kept == std::string::npos) return;
  for (std::size_t at = kept; at < text.size(); ++at) {
    if (text[at] == '\r' && text[at + 1] == '\n') continue;
    text[kept++] = text[at] == '\r' ? '\n' : text[at];
  }
  text.resize(kept);
}

}  // namespace

void check_is_text(std::string_view first_bytes, const std::string& file) {
  if (first_bytes.starts_with("PK\x03\x04") || first_bytes.starts_with("\xD0\xCF\x11\xE0")) {
    throw input_error{file, 0, "it is a workbook or an archive; save or unpack it as plain text"};
  }
  if (first_bytes.starts_with("\x1F\x8B")) {
    throw input_error{file, 0, "it is compressed; run gunzip on it"};
  }
  if (wide_encoding(first_bytes) == nullptr && first_bytes.find('\0') != std::string_view::npos) {
    throw input_error{file, 0, unknown_encoding};
  }
}

std::string decode_text(std::string bytes, const std::string& file) {
  check_is_text(bytes, file);
  std::optional<std::string> text;
  if (const char* wide = wide_encoding(bytes)) {
    text = to_utf8(bytes, wide);
  } else if (is_utf8(bytes)) {
    text = std::move(bytes);
  } else {
    text = to_utf8(bytes, "WINDOWS-1252");
    // Five bytes mean nothing there, and a name that was cut inside a character may hold them.
    if (!text) text = to_utf8(bytes, "ISO-8859-1");
  }
  if (!text || text->find('\0') != std::string::npos) throw input_error{file, 0, unknown_encoding};
  std::size_t marks = 0;
  while (std::string_view{*text}.substr(marks).starts_with("\xEF\xBB\xBF")) marks += 3;
  text->erase(0, marks);
  if (text->ends_with('\x1A')) text->pop_back();
  unify_line_ends(*text);
  return *std::move(text);
}

}  // namespace allot::runtime
