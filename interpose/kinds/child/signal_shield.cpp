#include "interpose/kinds/child/signal_shield.h"

#include "interpose/format/settings.h"
#include "interpose/kinds/child/launched_program.h"
#include "interpose/sys/signals.h"

namespace leakline::signal_shield {
namespace {

using sys::signal_bit;

// SIGSTKFLT blocked without SIGPWR marks the block as ours. A program blocks SIGSTKFLT only as part
// of a mask of all signals, which includes SIGPWR.
constexpr uint64_t kMarker = signal_bit(SIGSTKFLT);
constexpr uint64_t kSignOfWideMask = signal_bit(SIGPWR);

constinit int shielded_signal = 0;

// What to add to `mask`, which the program would otherwise start with.
uint64_t bits_for(const Program& program, uint64_t mask) {
  if (shielded_signal == 0) return 0;
  const uint64_t bit = signal_bit(shielded_signal);
  if ((mask & bit) != 0 || ((mask | bit) & (kMarker | kSignOfWideMask)) != 0) return 0;
  const std::string_view setting = launched::variable(program.environment, format::kSignalVariable);
  const bool will_lower =
      format::parse_signal(setting).value_or(SIGUSR1) == shielded_signal &&
      launched::will_load_library(program.path, program.searches_path, program.environment);
  return will_lower ? bit | kMarker : 0;
}

}  // namespace

void lower(int snapshot_signal) {
  shielded_signal = snapshot_signal;
  const uint64_t shield = signal_bit(snapshot_signal) | kMarker;
  if ((sys::change_mask(SIG_BLOCK, 0) & (shield | kSignOfWideMask)) == shield)
    sys::change_mask(SIG_UNBLOCK, shield);
}

Raised::Raised(const Program& program)
    : blocked_(bits_for(program, sys::change_mask(SIG_BLOCK, 0))) {
  if (blocked_ != 0) sys::change_mask(SIG_BLOCK, blocked_);
}

Raised::~Raised() {
  if (blocked_ != 0) sys::change_mask(SIG_UNBLOCK, blocked_);
}

const posix_spawnattr_t* add_to(const posix_spawnattr_t* attributes, const Program& program,
                                posix_spawnattr_t& copy) {
  copy = attributes != nullptr ? *attributes : posix_spawnattr_t{};
  uint64_t& mask = copy.__ss.__val[0];
  if ((copy.__flags & POSIX_SPAWN_SETSIGMASK) == 0) mask = sys::change_mask(SIG_BLOCK, 0);
  const uint64_t bits = bits_for(program, mask);
  mask |= bits;
  copy.__flags |= POSIX_SPAWN_SETSIGMASK;
  return bits == 0 ? attributes : &copy;
}

}  // namespace leakline::signal_shield
