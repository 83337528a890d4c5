#include "interpose/heaps/jvm/roots.h"

#include <numeric>

#include "interpose/runtimes/jvm/methods.h"

namespace leakline::jvm {
namespace {

using Way = Walk::Way;

// jvmtiHeapReferenceKind
enum RootKind : int32_t { kJniGlobal = 21, kSystemClass = 22, kStackLocal = 24 };

// jvmtiHeapReferenceInfoStackLocal
struct StackLocal {
  int64_t thread_tag;
  int64_t thread_id;
  int32_t depth;
  Handle method;
  int64_t bytecode;
};

// An object's tag is one more than its index here. A global reference has no method.
struct ListedRoots {
  size_t count = 0;
  bool is_complete = true;
  std::array<ToolFrame, 8192> places{};
};

// Runs on the JVM's own thread, at a safepoint. The stacks come first and the global references
// next, so the listing ends at the first class. Of several frames the outermost gets the object.
int32_t on_root(RootKind kind, const StackLocal* local, int64_t /*class_tag*/,
                int64_t /*referrer_class_tag*/, int64_t /*bytes*/, int64_t* tag,
                const int64_t* referrer_tag, int32_t /*length*/, ListedRoots* listed) {
  constexpr int32_t kAbort = 0x8000;
  if (kind == kSystemClass || referrer_tag != nullptr) return kAbort;
  if (kind != kStackLocal && (kind != kJniGlobal || *tag != 0)) return 0;
  if (*tag == 0 && listed->count == listed->places.size()) {
    listed->is_complete = false;
    return kAbort;
  }
  if (*tag == 0) *tag = static_cast<int64_t>(++listed->count);
  if (kind == kStackLocal) listed->places[*tag - 1] = {local->method, local->bytecode};
  return 0;
}

}  // namespace

Handle Roots::read_field(Handle object, std::string_view name) const {
  const ClassInfo* type = object == nullptr ? nullptr : walk_.classes().of_object(object);
  Handle field = type == nullptr ? nullptr : walk_.classes().field_named(*type, name);
  return field == nullptr ? nullptr : env_.call<Handle>(Native::get_object_field, object, field);
}

void Roots::add_thread_locals() const {
  Owned<Handle> threads(tool_);
  if (tool_.call(Tool::get_all_threads, &threads.count, &threads.data) != 0) return;
  for (Handle each : threads.items()) {
    const Local thread(env_, each);
    for (const std::string_view map : {"threadLocals", "inheritableThreadLocals"}) {
      const Local table(env_, read_field(Local(env_, read_field(thread, map)), "table"));
      const int32_t length =
          table == nullptr ? 0 : env_.call(Native::get_array_length, Handle{table});
      for (int32_t index = 0; index < length && walk_.goes_on(); ++index) {
        const Local entry(
            env_, env_.call<Handle>(Native::get_object_array_element, Handle{table}, index));
        walk_.add_thread_local(read_field(entry, "referent"), read_field(entry, "value"));
      }
    }
  }
}

void Roots::add_static_fields() const {
  Owned<Handle> types(tool_);
  if (tool_.call(Tool::get_loaded_classes, &types.count, &types.data) != 0) return;
  for (Handle each : types.items()) {
    const Local type(env_, each);
    if (!walk_.goes_on()) continue;
    uint32_t root = 0;
    walk_.classes().for_each_static(type, [&](std::string_view name, Field field) {
      if (root == 0) root = walk_.add_root(Way::static_fields, ClassName(tool_, each).text);
      if (root == 0) return;
      field.form == Field::Form::number
          ? walk_.add_number(root, name,
                             env_.call<uint64_t>(Native::get_static_long_field, each, field.id))
          : walk_.add_variable(root, name,
                               env_.call<Handle>(Native::get_static_object_field, each, field.id));
    });
    walk_.release(root);
  }
}

void Roots::add_threads() const {
  Owned<Handle> threads(tool_);
  const uint32_t root = walk_.add_root(Way::running_thread, "");
  if (root == 0 || tool_.call(Tool::get_all_threads, &threads.count, &threads.data) != 0) return;
  for (Handle thread : threads.items()) walk_.add_variable(root, "", thread);
  walk_.release(root);
}

// Before HotSpot lists the stacks, it suspends all threads and deoptimizes each frame that has an
// object which escape analysis removed. That takes one safepoint for each such frame, and any frame
// may be one. Exact mode is for tests, and so may pause for longer.
bool Roots::is_pause_short() const {
  constexpr int64_t kSafepointNs = 30'000;
  constexpr int64_t kSafepointNsPerThread = 100;
  const int64_t longest_ns = ledger::has_trait(format::kExactMode) ? 500'000'000 : 50'000'000;
  Owned<Handle> threads(tool_);
  if (tool_.call(Tool::get_all_threads, &threads.count, &threads.data) != 0) return false;
  const int64_t most_frames = longest_ns / (kSafepointNs + kSafepointNsPerThread * threads.count);
  int64_t frames = 0;
  for (Handle each : threads.items()) {
    const Local thread(env_, each);
    int32_t count = 0;
    if (frames <= most_frames) tool_.call(Tool::get_frame_count, each, &count);
    frames += count;
  }
  return frames <= most_frames;
}

// The tags belong to an environment of their own, and go with it.
bool Roots::add_locals_and_global_references() const {
  constexpr Capabilities kTagging = {1};
  if (!is_pause_short()) return false;
  Interface<Tool> tagger;
  if (vm_.call(Invocation::get_env, &tagger.self, kToolVersion) != 0) return false;
  ListedRoots listed;
  const std::array<void*, 16> callbacks = {nullptr, reinterpret_cast<void*>(on_root)};
  std::array<int64_t, std::tuple_size_v<decltype(listed.places)>> all_tags{};
  std::iota(all_tags.begin(), all_tags.end(), 1);
  Owned<Handle> objects(tool_);
  Owned<int64_t> tags(tool_);
  const bool has_listed =
      tagger.call(Tool::add_capabilities, kTagging.data()) == 0 &&
      tagger.call(Tool::follow_references, 0, nullptr, nullptr, callbacks.data(), &listed) == 0 &&
      tagger.call(Tool::get_objects_with_tags, static_cast<int32_t>(listed.count), all_tags.data(),
                  &objects.count, &objects.data, &tags.data) == 0;
  tagger.call(Tool::dispose_environment);
  for (int32_t index = 0; has_listed && index < objects.count; ++index) {
    const ToolFrame place = listed.places[tags.data[index] - 1];
    const uint32_t root = place.method == nullptr
                              ? walk_.add_root(Way::global_references, "")
                              : walk_.add_root(Way::running_method, describe_frame(place));
    if (root != 0) walk_.add_variable(root, "", objects.data[index]);
    walk_.release(root);
  }
  return has_listed && listed.is_complete;
}

}  // namespace leakline::jvm
