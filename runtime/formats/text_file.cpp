#include "formats/text_file.hpp"

#include <fmt/core.h>
#include <iconv.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <optional>
#include <system_error>

#include "formats/input_error.hpp"

namespace allot::runtime {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

constexpr std::size_t largest_file = std::size_t{2} << 30U;

struct file_closer {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using open_file = std::unique_ptr<std::FILE, file_closer>;

std::string last_error() { return std::generic_category().message(errno); }

std::string read_bytes(const fs::path& file) {
  const open_file in{std::fopen(file.c_str(), "rb")};
  if (!in) throw input_error{file, 0, "cannot open it: " + last_error()};
  std::string bytes;
  std::array<char, 1U << 16U> chunk{};
  while (const std::size_t count = std::fread(chunk.data(), 1, chunk.size(), in.get())) {
    bytes.append(chunk.data(), count);
    if (bytes.size() > largest_file) throw input_error{file, 0, "it is larger than 2 GiB"};
  }
  if (std::ferror(in.get()) != 0) throw input_error{file, 0, "cannot read it: " + last_error()};
  return bytes;
}

std::optional<std::string> to_utf8(std::string& bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (converter == reinterpret_cast<iconv_t>(-1)) return std::nullopt;  // NOLINT(*-int-to-ptr)
  std::string text(bytes.size() * 3, '\0');
  char* from = bytes.data();
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  if (unread > 0) return std::nullopt;
  text.resize(text.size() - room);
  return text;
}

/// UTF-16 without a mark shows itself by the zero half of its first, ASCII, character.
const char* wide_encoding(std::string_view bytes) {
  if (bytes.size() < 2) return nullptr;
  if (bytes.starts_with("\xFF\xFE") || (bytes[0] != 0 && bytes[1] == 0)) return "UTF-16LE";
  if (bytes.starts_with("\xFE\xFF") || (bytes[0] == 0 && bytes[1] != 0)) return "UTF-16BE";
  return nullptr;
}

std::string decode(std::string bytes, const fs::path& file) {
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\xD0\xCF\x11\xE0")) {
    throw input_error{file, 0, "it is a workbook or an archive; save or unpack it as plain text"};
  }
  if (bytes.starts_with("\x1F\x8B"))
    throw input_error{file, 0, "it is compressed; run gunzip on it"};
  std::optional<std::string> text;
  if (const char* wide = wide_encoding(bytes)) {
    text = to_utf8(bytes, wide);
  } else if (std::all_of(bytes.begin(), bytes.end(),
                         [](char byte) { return (byte & 0x80) == 0; })) {
    text = std::move(bytes);
  } else {
    text = to_utf8(bytes, "UTF-8");
    if (!text) text = to_utf8(bytes, "WINDOWS-1252");
  }
  if (!text || text->find('\0') != std::string::npos) {
    throw input_error{file, 0, "it is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8"};
  }
  return *std::move(text);
}

bool write_all(std::FILE* out, std::string_view text) {
  return std::fwrite(text.data(), 1, text.size(), out) == text.size() && std::fflush(out) == 0;
}

}  // namespace

std::string read_text(const fs::path& file) {
  std::string text = decode(read_bytes(file), file);
  while (text.starts_with("\xEF\xBB\xBF"sv)) text.erase(0, 3);
  if (text.ends_with('\x1A')) text.pop_back();
  std::size_t kept = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\r' && text[at + 1] == '\n') continue;
    text[kept++] = text[at] == '\r' ? '\n' : text[at];
  }
  text.resize(kept);
  return text;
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

}  // namespace allot::runtime
