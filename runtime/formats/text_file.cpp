#include "formats/text_file.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "formats/encoding.hpp"
#include "formats/input_error.hpp"
#include "formats/large_buffer.hpp"

namespace allot::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t largest_file = std::size_t{4} << 30U;

struct file_closer {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using open_file = std::unique_ptr<std::FILE, file_closer>;

std::string last_error() { return std::generic_category().message(errno); }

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

std::string read_text(const fs::path& file) { return decode_text(read_bytes(file), file); }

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
