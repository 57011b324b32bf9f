#pragma once

#include <utility>
// Boost 1.74 needs <utility> first.
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <functional>

#include "os/descriptor.hpp"

namespace allot::runtime {

/// A file that Asio only waits for. Reads and writes stay ours, since they carry open files.
class watched_file {
 public:
  using event = boost::asio::posix::stream_descriptor::wait_type;
  static constexpr event input = event::wait_read;
  static constexpr event room = event::wait_write;

  watched_file(boost::asio::io_context& context, descriptor file)
      : file_{std::move(file)}, stream_{context, file_.get()} {}
  ~watched_file() { close(); }

  /// -1 once it is closed.
  [[nodiscard]] int get() const { return file_.get(); }

  void await(event wanted, std::function<void()> act) {
    stream_.async_wait(wanted, [act = std::move(act)](const boost::system::error_code& error) {
      if (!error) act();
    });
  }

  /// Asio's own `close` would leave the file in the epoll set while a copy of it is open.
  void close() {
    if (file_) stream_.release();
    file_.reset();
  }

 private:
  descriptor file_;
  boost::asio::posix::stream_descriptor stream_;
};

}  // namespace allot::runtime
