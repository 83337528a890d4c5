// The parts of JNI and JVMTI that we call. Both specifications fix each function's place in its
// table, so the build needs no JDK.
#pragma once

#include <span>
#include <string_view>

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

enum class Invocation : uint8_t { detach = 5, get_env = 6, attach_as_daemon = 7 };

enum class Native : uint8_t {
  find_class = 6,
  get_superclass = 10,
  exception_clear = 17,
  push_local_frame = 19,
  pop_local_frame = 20,
  new_global_ref = 21,
  delete_global_ref = 22,
  delete_local_ref = 23,
  is_same_object = 24,
  new_local_ref = 25,
  get_object_class = 31,
  get_field_id = 94,
  get_object_field = 95,
  get_int_field = 100,
  get_long_field = 101,
  get_static_object_field = 145,
  get_static_long_field = 151,
  get_array_length = 171,
  get_object_array_element = 173,
  new_byte_array = 176,
  get_long_array_region = 204,
  new_weak_global_ref = 226,
  delete_weak_global_ref = 227,
  exception_check = 228,
};

// One less than the specification's numbers, which start at 1.
enum class Tool : uint8_t {
  set_event_notification_mode = 1,
  get_all_threads = 3,
  get_frame_count = 15,
  get_current_thread = 17,
  deallocate = 46,
  get_class_signature = 47,
  get_source_file_name = 49,
  get_class_methods = 51,
  get_class_fields = 52,
  get_implemented_interfaces = 53,
  get_field_name = 59,
  get_field_modifiers = 61,
  get_method_name = 63,
  get_line_number_table = 69,
  get_loaded_classes = 77,
  get_version_number = 87,
  get_stack_trace = 103,
  get_objects_with_tags = 113,
  follow_references = 114,
  set_event_callbacks = 121,
  dispose_environment = 126,
  get_potential_capabilities = 139,
  add_capabilities = 141,
  relinquish_capabilities = 142,
  set_heap_sampling_interval = 155,
};

inline constexpr int32_t kNativeVersion = 0x00010006;
inline constexpr int32_t kToolVersion = 0x30010000;
inline constexpr uint32_t kCanGetSourceFileName = 1U << 11;
inline constexpr uint32_t kCanGetLineNumbers = 1U << 12;

enum Event : int32_t {
  kFirstEvent = 50,
  kVmDeath = 51,
  kClassLoad = 55,
  kClassPrepare = 56,
  kSampledObjectAlloc = 86,
};

using Capabilities = std::array<uint32_t, 4>;

// Something that JVMTI allocated for us.
template <class T>
class Owned {
 public:
  explicit Owned(Interface<Tool> tool) : tool_(tool) {}
  ~Owned() { tool_.call(Tool::deallocate, data); }
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;

  [[nodiscard]] std::string_view text() const { return data == nullptr ? "" : data; }
  [[nodiscard]] std::span<T> items() const { return {data, static_cast<size_t>(count)}; }

  T* data = nullptr;
  int32_t count = 0;

 private:
  Interface<Tool> tool_;
};

// A local reference, which may be null.
class Local {
 public:
  Local(Interface<Native> env, Handle object) : env_(env), object_(object) {}
  ~Local() {
    if (object_ != nullptr) env_.call<void>(Native::delete_local_ref, object_);
  }
  Local(const Local&) = delete;
  Local& operator=(const Local&) = delete;

  operator Handle() const { return object_; }
  Handle hand_over() { return std::exchange(object_, nullptr); }

 private:
  Interface<Native> env_;
  Handle object_;
};

// In HotSpot a local reference points to the object's address. The ZGC of JDK 17 has flags in that
// address, from bit 42 on for any heap of up to 256 GiB.
inline uintptr_t present_address(Handle local) {
  return peek(address_of(local)) % (uintptr_t{1} << 42);
}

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
