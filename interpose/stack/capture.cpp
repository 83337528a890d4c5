#include "interpose/stack/capture.h"

#include "interpose/format/hash.h"
#include "interpose/stack/intern.h"
#include "interpose/stack/runtime_access.h"
#include "interpose/tables/lossy_cache.h"

namespace leakline::stack {
namespace {

using format::Ref;

constexpr std::array<Language, 3> kManaged = {Language::python, Language::jvm, Language::julia};

// Keyed by raw addresses, which are quick to hash but change as code is unloaded or recompiled.
LEAKLINE_PER_PROCESS LossyCache<14> cells_by_raw_stack;

uint64_t collect_managed(Capture& capture) {
  uint64_t hash = 0;
  // A handler may have interrupted a runtime between two stores to its frames.
  if (capture.native.crossed_signal()) return hash;
  const Muted muted;
#pragma GCC unroll 3
  for (const Language language : kManaged) {
    if ((capture.runtimes & bit_of(language)) != 0)
      hash = mix(hash, runtime_of(language).collect(capture));
  }
  return hash;
}

void complete_managed(Capture& capture) {
  if (capture.native.crossed_signal()) return;
  for (const Language language : kManaged) {
    const Runtime& runtime = runtime_of(language);
    if ((capture.runtimes & bit_of(language)) == 0 || runtime.complete == nullptr) continue;
    const Muted muted;
    runtime.complete(capture);
  }
}

// It is new if its stack was to the ledger.
Site make_site(Capture& capture, size_t known, SiteKey key, format::Tick now) {
  if (known == 0) complete_managed(capture);
  const auto [stack, outcome] = intern_stack(capture, known);
  capture.expects_new = outcome == ledger::Interned::stored;
  if (outcome == ledger::Interned::no_room) return {ledger::overflow_cell(key.kind), false};
  return {ledger::cell_for(key.kind, key.flags, stack, key.slot, now), capture.expects_new};
}

void remember(uint64_t hash, SiteKey key, Ref cell) {
  if (cell != ledger::overflow_cell(key.kind)) cells_by_raw_stack.insert(hash, cell);
}

uint64_t site_hash(uint64_t native_hash, uint64_t managed_hash, SiteKey key) {
  return mix(native_hash + managed_hash,
             index_of(key.kind) << 32 | uint64_t{key.flags} << 16 | key.slot);
}

uint64_t walk(Capture& capture, const arch::CallSite& start) {
  const uint64_t hash = capture.native.walk(start);
  capture.native_depth = capture.native.frames().size();
  return hash;
}

[[gnu::noinline]] Site look_up(Capture& capture, const arch::CallSite& start, SiteKey key,
                               format::Tick now, uint64_t hash, LastSite& last) {
  auto cell = static_cast<Ref>(cells_by_raw_stack.find(hash));
  if (cell == 0) {
    if (capture.native.frames().empty()) walk(capture, start);
    cell = make_site(capture, count_known_frames(capture), key, now).cell;
    remember(hash, key, cell);
    return {cell, true};
  }
  __builtin_prefetch(&ledger::at<ledger::Cell>(cell), 1);
  last = {hash, cell};
  return {cell, false};
}

[[gnu::noinline]] Site walk_to_site(Capture& capture, const arch::CallSite& start, SiteKey key,
                                    format::Tick now) {
  const uint64_t native_hash = walk(capture, start);
  const bool expected_new = std::exchange(capture.expects_new, false);
  if (!expected_new) capture.predictor.prefetch(capture.native);
  if (capture.runtimes != 0) {
    // The managed frames are mostly the last event's, and checking that hides the cache miss.
    if (!expected_new)
      cells_by_raw_stack.prefetch(site_hash(native_hash, capture.managed_hash, key));
    capture.managed_hash = collect_managed(capture);
  }
  const uint64_t hash = site_hash(native_hash, capture.managed_hash, key);
  Site site = {capture.last_site.cell, false};
  // New stacks come in long runs, as when a library loads, and are mostly never seen again. The
  // ledger's recent records are nearer than the caches then.
  if (const size_t known = expected_new ? count_known_frames(capture) : 0) {
    site = make_site(capture, known, key, now);
    if (site.is_new) {
      capture.predictor.lose_track();
      return site;
    }
    remember(hash, key, site.cell);
  } else if (hash != capture.last_site.hash) {
    site = look_up(capture, start, key, now, hash, capture.last_site);
  }
  capture.predictor.learn(capture.native, site.is_new);
  return site;
}

}  // namespace

Site find_site(Capture& capture, const arch::CallSite& start, SiteKey key, format::Tick now) {
  const RuntimeAccess access;
  capture.runtimes = access.languages();
  if (capture.runtimes == 0) capture.managed_hash = 0;
  capture.caller_pc = start.pc;
  capture.managed_count = 0;
  StackPredictor::Stack* repeat =
      capture.expects_new ? nullptr : capture.predictor.recognise(start);
  if (repeat == nullptr) return walk_to_site(capture, start, key, now);
  capture.native.skip_walk();
  capture.native_depth = repeat->depth;
  if (capture.runtimes != 0) {
    const uint64_t likely = site_hash(repeat->hash, capture.managed_hash, key);
    likely == repeat->site.hash
        ? __builtin_prefetch(&ledger::at<ledger::Cell>(repeat->site.cell), 1)
        : cells_by_raw_stack.prefetch(likely);
    capture.managed_hash = collect_managed(capture);
  }
  const uint64_t hash = site_hash(repeat->hash, capture.managed_hash, key);
  if (hash == repeat->site.hash) [[likely]]
    return {repeat->site.cell, false};
  return look_up(capture, start, key, now, hash, repeat->site);
}

}  // namespace leakline::stack
