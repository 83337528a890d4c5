// The parts of JNI and JVMTI that we call. Both specifications fix each function's place in its
// table, so the build needs no JDK.
#pragma once

#include "interpose/sys/raw.h"

namespace leakline::jvm {

using Handle = void*;

// A JavaVM*, JNIEnv* or jvmtiEnv*: each points at a pointer to a table of functions.
template <class Index>
struct Interface {
  void* self = nullptr;

  template <class Result = int32_t, class... Arguments>
  Result call(Index index, Arguments... arguments) const {
    const uintptr_t function =
        peek(peek(address_of(self)) + sizeof self * static_cast<size_t>(index));
    return pointer_to<Result(void*, Arguments...)>(function)(self, arguments...);
  }
};

enum class Invocation : uint8_t { get_env = 6 };

enum class Native : uint8_t {
  find_class = 6,
  exception_clear = 17,
  push_local_frame = 19,
  pop_local_frame = 20,
  delete_local_ref = 23,
  get_field_id = 94,
  get_long_field = 101,
};

// One less than the specification's numbers, which start at 1.
enum class Tool : uint8_t {
  set_event_notification_mode = 1,
  get_current_thread = 17,
  deallocate = 46,
  get_class_signature = 47,
  get_source_file_name = 49,
  get_class_methods = 51,
  get_method_name = 63,
  get_line_number_table = 69,
  get_loaded_classes = 77,
  get_version_number = 87,
  get_stack_trace = 103,
  set_event_callbacks = 121,
  add_capabilities = 141,
};

inline constexpr int32_t kNativeVersion = 0x00010006;
inline constexpr int32_t kToolVersion = 0x30010000;
inline constexpr uint32_t kCanGetSourceFileName = 1U << 11;
inline constexpr uint32_t kCanGetLineNumbers = 1U << 12;

enum Event : int32_t { kFirstEvent = 50, kVmDeath = 51, kClassLoad = 55, kClassPrepare = 56 };

struct LineEntry {
  int64_t first_bytecode;
  int32_t line;
};

struct ToolFrame {
  Handle method;
  int64_t bytecode;
};

// HotSpot's AsyncGetCallTrace.
struct CallFrame {
  int32_t bytecode;
  Handle method;
};
struct CallTrace {
  void* env;
  int32_t count;
  CallFrame* frames;
};

}  // namespace leakline::jvm
