// A full-screen view on the terminal, which is put back as it was however the view ends.
#pragma once

#include <termios.h>

#include <csignal>
#include <string>
#include <vector>

#include "report/base/files.h"

namespace leakline::cli {

class Terminal {
 public:
  Terminal();
  ~Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;

  // Lines that are too long or too many are cut off.
  static void draw(const std::vector<std::string>& lines);
  [[nodiscard]] static size_t rows();

  // Returns the key, or 0 when the time is up or the window has changed. A signal to end gives 'q'.
  [[nodiscard]] char wait_for_key(double seconds) const;

 private:
  termios saved_{};
  bool has_keyboard_;
  Descriptor signals_;
};

}  // namespace leakline::cli
