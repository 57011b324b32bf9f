#include "formats/text_file.hpp"

#include <fmt/core.h>
#include <iconv.h>
#include <unistd.h>
#include <utf8/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <optional>
#include <system_error>

#include "formats/large_buffer.hpp"
#include "text/input_error.hpp"

namespace allot::runtime {
namespace {

constexpr const char* unknown_encoding =
    "it is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8";

/// Empty if `bytes` are not in that encoding.
std::optional<std::string> to_utf8(std::string& bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (converter == reinterpret_cast<iconv_t>(-1)) return std::nullopt;  // NOLINT(*-int-to-ptr)
  char* from = bytes.data();
  std::size_t unread = bytes.size();
  std::string text;
  std::array<char, 1U << 14U> piece{};
  for (bool valid = true; valid && unread > 0;) {
    char* to = piece.data();
    std::size_t room = piece.size();
    valid = iconv(converter, &from, &unread, &to, &room) == 0 || errno == E2BIG;
    text.append(piece.data(), to);
  }
  iconv_close(converter);
  if (unread > 0) return std::nullopt;
  return text;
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

namespace fs = std::filesystem;

constexpr std::size_t largest_file = std::size_t{4} << 30U;

struct file_closer {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using open_file = std::unique_ptr<std::FILE, file_closer>;

std::string last_error() { return std::generic_category().message(errno); }

/// Throws `input_error` if a file that begins like this is no text, and says what it is.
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

std::string read_bytes(const fs::path& file) {
  const open_file in{std::fopen(file.c_str(), "rb")};
  if (!in) throw input_error{file, 0, "cannot open it: " + last_error()};
  const auto check_size = [&](std::uintmax_t size) {
    if (size > largest_file) throw input_error{file, 0, "it is larger than 4 GiB"};
  };
  std::string bytes;
  std::error_code no_size;
  if (const std::uintmax_t size = fs::file_size(file, no_size); !no_size) {
    check_size(size);
    reserve_large(bytes, size);
  }
  std::array<char, 1U << 16U> chunk{};
  while (const std::size_t count = std::fread(chunk.data(), 1, chunk.size(), in.get())) {
    if (bytes.empty()) check_is_text({chunk.data(), count}, file);
    check_size(bytes.size() + count);
    bytes.append(chunk.data(), count);
  }
  if (std::ferror(in.get()) != 0) throw input_error{file, 0, "cannot read it: " + last_error()};
  return bytes;
}

bool write_all(std::FILE* out, std::string_view text) {
  return std::fwrite(text.data(), 1, text.size(), out) == text.size() && std::fflush(out) == 0;
}

}  // namespace

bool is_utf8(std::string_view bytes) {
  // Most text is all ASCII, which is passed over six times as fast as it is validated.
  const auto is_ascii = [](char byte) { return (byte & 0x80) == 0; };
  return utf8::is_valid(std::find_if_not(bytes.begin(), bytes.end(), is_ascii), bytes.end());
}

std::string read_text(const input_file& file) {
  return decode_text(file.text ? std::string{*file.text} : read_bytes(file.path), file.path);
}

void check_writable(const fs::path& file) {
  std::error_code ignored;
  if (fs::is_directory(file, ignored)) throw input_error{file, 0, "it is a folder; name a file"};
  const fs::path folder = file.has_parent_path() ? file.parent_path() : ".";
  if (access((fs::exists(file, ignored) ? file : folder).c_str(), W_OK) != 0) {
    throw input_error{file, 0, "cannot write there: " + last_error()};
  }
}

void write_text(const fs::path& file, std::string_view text) {
  const auto failure = [&] {
    return std::runtime_error{fmt::format("{}: cannot write it: {}", file.string(), last_error())};
  };
  // A pipe or a device cannot be replaced, and a link should stay a link.
  std::error_code ignored;
  const fs::file_status old = fs::status(file, ignored);
  if (fs::exists(old) && !fs::is_regular_file(old)) {
    const open_file out{std::fopen(file.c_str(), "wb")};
    if (!out || !write_all(out.get(), text)) throw failure();
    return;
  }
  const fs::path target = fs::weakly_canonical(file);
  const fs::path draft = fmt::format("{}.{}.part", target.string(), getpid());
  const open_file out{std::fopen(draft.c_str(), "wbx")};
  if (!out) throw failure();
  if (fs::exists(old)) fs::permissions(draft, old.permissions(), ignored);
  if (!write_all(out.get(), text) || std::rename(draft.c_str(), target.c_str()) != 0) {
    const int cause = errno;
    fs::remove(draft, ignored);
    errno = cause;
    throw failure();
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
