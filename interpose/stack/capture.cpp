#include "interpose/stack/capture.h"

#include "interpose/format/hash.h"
#include "interpose/loader/linking.h"
#include "interpose/stack/meanwhile.h"
#include "interpose/stack/runtime_access.h"
#include "interpose/stack/second_opinion.h"
#include "interpose/tables/lossy_cache.h"

namespace leakline::stack {
namespace {

using format::Ref;
using ledger::Lookup;

// Keyed by raw addresses, which are quick to hash but change as code is unloaded or recompiled.
LEAKLINE_PER_PROCESS LossyCache<14> cells_by_raw_stack;

// In a native program: a stack of this thread's has gone through the program's own file.
LEAKLINE_PER_THREAD bool ran_the_program = false;

struct NativeStack {
  uint64_t hash;
  LastSite& last_site;  // where to look first for its cell
};

NativeStack identify_native_stack(Capture& capture, const arch::CallSite& start) {
  Unwinder& unwinder = capture.thread.native;
  if (StackPredictor::Stack* predicted = capture.predictor.predict(start)) {
    unwinder.skip_walk();
    capture.native_depth = predicted->depth;
    return {predicted->hash, predicted->site};
  }
  const uint64_t hash = unwinder.walk(start);
  capture.native_depth = unwinder.frames().size();
  capture.predictor.learn(unwinder);
  return {hash, capture.last_site};
}

// 0 if it is not in the cache.
Ref cached_cell(uint64_t hash, LastSite& last) {
  if (hash == last.hash && uses(Accelerator::last_site)) [[likely]]
    return last.cell;
  const auto cell = static_cast<Ref>(cells_by_raw_stack.find(hash));
  if (cell != 0) last = {hash, cell};
  return cell;
}

[[gnu::noinline]] ledger::Site intern_site(Capture& capture, const arch::CallSite& start,
                                           Languages runtimes, SiteKey key, Ref during,
                                           format::Tick now) {
  if (capture.tree.maybe_sweep(now)) capture.last_stack.forget();
  Unwinder& unwinder = capture.thread.native;
  if (unwinder.frames().empty() && !capture.thread.folds_import) unwinder.walk(start);
  complete_managed_frames(capture.thread, runtimes);
  if (runtimes == 0 && during != 0) {
    ran_the_program = std::ranges::any_of(unwinder.frames(), [](const NativeFrame& frame) {
      return loader::landmarks.program.contains(frame.pc);
    });
    if (ran_the_program) during = 0;
  }
  const auto stack = capture.last_stack.replace(capture.thread, key.leaf, capture.tree);
  if (!stack) return {ledger::overflow_cell(key.kind), Lookup::found};
  return capture.tree.cell_for({key.kind, key.flags, *stack, during}, now);
}

// An import makes hundreds of thousands of stacks, and during the warm-up none can be a finding.
// The interpreter also opens each module's file, and maps and unmaps room for its frames.
Folding folding_for(SiteKey key, uintptr_t caller_pc, Languages runtimes, format::Tick now) {
  constexpr auto kWarmUp = static_cast<format::Tick>(format::kWarmUpSeconds / format::kTickSeconds);
  if (now >= kWarmUp || runtimes != bit_of(Language::python)) return Folding::never;
  if (row_of(key.kind).is_sampled) return Folding::always;
  if (!runtime_of(Language::python).interpreter.contains(caller_pc)) return Folding::never;
  if (key.kind == Kind::fd || key.kind == Kind::stream) return Folding::if_importer_calls;
  return key.is_small_mapping ? Folding::always : Folding::never;
}

// Whether a thread with no frame of the user's belongs to a library. False under a JVM or Julia,
// where we cannot tell.
bool is_librarys_thread(Languages runtimes) {
  return runtimes == 0 ? !ran_the_program : runtimes == bit_of(Language::python);
}

}  // namespace

ledger::Site find_site(Capture& capture, const arch::CallSite& start, SiteKey key,
                       format::Tick now) {
  const RuntimeAccess access;
  const Languages runtimes = access.languages();
  RuntimeFrames& thread = capture.thread;
  const bool was_importing = thread.folds_import;
  thread.begin_event(start.pc, folding_for(key, start.pc, runtimes, now));

  // An import's native frames are left out, so while one goes on they are not even walked.
  const bool asks_runtime_first = was_importing && thread.folding != Folding::never;
  uint64_t managed_hash = 0;
  if (asks_runtime_first) {
    thread.native.skip_walk();
    managed_hash = hash_managed_frames(thread, runtimes);
  }
  const NativeStack native = thread.folds_import ? NativeStack{0, capture.last_site}
                                                 : identify_native_stack(capture, start);
  if (!asks_runtime_first) managed_hash = hash_managed_frames(thread, runtimes);
  const bool is_main = arch::thread_pointer() == loader::landmarks.main_thread;
  if (thread.folds_import && is_main) atomically(ledger::guide().imported_at).store(now, kRelaxed);
  const bool is_users = thread.users_hash != 0 || is_main;
  const Ref during =
      !is_users && is_librarys_thread(runtimes) ? meanwhile::ask(capture, runtimes, now) : 0;
  const uint64_t hash =
      mix((thread.folds_import ? 0 : native.hash) + managed_hash + key.leaf,
          capture.tree.epoch() + (uint64_t{during} << 32 | index_of(key.kind) << 16 | key.flags));
  ledger::Site site = {cached_cell(hash, native.last_site), Lookup::cached};
  if (site.cell == 0) [[unlikely]] {
    site = intern_site(capture, start, runtimes, key, during, now);
    if (site.cell != ledger::overflow_cell(key.kind)) cells_by_raw_stack.insert(hash, site.cell);
  }
  if (is_users)
    meanwhile::announce(site.cell,
                        thread.users_hash != 0 ? thread.users_hash
                        : runtimes != 0        ? managed_hash
                                               : native.hash,
                        is_main);
  if constexpr (kChecked) check_site(capture, start, runtimes, key, site.cell);
  return site;
}

}  // namespace leakline::stack
