#include "interpose/runtimes/python/frames.h"

#include "interpose/loader/linking.h"
#include "interpose/runtimes/python/code.h"
#include "interpose/runtimes/python/garbage.h"
#include "interpose/runtimes/python/memory.h"
#include "interpose/runtimes/python/state.h"

namespace leakline::python {

namespace {

using stack::ManagedFrame;
using stack::RuntimeFrames;

constexpr uintptr_t kReferenceTags = 3;
constexpr size_t kMostFrames = 2 * format::kMaxManagedFrames;

constinit std::atomic<bool> recognised = false;
constinit Span evaluator;

// The place in the bytecode, in the unit of that version's line table.
uintptr_t position_of(uintptr_t frame, uintptr_t code) {
  if (layout.minor <= 10) {
    return std::max(peek<int32_t>(frame + layout.frame_position), 0) *
           (layout.minor == 10 ? 2L : 1L);
  }
  uintptr_t bytecode = code + layout.code_bytecode;
  if (layout.code_copies != 0) {
    const auto copy = peek<uint32_t>(frame + layout.frame_code_copy);
    if (copy != 0) bytecode = peek(peek(code + layout.code_copies) + sizeof code * (1 + copy));
  }
  return std::max(static_cast<intptr_t>(peek(frame + layout.frame_position) - bytecode) / 2, 0L);
}

bool is_entry_frame(uintptr_t frame) {
  constexpr uint8_t kOwnedByEvaluator = 3;
  return layout.minor >= 12 && peek<uint8_t>(frame + layout.frame_entry) >= kOwnedByEvaluator;
}

// 0 for the frames that stand for no Python call.
uintptr_t code_of(uintptr_t frame) {
  const uintptr_t code = peek(frame + layout.frame_code) & ~kReferenceTags;
  if (code == 0 || is_entry_frame(frame)) return 0;
  // The object's type is checked here only in builds that copy bytecode per thread. Other builds
  // need the object only for a new location, and reading it is usually a cache miss.
  return layout.code_copies == 0 || is_code(code) ? code : 0;
}

// Stands for the code and the position in it. From 3.11 the position is an address in the code.
template <bool kHasIndex>
uintptr_t place_of(uintptr_t frame) {
  if (!kHasIndex) return peek(frame + layout.frame_position);
  return peek(frame + layout.frame_code) ^
         std::rotr<uint64_t>(peek<uint32_t>(frame + layout.frame_position), 17);
}

// The thread's frames at its last event. While each keeps its place in the code and its link to the
// next, they are the same frames. Valid when zeroed.
struct FrameCache {
  struct Frame {
    uintptr_t address;
    uintptr_t place;
  };
  uint64_t dead_codes;
  uint64_t hash;
  uint64_t users_hash;
  uintptr_t import_frame;  // see Landmarks
  uint64_t import_hash;    // of the frames from there outwards
  size_t count;
  std::array<Frame, 1024> frames;  // innermost first, and then a null frame
};

// One call from Python makes many allocations, so the frames are often the same as at the last
// event. A cached frame is read only after the link to it is confirmed, since it may be gone.
template <bool kHasIndex>
bool is_unchanged(uintptr_t frame, const FrameCache& seen) {
  if (!uses(Accelerator::python_frames) || seen.frames[0].address != frame ||
      seen.dead_codes != dead_code_count())
    return false;
  const FrameCache::Frame* then = seen.frames.data();
#pragma GCC unroll 4
  for (size_t left = seen.count; left != 0; --left, ++then) {
    // This equals the last link. Taking it from the cache lets the loads of many frames overlap.
    frame = __atomic_load_n(&then->address, __ATOMIC_RELAXED);
    if (place_of<kHasIndex>(frame) != then->place ||
        peek(frame + layout.frame_previous) != then[1].address)
      return false;
  }
  return true;
}

// Each is 0 if there is none.
struct Landmarks {
  uintptr_t users_frame = 0;  // the innermost
  // The last frame on the way out to that one which the import machinery called: the top level of
  // an installed module.
  uintptr_t import_frame = 0;
};

Landmarks find_landmarks(uintptr_t frame) {
  Landmarks found;
  uintptr_t library_callee = 0;
  for (size_t left = kMostFrames; frame != 0 && left != 0;
       --left, frame = peek(frame + layout.frame_previous)) {
    const uintptr_t code = code_of(frame);
    if (code == 0) continue;
    const CodeOrigin origin = origin_of(code);
    if (origin == CodeOrigin::user) return {frame, found.import_frame};
    if (origin == CodeOrigin::import_machinery && library_callee != 0)
      found.import_frame = library_callee;
    library_callee = origin == CodeOrigin::library ? frame : 0;
  }
  return found;
}

uint64_t key_of_place(uintptr_t frame, uintptr_t place) {
  return place + life_of(peek(frame + layout.frame_code) & ~kReferenceTags) * 0x9E3779B97F4A7C15;
}

// Hashes the words in the frames themselves, which avoids decoding a position in each code object.
template <bool kHasIndex>
[[gnu::noinline]] void hash_anew(uintptr_t frame, FrameCache& seen) {
  seen.dead_codes = dead_code_count();
  const Landmarks landmarks = find_landmarks(frame);
  seen.import_frame = landmarks.import_frame;
  seen.users_hash = 0;
  uint64_t hash = 0;
  uint64_t inner_hash = 0;
  size_t count = 0;
  for (; frame != 0 && count < kMostFrames; ++count) {
    if (frame == seen.import_frame) inner_hash = std::exchange(hash, 0);
    const uintptr_t place = place_of<kHasIndex>(frame);
    seen.frames[count % seen.frames.size()] = {frame, place};
    const uint64_t key = key_of_place(frame, place);
    hash = mix(hash, key);
    if (seen.users_hash != 0 || frame == landmarks.users_frame)
      seen.users_hash = mix(seen.users_hash, key);
    frame = peek(frame + layout.frame_previous);
  }
  seen.count = count;
  seen.frames[count < seen.frames.size() ? count : 0] = {};
  seen.import_hash = hash;
  seen.hash = mix(hash, inner_hash);
}

template <bool kHasIndex>
void refresh(uintptr_t frame, FrameCache& seen) {
  if (!is_unchanged<kHasIndex>(frame, seen)) hash_anew<kHasIndex>(frame, seen);
}

// Each run of the C evaluator leaves a mark on the C stack, which anchors its Python frames among
// the native ones: a C frame in 3.10 and 3.11, and an entry frame from 3.12.
void add_frames(uintptr_t frame, uintptr_t cframe, RuntimeFrames& thread) {
  if (layout.minor >= 12) cframe = 0;
  for (size_t unanchored = thread.count; frame != 0; frame = peek(frame + layout.frame_previous)) {
    for (; is_entry_frame(frame) && unanchored < thread.count; ++unanchored)
      thread.found[unanchored].anchor = frame;
    const uintptr_t code = code_of(frame);
    if (code == 0) continue;
    const uintptr_t position = position_of(frame, code);
    if (!thread.add({code, position, key_of(code, position), cframe, Language::python, 0})) break;
    const bool ends_run = layout.minor != 11 || peek<bool>(frame + layout.frame_entry);
    if (cframe != 0 && ends_run) cframe = peek(cframe + layout.cframe_previous);
  }
}

// Calls read(frame, cframe) with the innermost of each, if this thread is running Python.
template <class Read>
void read_frames(const RuntimeFrames& thread, Read read) {
  // From 3.15 the thread state is a thread-local variable.
  if (layout.minor >= 15 && thread.called_by_loader()) return;
  const uintptr_t state = is_finalizing() ? 0 : running_thread_state(thread.native);
  if (state == 0) return;
  const uintptr_t cframe = layout.thread_cframe == 0 ? 0 : peek(state + layout.thread_cframe);
  uintptr_t frame = layout.thread_frame == 0 ? 0 : peek(state + layout.thread_frame);
  // If finalization has not begun by now, the state was not yet freed or poisoned when we read it.
  if (is_finalizing()) return;
  if (layout.thread_frame == 0 && cframe != 0) frame = peek(cframe + layout.cframe_frame);
  if (frame == 0 || is_finalizing()) return;
  find_collector();
  read(frame, cframe);
}

bool may_fold(stack::Folding folding, uintptr_t innermost) {
  if (folding != stack::Folding::if_importer_calls) return folding == stack::Folding::always;
  const uintptr_t code = code_of(innermost);
  return code != 0 && origin_of(code) == CodeOrigin::import_machinery;
}

[[gnu::flatten]] uint64_t collect(RuntimeFrames& thread) {
  uint64_t hash = 0;
  read_frames(thread, [&](uintptr_t frame, uintptr_t /*cframe*/) {
    auto& seen = thread.scratch_of<FrameCache>(Language::python);
    layout.minor <= 10 ? refresh<true>(frame, seen) : refresh<false>(frame, seen);
    thread.folds_import = seen.import_frame != 0 && may_fold(thread.folding, frame);
    hash = thread.folds_import ? seen.import_hash : seen.hash;
    thread.users_hash = seen.users_hash;
    if (has_errand() && seen.import_frame == 0) [[unlikely]]
      run_errand();
  });
  return hash;
}

uint64_t borrow_main_frames(RuntimeFrames& thread) {
  const uintptr_t state = thread.called_by_loader() || is_finalizing() ? 0 : still_main_state();
  if (state == 0) return 0;
  const uintptr_t users_frame =
      find_landmarks(layout.thread_frame != 0
                         ? peek(state + layout.thread_frame)
                         : peek(peek(state + layout.thread_cframe) + layout.cframe_frame))
          .users_frame;
  uint64_t hash = 0;
  uintptr_t frame = users_frame;
  for (size_t left = kMostFrames; frame != 0 && left != 0;
       --left, frame = peek(frame + layout.frame_previous))
    hash = mix(hash, key_of_place(frame, layout.minor <= 10 ? place_of<true>(frame)
                                                            : place_of<false>(frame)));
  add_frames(users_frame, 0, thread);
  return hash;
}

// Before 3.10 each Python frame has a run of the evaluator to itself.
void anchor_by_evaluator(RuntimeFrames& thread) {
  const auto native = thread.native.frames();
  size_t next = native.size();
  for (ManagedFrame& frame : thread.managed()) {
    if (frame.language != Language::python) continue;
    while (next > 0 && !evaluator.contains(native[next - 1].pc)) --next;
    if (next > 0) frame.anchor = native[--next].sp;
  }
}

void complete(RuntimeFrames& thread) {
  read_frames(thread, [&](uintptr_t frame, uintptr_t cframe) {
    publish_state();
    const uintptr_t import_frame = thread.scratch_of<FrameCache>(Language::python).import_frame;
    thread.folds_import ? add_frames(import_frame, 0, thread) : add_frames(frame, cframe, thread);
  });
  if (layout.minor <= 9) anchor_by_evaluator(thread);
}

stack::Location locate(const ManagedFrame& frame) {
  // A daemon thread's code may be gone by now.
  return is_finalizing() ? stack::Location{} : locate_in_code(frame.code, frame.position);
}

}  // namespace

void recognise(const loader::ElfObject& object) {
  const uintptr_t get_state = object.address("PyGILState_GetThisThreadState");
  if (get_state == 0 || recognised.exchange(true)) return;
  // A program that links to libpython may hold its own copies of the data that we need.
  const loader::ElfObject program(*_r_debug.r_map);
  const auto data = [&](const char* name) {
    const uintptr_t copy = program.address(name);
    return copy != 0 ? copy : object.address(name);
  };
  const auto found = find_layout(object);
  if (!found) return stack::note_unknown_runtime(Language::python);
  layout = *found;
  evaluator = object.extent("_PyEval_EvalFrameDefault");
  watch_code_objects(data("PyCode_Type"));
  find_state(object, data("_PyRuntime"));
  watch_arenas(object);
  prepare_for_garbage(loader::object_at(get_state).span);
  const auto detach = [] {
    forget_code_objects();
    recognised = false;
  };
  stack::attach_runtime(Language::python, {collect,
                                           complete,
                                           locate,
                                           loader::object_at(get_state).span,
                                           get_state,
                                           detach,
                                           phase,
                                           is_arena,
                                           {data("PyLong_Type"), int_with_type_at},
                                           bypass_pymalloc,
                                           name_cycle_members,
                                           is_dead_class,
                                           borrow_main_frames});
}

}  // namespace leakline::python
