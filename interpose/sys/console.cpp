#include "interpose/sys/console.h"

#include <unistd.h>

#include "interpose/sys/libc_facts.h"
#include "interpose/sys/signals.h"

namespace leakline::console {
namespace {

constinit bool silent = false;
constinit std::atomic<bool> stderr_is_data = false;
// Our duplicate of stderr belongs to the process that made it.
LEAKLINE_PER_PROCESS std::atomic<int> saved_descriptor = 0;

// A broken pipe or a file size limit raises a signal, which the host must not get because of us.
void write_without_signals(int fd, std::string_view text) {
  constexpr uint64_t kRaised = sys::signal_bit(SIGPIPE) | sys::signal_bit(SIGXFSZ);
  uint64_t pending = 0;
  sys::call(SYS_rt_sigpending, &pending, sizeof pending);
  if (sys::call(SYS_write, fd, text.data(), text.size()) >= 0) return;
  sys::discard_pending(kRaised & ~pending);
}

}  // namespace

void silence() { silent = true; }

int descriptor() {
  if (silent) return -1;
  if (const int saved = saved_descriptor.load(kRelaxed)) return saved;
  return stderr_is_data.load(kRelaxed) ? -1 : STDERR_FILENO;
}

void use_descriptor(int fd) { saved_descriptor.store(fd, kRelaxed); }
void set_stderr_is_data(bool is_data) { stderr_is_data.store(is_data, kRelaxed); }

void say(std::string_view line) {
  const int fd = descriptor();
  if (fd < 0) return;
  Line output("leakline: ");
  for (const char letter : line) {
    output << (static_cast<uint8_t>(letter) < ' ' || letter == '\x7f' ? '?' : letter);
  }
  write_without_signals(fd, output << '\n');
}

void append_bytes(Line& line, int64_t bytes) {
  if (bytes < 0) line << '-';
  int64_t tenths = (bytes < 0 ? -bytes : bytes) * 10;
  size_t unit = 0;
  constexpr std::array<std::string_view, 5> kUnits = {"B", "KiB", "MiB", "GiB", "TiB"};
  for (; tenths >= 10240 && unit + 1 < kUnits.size(); ++unit) tenths = (tenths + 512) / 1024;
  line << tenths / 10;
  if (tenths % 10 != 0) line << '.' << tenths % 10;
  line << ' ' << kUnits[unit];
}

std::string_view describe_error(int error) {
  const char* description = sys::describe_error != nullptr ? sys::describe_error(error)
                            : sys::error_descriptions != nullptr && error <= ENOTRECOVERABLE
                                ? sys::error_descriptions[error]
                                : nullptr;
  return description != nullptr ? description : "unknown error";
}

}  // namespace leakline::console
