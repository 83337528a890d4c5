// What a language runtime gives the stack capture. A new runtime implements Runtime and adds its
// recogniser to runtimes/recognise.cpp.
#pragma once

#include <link.h>

#include "interpose/stack/muted.h"
#include "interpose/stack/unwinder.h"

namespace leakline::stack {

// A bit for each Language.
using Languages = uint32_t;
constexpr Languages bit_of(Language language) { return 1U << static_cast<int>(language); }

struct ManagedFrame {
  uintptr_t code;      // the runtime's own handle of the function
  uintptr_t position;  // and of the place in it
  uint64_t key;        // a hash that two frames share only if they share their location
  uintptr_t anchor;    // an address in the native frame that runs this one; 0 if unknown
  Language language;
  // That native frame's place from the outside, counting from 1. A frame whose host is unknown, as
  // when the walk stopped short, has 0 and so goes outside them all.
  uint32_t host;
};

// Whether a stack may be cut off at the import of an installed package.
enum class Folding : uint8_t {
  never,
  if_importer_calls,  // only if the import machinery itself makes the call, as for a module's file
  always,
};

// A runtime's view of one thread at one event, and the place for the frames that it finds there.
// Valid when zeroed.
struct RuntimeFrames {
  Unwinder native;  // has no frames if the stack was predicted
  uintptr_t caller_pc;
  // The caller allows, and the runtime's collect() decides, that the stack is cut off.
  Folding folding;
  bool folds_import;
  // A hash of the frames from the user's innermost one outwards; 0 if the runtime cannot tell.
  uint64_t users_hash;
  size_t count;
  std::array<ManagedFrame, format::kMaxManagedFrames> found;  // innermost first
  // Memory for each managed language's own use, which lasts from event to event.
  alignas(64) std::array<std::array<char, 17 << 10>, kLanguageCount - 1> scratch;

  template <class State>
  State& scratch_of(Language language) {
    static_assert(sizeof(State) <= sizeof scratch[0]);
    return *reinterpret_cast<State*>(&scratch[static_cast<size_t>(language) - 1]);
  }

  void begin_event(uintptr_t pc, Folding allowed) {
    caller_pc = pc;
    folding = allowed;
    folds_import = false;
    users_hash = 0;
    count = 0;
  }
  // False if there is no room.
  bool add(ManagedFrame frame) {
    if (count == found.size()) return false;
    found[count++] = frame;
    return true;
  }
  [[nodiscard]] std::span<ManagedFrame> managed() { return {found.data(), count}; }
  // Inside the loader, a runtime's thread-local variables may be half-allocated.
  [[nodiscard]] bool called_by_loader() const;
};

struct Location {
  format::Ref function;  // 0 to leave the frame out
  uint32_t line;
};

enum class Phase : uint8_t { absent, running, collecting, finalizing };

// A runtime's way of storing an address so that no scan would take it for one.
struct Disguise {
  uintptr_t marker = 0;  // a word that stands beside each such address
  // Given the place of a marker, returns the address or 0. Reads only `memory`.
  uintptr_t (*decode)(uintptr_t place, Span memory) = nullptr;
};

struct Runtime {
  // Runs at every capture, on the host's stack. Returns a hash that differs whenever the locations
  // of this thread's frames do.
  uint64_t (*collect)(RuntimeFrames&);
  // Runs only for a stack that is new, on the host's stack, and adds this thread's frames. Null if
  // collect() has added them.
  void (*complete)(RuntimeFrames&);
  // Runs only for a frame that is new, on the host's stack.
  Location (*locate)(const ManagedFrame&);
  // A native frame in here is dropped for the managed frames that it runs.
  Span interpreter;
  // An address in the loaded object without which none of these functions may run.
  uintptr_t home;
  // Runs when that object is about to be unloaded, and no thread is in these functions.
  void (*detach)();

  // Only a runtime that manages native memory has the rest.
  Phase (*phase)() = nullptr;
  // Whether the mapping that this thread has just made is an arena of small objects.
  bool (*is_arena)(size_t bytes) = nullptr;
  Disguise disguise{};
  // Sends its small objects to malloc. Runs only before the program starts.
  void (*expose_small_objects)() = nullptr;
  // Fills in some functions of the classes and frames that keep the object which the collector is
  // clearing. False unless this thread is the collector, and has got that far.
  bool (*name_cycle_members)(std::span<format::Ref> functions) = nullptr;
  // Whether the block, which the collector is releasing, held a class. False if its metaclass is
  // managed code, since the line that acquired it may then be the metaclass's own.
  bool (*is_dead_class)(Span block) = nullptr;
  // If this thread holds a lock that keeps the main thread still, adds that thread's frames from
  // the user's innermost outwards, and returns its users_hash. Otherwise 0.
  uint64_t (*borrow_main_frames)(RuntimeFrames&) = nullptr;
};

extern std::atomic<Languages> attached_runtimes;
extern std::atomic<Languages> memory_managers;  // those that have Runtime::phase
extern Languages permanent_runtimes;

void attach_runtime(Language language, const Runtime& runtime);
// Call before the object is unmapped. Blocks until no thread is reading a runtime in it.
void detach_runtimes_in(Span object);
// For the runtimes that are attached by now, which came with the program and are never unloaded.
void make_runtimes_permanent();
// Only for a language that is, or was, attached.
const Runtime& runtime_of(Language language);
// The program runs this language, but unless it is attached we cannot read its frames.
void note_unknown_runtime(Language language);
// Writes the attached and the unknown runtimes into a forked child's ledger.
void record_runtimes();

// Called on a side stack when a loaded object first shows up. Defined in runtimes/.
void recognise_runtime(const link_map& object);

}  // namespace leakline::stack
