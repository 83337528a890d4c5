#include "interpose/stack/runtime.h"

#include "interpose/ledger/file.h"
#include "interpose/stack/capture.h"
#include "interpose/sys/linking.h"

namespace leakline::stack {
namespace {

constinit std::array<Runtime, kLanguageCount> runtimes{};
constinit std::atomic<uint32_t> unknown_runtimes = 0;

uint32_t bit_of(Language language) { return 1U << static_cast<int>(language); }

}  // namespace

constinit std::atomic<uint32_t> attached_runtimes = 0;

bool Capture::called_by_loader() const { return sys::landmarks.loader.contains(caller_pc); }

void attach_runtime(Language language, const Runtime& runtime) {
  runtimes[static_cast<size_t>(language)] = runtime;
  attached_runtimes.fetch_or(bit_of(language), kRelease);  // pairs with runtime_of()
  record_runtimes();
}

const Runtime* runtime_of(Language language) {
  const bool attached = (attached_runtimes.load(kAcquire) & bit_of(language)) != 0;
  return attached ? &runtimes[static_cast<size_t>(language)] : nullptr;
}

void note_unknown_runtime(Language language) {
  unknown_runtimes.fetch_or(bit_of(language), kRelaxed);
  record_runtimes();
}

void record_runtimes() {
  const uint32_t unknown = unknown_runtimes.load(kRelaxed);
  const uint32_t attached = attached_runtimes.load(kRelaxed);
  atomically(ledger::header().unknown_runtimes).store(unknown & ~attached, kRelaxed);
  atomically(ledger::header().runtimes).fetch_or(attached | unknown, kRelaxed);
}

}  // namespace leakline::stack
