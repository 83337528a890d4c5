#include "report/cli/terminal.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <iostream>

namespace leakline::cli {
namespace {

// The alternate screen, with no cursor and no wrapping, and back.
constexpr std::string_view kEnter = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr std::string_view kLeave = "\x1b[?7h\x1b[?25h\x1b[?1049l";

int take_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH})
    sigaddset(&signals, number);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return signalfd(-1, &signals, SFD_CLOEXEC);
}

}  // namespace

Terminal::Terminal()
    : has_keyboard_(tcgetattr(STDIN_FILENO, &saved_) == 0), signals_(take_signals()) {
  termios raw = saved_;
  raw.c_lflag &= ~(ICANON | ECHO);
  if (has_keyboard_) tcsetattr(STDIN_FILENO, TCSANOW, &raw);
  std::cout << kEnter << std::flush;
}

Terminal::~Terminal() {
  std::cout << kLeave << std::flush;
  if (has_keyboard_) tcsetattr(STDIN_FILENO, TCSANOW, &saved_);
}

size_t Terminal::rows() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row != 0 ? size.ws_row : 24;
}

void Terminal::draw(const std::vector<std::string>& lines) {
  std::string screen = "\x1b[H";
  for (size_t row = 0; row < std::min(lines.size(), rows()); ++row)
    screen += (row == 0 ? "\x1b[K" : "\r\n\x1b[K") + lines[row];
  std::cout << screen << "\x1b[J" << std::flush;
}

char Terminal::wait_for_key(double seconds) const {
  std::array<pollfd, 2> sources = {
      {{signals_.get(), POLLIN, 0}, {has_keyboard_ ? STDIN_FILENO : -1, POLLIN, 0}}};
  if (poll(sources.data(), sources.size(), static_cast<int>(seconds * 1000)) <= 0) return 0;
  signalfd_siginfo info{};
  if (sources[0].revents != 0 && read(signals_.get(), &info, sizeof info) > 0) {
    return info.ssi_signo == SIGWINCH || info.ssi_signo == SIGTSTP ? 0 : 'q';
  }
  char key = 0;
  return read(STDIN_FILENO, &key, 1) == 1 ? key : 'q';
}

}  // namespace leakline::cli
