#include "interpose/runtimes/jvm/jvm.h"

#include "interpose/format/hash.h"
#include "interpose/loader/late_hooks.h"
#include "interpose/loader/linking.h"
#include "interpose/record/event.h"
#include "interpose/runtimes/jvm/methods.h"
#include "interpose/stack/rules.h"

namespace leakline::jvm {
namespace {

constexpr int kOldestVersion = 17;
constexpr int kNewestVersion = 25;
constexpr int32_t kThreadInNative = 4;
constexpr int32_t kThreadInVm = 6;
constexpr int32_t kMaxFrames = 512;

struct Buffers {
  ucontext_t context;
  std::array<CallFrame, kMaxFrames> call_frames;
  std::array<ToolFrame, kMaxFrames> tool_frames;
};

using GetCallTrace = void(CallTrace*, int32_t depth, void* context);
using MaxMemory = int64_t();

constinit Interface<Invocation> vm;
constinit Interface<Tool> tool;
constinit GetCallTrace* get_call_trace = nullptr;
constinit MaxMemory* max_heap_bytes = nullptr;
constinit Span library;
constinit intptr_t env_to_thread_state = 0;
// A forked child has none of the JVM's threads.
LEAKLINE_PER_PROCESS std::atomic<bool> alive = false;
LEAKLINE_PER_THREAD bool is_in_event = false;

// HotSpot describes its own structures for debuggers. -1 if the field is not among them.
intptr_t field_offset(const loader::ElfObject& jvm, std::string_view type, std::string_view field) {
  const auto value = [&](const char* name) {
    const uintptr_t address = jvm.address(name);
    return address == 0 ? 0 : peek(address);
  };
  const uintptr_t stride = value("gHotSpotVMStructEntryArrayStride");
  const uintptr_t type_at = value("gHotSpotVMStructEntryTypeNameOffset");
  const uintptr_t field_at = value("gHotSpotVMStructEntryFieldNameOffset");
  for (uintptr_t entry = value("gHotSpotVMStructs"); entry != 0 && peek(entry + type_at) != 0;
       entry += stride) {
    if (type == peek<const char*>(entry + type_at) &&
        field == peek<const char*>(entry + field_at)) {
      return peek<intptr_t>(entry + value("gHotSpotVMStructEntryOffsetOffset"));
    }
  }
  return -1;
}

// A java.lang.Thread holds the address of HotSpot's own record of the thread.
uintptr_t current_native_thread(Interface<Native> env) {
  Handle thread = nullptr;
  tool.call(Tool::get_current_thread, &thread);
  auto* type = env.call<Handle>(Native::find_class, "java/lang/Thread");
  auto* field =
      type == nullptr ? nullptr : env.call<Handle>(Native::get_field_id, type, "eetop", "J");
  if (thread != nullptr && field != nullptr)
    return env.call<uintptr_t>(Native::get_long_field, thread, field);
  env.call<void>(Native::exception_clear);
  return 0;
}

bool was_called_by_jvm(const stack::RuntimeFrames& thread) {
  return std::ranges::any_of(thread.native.frames(),
                             [](const auto& frame) { return library.contains(frame.pc); });
}

// The Java frames that one capture has found, and their hash.
class JavaFrames {
 public:
  JavaFrames(stack::RuntimeFrames& thread, uintptr_t anchor)
      : thread_(thread), buffers_(thread.scratch_of<Buffers>(Language::jvm)), anchor_(anchor) {}

  // AsyncGetCallTrace never blocks, but declines during a collection. False if it has.
  bool add_without_waiting(void* env, const arch::CallSite& last_java_frame) {
    arch::set_interrupted_at(buffers_.context, last_java_frame);
    CallTrace trace = {env, 0, buffers_.call_frames.data()};
    get_call_trace(&trace, kMaxFrames, &buffers_.context);
    for (int32_t i = 0; i < trace.count; ++i) add(trace.frames[i].method, trace.frames[i].bytecode);
    return trace.count > 0;
  }

  // GetStackTrace waits for the collection to end. It must not be called from inside the JVM's own
  // code, where it would seem to work and cause a crash later.
  void add_from_native_code() {
    ToolFrame* frames = buffers_.tool_frames.data();
    int32_t count = 0;
    if (tool.call(Tool::get_stack_trace, nullptr, 0, kMaxFrames, frames, &count) != 0) count = 0;
    for (int32_t i = 0; i < count; ++i) add(frames[i].method, frames[i].bytecode);
  }

  [[nodiscard]] uint64_t hash() const { return hash_; }

 private:
  void add(Handle method, int64_t bytecode) {
    const auto position = static_cast<uintptr_t>(bytecode);
    const uint64_t key = hash_of(address_of(method), position);
    thread_.add({address_of(method), position, key, anchor_, Language::jvm, 0});
    hash_ = mix(hash_, key);
  }

  stack::RuntimeFrames& thread_;
  Buffers& buffers_;  // since a Java thread's stack may be nearly full
  uintptr_t anchor_;
  uint64_t hash_ = 0;
};

uint64_t collect(stack::RuntimeFrames& thread) {
  const auto native = thread.native.frames();
  if (std::exchange(is_in_event, false)) {
    JavaFrames frames(thread, 0);
    frames.add_from_native_code();
    return frames.hash();
  }
  if (native.empty() || !native[0].is_generated() || !alive.load(kRelaxed)) return 0;
  const sys::ErrnoKept errno_kept;
  void* env = nullptr;
  if (vm.call(Invocation::get_env, &env, kNativeVersion) != 0) return 0;
  const auto state = peek<int32_t>(address_of(env) + env_to_thread_state);
  if (state != kThreadInNative && state != kThreadInVm) return 0;
  JavaFrames frames(thread, native[0].sp);
  if (!frames.add_without_waiting(env, {native[0].pc, native[0].sp, native[0].fp}) &&
      state == kThreadInNative && !thread.called_by_loader() && !was_called_by_jvm(thread))
    frames.add_from_native_code();
  return frames.hash();
}

void on_class_prepare(void* /*tool*/, void* /*env*/, Handle /*thread*/, Handle type) {
  if (!alive.load(kRelaxed)) return;
  const stack::Muted muted;
  remember_methods(tool, type);
}

bool listen() {
  const Capabilities capabilities = {kCanGetSourceFileName | kCanGetLineNumbers};
  std::array<void*, kClassPrepare - kFirstEvent + 1> callbacks{};
  callbacks[kVmDeath - kFirstEvent] =
      reinterpret_cast<void*>(+[] { alive.store(false, kRelaxed); });
  // AsyncGetCallTrace works only while someone listens for this.
  callbacks[kClassLoad - kFirstEvent] = reinterpret_cast<void*>(+[] {});
  callbacks[kClassPrepare - kFirstEvent] = reinterpret_cast<void*>(on_class_prepare);
  return tool.call(Tool::add_capabilities, capabilities.data()) == 0 &&
         tool.call(Tool::set_event_callbacks, callbacks.data(), int32_t{sizeof callbacks}) == 0 &&
         std::ranges::all_of(std::array{kVmDeath, kClassLoad, kClassPrepare}, [](Event event) {
           return tool.call(Tool::set_event_notification_mode, 1, event, nullptr) == 0;
         });
}

void remember_loaded_classes(Interface<Native> env) {
  int32_t count = 0;
  Handle* types = nullptr;
  if (tool.call(Tool::get_loaded_classes, &count, &types) != 0) return;
  for (Handle type : std::span(types, count)) {
    remember_methods(tool, type);
    env.call<void>(Native::delete_local_ref, type);
  }
  tool.call(Tool::deallocate, types);
}

bool join(Interface<Native> env) {
  const loader::LoadedObject found = loader::object_at(peek(address_of(vm.self)));
  if (!found) return false;
  const loader::ElfObject symbols(*found.map);
  library = found.span;
  get_call_trace = symbols.function<GetCallTrace>("AsyncGetCallTrace");
  max_heap_bytes = symbols.function<MaxMemory>("JVM_MaxMemory");
  const intptr_t state_offset = field_offset(symbols, "JavaThread", "_thread_state");
  if (get_call_trace == nullptr || state_offset < 0) return false;
  if (vm.call(Invocation::get_env, &tool.self, kToolVersion) != 0) return false;
  int32_t version = 0;
  tool.call(Tool::get_version_number, &version);
  const int major = version >> 16 & 0xfff;
  if (major < kOldestVersion || major > kNewestVersion) return false;
  const uintptr_t thread = current_native_thread(env);
  if (thread == 0) return false;
  env_to_thread_state = static_cast<intptr_t>(thread + state_offset - address_of(env.self));
  alive.store(true, kRelaxed);
  if (!listen()) return false;
  remember_loaded_classes(env);
  return true;
}

int32_t create_vm(void** created, void** env_address, void* arguments);
LEAKLINE_LATE_ENTRY(JNI_CreateJavaVM, create_vm);

// Joins the new JVM as a JVMTI agent. Unlike JAVA_TOOL_OPTIONS, this makes the JVM print nothing.
int32_t create_vm(void** created, void** env_address, void* arguments) {
  const int32_t result =
      late_JNI_CreateJavaVM.real<decltype(create_vm)>()(created, env_address, arguments);
  if (result != 0 || !is_tracing()) return result;
  const stack::Muted muted;
  const sys::ErrnoKept errno_kept;
  vm.self = *created;
  const Interface<Native> env{*env_address};
  constexpr int32_t kLocalReferences = 8192;
  if (env.call(Native::push_local_frame, kLocalReferences) != 0) return result;
  if (join(env)) {
    stack::stop_walks_at_generated_code();
    stack::attach_runtime(
        Language::jvm, {collect, nullptr, locate_method, {}, library.begin, [] { alive = false; }});
    follow_heap(vm, tool, env, max_heap_bytes == nullptr ? 0 : max_heap_bytes());
  }
  env.call<Handle>(Native::pop_local_frame, nullptr);
  return result;
}

}  // namespace

bool is_alive() { return alive.load(kRelaxed); }

// No code lies at the first page, so a walk from there has no native frames.
void in_event(Callback<const arch::CallSite&> capture) {
  is_in_event = true;
  capture({1, address_of(__builtin_frame_address(0)), 0});
  is_in_event = false;
}

// A JVM counts as an unknown runtime until create_vm() joins it as an agent. That happens only if
// the program finds JNI_CreateJavaVM through dlsym.
void recognise(const loader::ElfObject& object) {
  if (object.find("JNI_CreateJavaVM") != nullptr) stack::note_unknown_runtime(Language::jvm);
}

}  // namespace leakline::jvm
