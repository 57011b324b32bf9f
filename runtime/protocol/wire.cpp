#include "protocol/wire.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

namespace allot::runtime {
namespace {

using frame_length = std::uint32_t;
constexpr std::size_t max_parcel_files = 8;

/// The arguments of one `sendmsg` or `recvmsg`, with room for that many files.
struct socket_call {
  socket_call(const char* bytes, std::size_t size, std::size_t files)
      : data{const_cast<char*>(bytes), size} {
    header.msg_iov = &data;
    header.msg_iovlen = 1;
    header.msg_control = files > 0 ? room.data() : nullptr;
    header.msg_controllen = files > 0 ? CMSG_SPACE(files * sizeof(int)) : 0;
  }

  iovec data;
  msghdr header{};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(max_parcel_files * sizeof(int))> room{};
};

void take_files(const msghdr& header, std::vector<descriptor>& files) {
  const cmsghdr* part = CMSG_FIRSTHDR(&header);
  if (part == nullptr || part->cmsg_type != SCM_RIGHTS) return;
  for (std::size_t at = 0; CMSG_LEN(at) < part->cmsg_len; at += sizeof(int)) {
    int number = -1;
    std::memcpy(&number, CMSG_DATA(part) + at, sizeof number);
    files.emplace_back(number);
  }
}

}  // namespace

int protocol_needed(const message& request) {
  const std::array newer{"cpus",    "memory", "after_any", "on_event", "output",
                         "at_once", "mine",   "of_user",   "with_name"};
  const auto is_used = [&request](const char* name) { return request.has(name); };
  return std::ranges::any_of(newer, is_used) ? newest_protocol_version : protocol_version;
}

std::string framed(message body) {
  std::string frame = body.take_bytes();
  const auto length = static_cast<frame_length>(frame.size());
  frame.insert(0, sizeof length, '\0');
  std::memcpy(frame.data(), &length, sizeof length);
  return frame;
}

ssize_t send_some(int socket, std::string_view bytes, const std::vector<int>& files) {
  if (files.size() > max_parcel_files) throw std::logic_error{"too many files for one parcel"};
  socket_call call{bytes.data(), bytes.size(), files.size()};
  if (cmsghdr* part = CMSG_FIRSTHDR(&call.header)) {
    part->cmsg_level = SOL_SOCKET;
    part->cmsg_type = SCM_RIGHTS;
    part->cmsg_len = CMSG_LEN(files.size() * sizeof(int));
    std::memcpy(CMSG_DATA(part), files.data(), files.size() * sizeof(int));
  }
  return TEMP_FAILURE_RETRY(::sendmsg(socket, &call.header, MSG_NOSIGNAL));
}

bool send_parcel(int socket, const message& body, const std::vector<int>& files) {
  const std::string frame = framed(body);
  for (std::size_t done = 0; done < frame.size();) {
    const ssize_t sent = send_some(socket, std::string_view{frame}.substr(done),
                                   done == 0 ? files : std::vector<int>{});
    if (sent < 0) return false;
    done += static_cast<std::size_t>(sent);
  }
  return true;
}

parcel_reader::progress parcel_reader::read(int socket) {
  for (;;) {
    frame_length length = 0;
    if (bytes_.size() >= sizeof length) std::memcpy(&length, bytes_.data(), sizeof length);
    if (length > limit_ || files_.size() > max_parcel_files) return progress::too_large;
    const std::size_t missing = sizeof length + length - bytes_.size();
    if (missing == 0) return progress::whole;

    std::array<char, 65536> buffer;
    socket_call call{buffer.data(), std::min(missing, buffer.size()), max_parcel_files};
    const ssize_t size = TEMP_FAILURE_RETRY(::recvmsg(socket, &call.header, MSG_CMSG_CLOEXEC));
    if (size <= 0) return size < 0 && errno == EAGAIN ? progress::partial : progress::closed;
    take_files(call.header, files_);
    bytes_.append(buffer.data(), static_cast<std::size_t>(size));
  }
}

parcel parcel_reader::take() {
  return {message{std::exchange(bytes_, {}).substr(sizeof(frame_length))},
          std::exchange(files_, {})};
}

std::optional<parcel> receive_parcel(int socket) {
  parcel_reader reader{std::numeric_limits<frame_length>::max()};
  if (reader.read(socket) != parcel_reader::progress::whole) return std::nullopt;
  return reader.take();
}

}  // namespace allot::runtime
