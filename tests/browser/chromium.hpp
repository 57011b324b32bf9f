#pragma once

#include <sys/types.h>

#include <nlohmann/json.hpp>

#include "support/scratch.hpp"

namespace allot::test {

/// One page of a headless Chromium, driven through the DevTools protocol over a pipe. The program
/// is `$ALLOT_CHROMIUM`, or else `chromium` on the path.
class chromium {
 public:
  struct point {
    double x = 0;
    double y = 0;
  };

  chromium();
  chromium(const chromium&) = delete;
  chromium(chromium&&) = delete;
  chromium& operator=(const chromium&) = delete;
  chromium& operator=(chromium&&) = delete;
  ~chromium();

  [[nodiscard]] bool is_installed() const { return process_ > 0; }

  /// Returns when the file is loaded, in a window of this width.
  void open(const std::filesystem::path& file, int width = 1200);

  /// The value of a JavaScript expression, once all that came before it is drawn.
  nlohmann::json value_of(const std::string& expression);

  /// A place in an element, as parts of its width and height. The element is scrolled into view.
  point place_in(const std::string& selector, double across = 0.5, double down = 0.5);

  void move_to(point place);
  void click(point place, int times = 1);
  void drag(point from, point to);

  /// Every console message, exception, dialog and request for anything but the page, one a line.
  [[nodiscard]] const std::string& complaints() const { return complaints_; }

 private:
  void attach();
  nlohmann::json call(const std::string& method, const nlohmann::json& parameters = {});
  nlohmann::json receive();
  void note(const nlohmann::json& event);
  void use_mouse(const std::string& type, point place, int clicks, bool held);

  scratch profile_;
  pid_t process_ = 0;
  int pipe_ = -1;
  int last_call_ = 0;
  /// The id of the latest page to have loaded.
  std::string loaded_;
  std::string session_;
  std::string address_;
  std::string unread_;
  std::string complaints_;
};

}  // namespace allot::test
