#include "interpose/stack/runtime.h"

#include "interpose/ledger/file.h"
#include "interpose/loader/linking.h"
#include "interpose/stack/runtime_access.h"

namespace leakline::stack {
namespace {

constinit std::array<Runtime, kLanguageCount> runtimes{};
constinit std::atomic<uint32_t> unknown_runtimes = 0;

}  // namespace

constinit std::atomic<Languages> attached_runtimes = 0;
constinit std::atomic<Languages> memory_managers = 0;
constinit Languages permanent_runtimes = 0;

bool RuntimeFrames::called_by_loader() const {
  return loader::landmarks.loader.contains(caller_pc);
}

void attach_runtime(Language language, const Runtime& runtime) {
  runtimes[static_cast<size_t>(language)] = runtime;
  if (runtime.phase != nullptr) memory_managers.fetch_or(bit_of(language), kRelaxed);
  unknown_runtimes.fetch_and(~bit_of(language), kRelaxed);
  attached_runtimes.fetch_or(bit_of(language));  // pairs with RuntimeAccess
  record_runtimes();
}

void detach_runtimes_in(Span object) {
  for (size_t index = 0; index < kLanguageCount; ++index) {
    const Languages bit = bit_of(static_cast<Language>(index));
    if (!object.contains(runtimes[index].home) || (attached_runtimes.fetch_and(~bit) & bit) == 0)
      continue;
    wait_for_readers(5'000'000'000);
    runtimes[index].detach();
  }
}

void make_runtimes_permanent() { permanent_runtimes = attached_runtimes.load(kRelaxed); }

const Runtime& runtime_of(Language language) { return runtimes[static_cast<size_t>(language)]; }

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
