// What a language runtime gives the stack capture. A new runtime implements Runtime and adds its
// recogniser to runtimes/recognise.cpp.
#pragma once

#include <link.h>

#include "interpose/ledger/stacks.h"
#include "interpose/stack/predictor.h"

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
  uint32_t host;  // that native frame's index, worked out later
};

// While each frame keeps its place in the code and its link to the next, the frames are the same.
struct Witness {
  uintptr_t frame;
  uintptr_t place;
};

struct PythonFrameCache {
  uint64_t hash;
  uint64_t epoch;
  size_t count;
  std::array<Witness, 1024> frames;  // innermost first, and then a null frame
};

// The stack that the thread stored last.
struct LastInternedStack {
  // Where it stands at one of its native frames.
  struct Stop {
    uint64_t native_hash;
    uint32_t frames;
    uint32_t managed;  // how many managed frames lie there or further out
  };
  uint64_t managed_hash;
  uint32_t managed_count;
  size_t depth;
  size_t size;
  std::array<Stop, format::kMaxNativeFrames> stops;
  std::array<ledger::Frame, format::kMaxFrames> frames;
  std::array<uint64_t, format::kMaxManagedFrames> managed_keys;  // outermost first

  [[nodiscard]] Stop stop_after(size_t native_frames) const {
    return native_frames == 0 ? Stop{} : stops[native_frames - 1];
  }
};

// One thread's stack at one event. Valid when zeroed.
struct Capture {
  LastSite last_site;
  uint64_t managed_hash;
  uintptr_t caller_pc;
  Languages runtimes;  // those that may be read during this event
  size_t native_depth;
  bool expects_new;  // the last stack was
  size_t managed_count;
  StackPredictor predictor;
  Walker native;
  PythonFrameCache python;
  LastInternedStack trail;
  std::array<ManagedFrame, format::kMaxManagedFrames> managed;  // innermost first

  bool add(ManagedFrame frame) {
    if (managed_count == managed.size()) return false;
    managed[managed_count++] = frame;
    return true;
  }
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
  uint64_t (*collect)(Capture&);
  // Runs only for a stack that is new, on the host's stack. One of these two adds the frames. May
  // be null.
  void (*complete)(Capture&);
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
// StackPredictor both in a forked child's ledger.
void record_runtimes();

// Called on a side stack when a loaded object first shows up. Defined in runtimes/.
void recognise_runtime(const link_map& object);
// For a thread that unloads objects, whose last frames must not attach a runtime again.
void pause_recognition(bool pauses);

// While one lives, this thread's calls are our own, or a runtime's on our behalf.
class Muted {
 public:
  Muted() : was_(std::exchange(active, true)) {}
  ~Muted() { active = was_; }
  Muted(const Muted&) = delete;
  Muted& operator=(const Muted&) = delete;

  LEAKLINE_PER_THREAD static inline bool active = false;

 private:
  bool was_;
};

}  // namespace leakline::stack
