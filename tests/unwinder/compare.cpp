// A preload that walks the stack of every malloc twice, with our unwinder and with plain libunwind,
// and also tries to recognise it without a walk. At exit it prints how many stacks and frames it
// compared, how many stacks it recognised and how many differed.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>

#include "interpose/loader/linking.h"
#include "interpose/stack/libunwind.h"
#include "interpose/stack/predictor.h"
#include "interpose/sys/memory.h"

extern "C" void* __libc_malloc(size_t);

namespace leakline {
namespace {

using Backtrace = int(void**, int);

Backtrace* plain_backtrace = nullptr;
std::atomic<long> stacks = 0;
std::atomic<long> frames = 0;
std::atomic<long> recognised = 0;
std::atomic<long> differing = 0;
LEAKLINE_PER_THREAD bool busy = false;
LEAKLINE_PER_THREAD stack::Unwinder* unwinder = nullptr;
LEAKLINE_PER_THREAD stack::StackPredictor predictor{};

void compare(arch::CallSite caller) {
  if (unwinder == nullptr) unwinder = sys::allocate<stack::Unwinder>();
  const stack::StackPredictor::Stack* repeat = predictor.predict(caller);
  const uint64_t hash = unwinder->walk(caller);
  if (repeat == nullptr) {
    predictor.learn(*unwinder);
  } else {
    ++(repeat->hash == hash ? recognised : differing);
  }
  const auto ours = unwinder->frames();
  std::array<void*, format::kMaxNativeFrames> theirs;
  auto* const end = theirs.begin() + plain_backtrace(theirs.data(), theirs.size());
  auto* const first = std::find(theirs.begin(), end, pointer_to(caller.pc));
  const bool same =
      std::equal(ours.rbegin(), ours.rend(), first, end,
                 [](const auto& frame, void* pc) { return frame.pc == address_of(pc); });
  ++stacks;
  frames += std::ssize(ours);
  if (!same && end != theirs.end()) ++differing;
}

[[gnu::constructor]] void start() {
  loader::find_landmarks();
  sys::on_side_stack([] { stack::load_libunwind(); });
  plain_backtrace = reinterpret_cast<Backtrace*>(
      dlsym(dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL), "unw_backtrace"));
}

[[gnu::destructor]] void finish() {
  dprintf(STDERR_FILENO, "compared %ld stacks, %ld frames, %ld recognised, %ld differing\n",
          stacks.load(), frames.load(), recognised.load(), differing.load());
}

}  // namespace

LEAKLINE_EXPORT void* malloc(size_t bytes) noexcept {
  const arch::CallSite caller = arch::caller();
  // libunwind has thread-local variables, which the loader allocates.
  if (plain_backtrace != nullptr && !busy && !loader::landmarks.loader.contains(caller.pc)) {
    busy = true;
    compare(caller);
    busy = false;
  }
  return __libc_malloc(bytes);
}

}  // namespace leakline
