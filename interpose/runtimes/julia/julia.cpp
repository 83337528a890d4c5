#include "interpose/runtimes/julia/julia.h"

#include <cstdlib>

#include "interpose/format/hash.h"
#include "interpose/loader/linking.h"
#include "interpose/stack/names.h"
#include "interpose/stack/runtime.h"
#include "interpose/sys/text.h"
#include "interpose/tables/intern_index.h"

namespace leakline::julia {
namespace {

using stack::Location;

// jl_frame_t, which is internal to Julia and so ties us to one version.
struct FrameInfo {
  char* function;
  char* file;
  int line;
  void* instance;
  int from_c;
  int inlined;
};
constexpr int kKnownMinor = 12;
constexpr std::string_view kTopLevel = "top-level scope";

// What one return address stands for, innermost first.
struct Inlined {  // followed by the locations
  uint32_t count;
  uint32_t is_top_level;
};

using GetFunctionInfo = int(FrameInfo**, uintptr_t, int skip_c, int no_inline);

constinit GetFunctionInfo* get_function_info = nullptr;
constinit const char* const* top_level_file = nullptr;
constinit const int* top_level_line = nullptr;
constinit Span top_level_evaluator;
constinit std::atomic<bool> recognised = false;
// Entries never go stale, since Julia never frees compiled code.
LEAKLINE_PER_PROCESS InternIndex names_by_pc;

std::string_view text_of(const char* text) { return text == nullptr ? "" : text; }

// Naming takes the locks of the compiler and of the loader, which their own code may hold.
bool may_hold_locks(uintptr_t pc) {
  const loader::LoadedObject found = loader::object_at(pc);
  if (!found) return false;
  const std::string_view name = base_name(found.map->l_name);
  return loader::landmarks.loader.contains(pc) || name.starts_with("libLLVM") ||
         name.starts_with("libjulia-codegen") || name.starts_with("libunwind");
}

const Inlined* ask_julia(uintptr_t pc) {
  const sys::ErrnoKept errno_kept;
  FrameInfo* frames = nullptr;
  const auto count = static_cast<size_t>(std::max(get_function_info(&frames, pc - 1, 1, 0), 0));
  auto* names = static_cast<Inlined*>(sys::allocate(sizeof(Inlined) + count * sizeof(Location)));
  for (const FrameInfo& frame : std::span(frames, count)) {
    if (names != nullptr && frame.function != nullptr && frame.file != nullptr) {
      format::tail_of<Location>(names)[names->count++] = {
          stack::intern_function(Language::julia, frame.function, frame.file),
          static_cast<uint32_t>(std::max(frame.line, 0))};
      names->is_top_level |= static_cast<uint32_t>(frame.function == kTopLevel);
    }
    std::free(frame.function);
    std::free(frame.file);
  }
  std::free(frames);
  if (names != nullptr) names_by_pc.insert(hash_of(pc), address_of(names));
  return names;
}

// Compiled frames are in the native stack's hash already.
uint64_t collect(stack::RuntimeFrames& /*thread*/) {
  return hash_of(address_of(*top_level_file), *top_level_line);
}

void complete(stack::RuntimeFrames& thread) {
  const auto native = thread.native.frames();
  bool may_ask = true;
  bool passed_julia = false;
  bool has_top_level = false;
  for (auto frame = native.rbegin(); frame != native.rend(); ++frame) {
    const auto add = [&](Location at) {
      thread.add(
          {at.function, at.line, hash_of(at.function, at.line), frame->sp, Language::julia, 0});
    };
    if (frame->is_generated()) {
      passed_julia = true;
      const auto* names = pointer_to<const Inlined>(names_by_pc.find(hash_of(frame->pc)));
      if (names == nullptr && may_ask) names = ask_julia(frame->pc);
      if (names == nullptr) continue;
      std::ranges::for_each(std::span(format::tail_of<Location>(names), names->count), add);
      has_top_level = has_top_level || names->is_top_level != 0;
    } else if (!passed_julia && may_hold_locks(frame->pc)) {
      may_ask = false;
    } else if (!has_top_level && top_level_evaluator.contains(frame->pc)) {
      // An interpreted statement has no frame.
      has_top_level = true;
      add({stack::intern_function(Language::julia, kTopLevel, text_of(*top_level_file)),
           static_cast<uint32_t>(std::max(*top_level_line, 0))});
    }
  }
}

Location locate(const stack::ManagedFrame& frame) {
  return {static_cast<format::Ref>(frame.code), static_cast<uint32_t>(frame.position)};
}

}  // namespace

// The function is a trampoline in libjulia, which is ready by the time that any code is compiled.
// The variables are in libjulia-internal, which is loaded later.
void recognise(const loader::ElfObject& object) {
  if (auto* function = object.function<GetFunctionInfo>("jl_getFunctionInfo")) {
    get_function_info = function;
  }
  auto* major = object.function<int()>("ijl_ver_major");
  auto* minor = object.function<int()>("ijl_ver_minor");
  if (object.find("jl_lineno") == nullptr || recognised.exchange(true)) return;
  top_level_file = pointer_to<const char*>(object.address("jl_filename"));
  top_level_line = pointer_to<int>(object.address("jl_lineno"));
  top_level_evaluator = object.extent("jl_toplevel_eval_flex");
  if (major == nullptr || minor == nullptr || major() != 1 || minor() != kKnownMinor ||
      get_function_info == nullptr || top_level_file == nullptr) {
    return stack::note_unknown_runtime(Language::julia);
  }
  stack::attach_runtime(
      Language::julia,
      {collect, complete, locate, {}, address_of(top_level_line), [] { recognised = false; }});
}

}  // namespace leakline::julia
