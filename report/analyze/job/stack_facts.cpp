#include "report/analyze/job/stack_facts.h"

#include "interpose/format/hash.h"
#include "interpose/format/settings.h"
#include "report/base/words.h"
#include "report/knowledge/java_packages.h"

namespace leakline {
namespace {

bool loads_code(const Source& source, Part part) {
  return part == Part::julia_compiler ||

         (source.language == Language::jvm &&
          (source.function == "java.lang.ClassLoader.loadClass" ||
           source.function.starts_with("java.lang.invoke.MethodHandleNatives.link")));
}

}  // namespace

StackFacts::StackFacts(const Stacks& stacks, Symbolizer& symbolizer)
    : stacks_(stacks), symbolizer_(symbolizer), facts_(1) {
  for (const Source& source : stacks.sources())
    known_.push_back(known_frame(source.path, source.function));
  facts_.reserve(stacks.nodes().size());
  for (uint32_t id = 1; id < stacks.nodes().size(); ++id) facts_.push_back(derive(id));
}

StackFacts::Facts StackFacts::derive(uint32_t id) {
  const StackNode& node = stacks_.nodes()[id];
  const Source& source = stacks_.sources()[node.source];
  const Part part = symbolizer_.part(node.source);
  Facts facts = facts_[node.caller];
  if (node.caller == 0) facts.starts_in_libc = part == Part::libc;
  facts.has_python = facts.has_python || source.language == Language::python;
  // ctypes runs a library's constructors outside any import.
  const bool is_constructor = facts.has_python && part != Part::loader && part != Part::libc &&
                              symbolizer_.part(stacks_.nodes()[node.caller].source) == Part::loader;
  const KnownFrame& known = known_[node.source];
  facts.loading_code |=
      is_constructor || known.sign == Sign::loads_code || loads_code(source, part);
  facts.work = std::max(facts.work, known.work);
  facts.inside_fit |= known.work == Work::fits;
  facts.task_is_new |= known.sign == Sign::starts_task;
  if (part == Part::python && node.caller != 0) {
    const StackNode& caller = stacks_.nodes()[node.caller];
    const Source& outer = stacks_.sources()[stacks_.nodes()[caller.caller].source];
    facts.in_python_jit |= caller.source == 0 && outer.language == Language::python;
  }
  if (source.language != Language::native && !is_type_frame(source.function, source.path)) {
    facts.managed_node = id;
    // All libraries allocate through the same few lines of the JDK.
    if (facts.telling_node == 0 || source.language != Language::jvm ||
        !is_platform_class(source.function))
      facts.telling_node = id;
  }
  // multiprocessing starts its workers with `python -c`, and that line is not the user's.
  if (source.function == "spawn_main") facts.own_without_line = kNone;
  if (!symbolizer_.may_be_own(node.source)) {
    if (part != Part::python || !facts.has_python)
      facts.folded = mix(facts.folded, node.source, node.place);
    return facts;
  }
  const std::vector<FrameId>& ids = symbolizer_.frames_of(node);
  for (auto frame_id = ids.rbegin(); frame_id != ids.rend(); ++frame_id) {
    const Frame& frame = symbolizer_.frames()[*frame_id];
    facts.folded = mix(facts.folded, key_of(*frame_id));
    if (!frame.own) continue;
    // Code from a string is the user's under `python -c`, and a library's in a dataclass.
    if (frame.line == 0 || frame.file.starts_with('<')) {
      facts.own_without_line = *frame_id;
      continue;
    }
    facts.own = *frame_id;
    facts.own_path = mix(facts.own_path, key_of(*frame_id));
    if (std::exchange(facts.task_is_new, false))
      facts.loop = mix(format::hash_text(frame.file), format::hash_text(frame.function));
    facts.loading_code = facts.inside_fit = false;
    if (frame.language != Language::native) facts.own_managed = *frame_id;
  }
  return facts;
}

uint64_t StackFacts::key_of(FrameId id) const {
  if (id == kNone) return 0;
  if (id >= frame_keys_.size()) frame_keys_.resize(symbolizer_.frames().size());
  uint64_t& key = frame_keys_[id];
  if (key == 0) {
    const Frame& frame = symbolizer_.frames()[id];
    key = frame.line == 0 && frame.language == Language::native
              ? mix(format::hash_text(frame.module), frame.offset)
              : mix(format::hash_text(frame.file), format::hash_text(frame.function), frame.line);
  }
  return key;
}

std::optional<FrameId> StackFacts::blame(uint32_t stack) const {
  const Facts& facts = facts_[stack];
  const FrameId frame = facts.own != kNone ? facts.own : facts.own_without_line;
  return frame == kNone ? std::nullopt : std::optional(frame);
}

LineKey StackFacts::line_key(uint32_t stack) const {
  const Facts& facts = facts_[stack];
  if (const auto frame = blame(stack))
    return mix(key_of(*frame), std::rotl(key_of(facts.own_managed), 1));
  const auto& nodes = stacks_.nodes();
  const uint32_t telling = facts.telling_node;
  if (telling == 0) return facts.folded;
  return hash_of(nodes[telling].source, nodes[telling].place);
}

uint64_t StackFacts::site_key(uint32_t stack, Kind kind) const {
  // The interpreter's innermost frames say what was acquired, and the rest only how it got there.
  constexpr int kHeapFrames = 3;
  uint64_t key = facts_[stack].folded;
  for (int left = kind == Kind::heap ? kHeapFrames : 1; left > 0 && stack != 0; --left) {
    const StackNode& node = stacks_.nodes()[stack];
    if (symbolizer_.part(node.source) != Part::python) break;
    // The allocator itself takes another branch while its small objects are being sampled.
    const bool is_allocator =
        left == kHeapFrames &&
        stacks_.sources()[stacks_.nodes()[node.caller].source].language == Language::native;
    if (!is_allocator) key = mix(key, node.source, node.place);
    stack = node.caller;
  }
  return key;
}

Sign StackFacts::sign_in(uint32_t stack, std::initializer_list<Sign> signs) const {
  for (; stack != 0; stack = stacks_.nodes()[stack].caller) {
    const Sign sign = known_[stacks_.nodes()[stack].source].sign;
    if (std::ranges::count(signs, sign) != 0) return sign;
  }
  return Sign::none;
}

bool StackFacts::is_in_managed_library(uint32_t stack) const {
  const uint32_t node = facts_[stack].managed_node;
  return node != 0 &&
         !symbolizer_.frames()[symbolizer_.frames_of(stacks_.nodes()[node]).front()].own;
}

std::pair<std::string_view, uint64_t> StackFacts::managed_line(uint32_t stack) const {
  const StackNode& node = stacks_.nodes()[facts_[stack].managed_node];
  return {stacks_.sources()[node.source].path, node.place};
}

bool StackFacts::is_jvm_internal(uint32_t stack) const {
  bool inside_jvm = false;
  for (; stack != 0; stack = stacks_.nodes()[stack].caller) {
    const uint32_t source = stacks_.nodes()[stack].source;
    const std::string& function = stacks_.sources()[source].function;
    const Part part = symbolizer_.part(source);
    if (stacks_.sources()[source].language == Language::jvm)
      return inside_jvm && !function.ends_with("allocateMemory0");
    // A JNI library that calls into the JVM answers for what it gets, such as a string's copy.
    if (inside_jvm && source != 0 && part == Part::none) return false;
    inside_jvm = inside_jvm || part == Part::jvm;
  }
  return inside_jvm;
}

bool StackFacts::is_storage_of_object(uint32_t stack) const {
  const auto& nodes = stacks_.nodes();
  const StackNode& caller = caller_of_libc(stack);
  if (file_name(stacks_.sources()[caller.source].path).starts_with("libjulia-internal")) {
    const std::string& function =
        symbolizer_.frames()[symbolizer_.frames_of(caller).back()].function;
    return function.find("managed_malloc") != std::string::npos ||
           function.find("big_alloc") != std::string::npos;
  }
  for (; stack != 0; stack = nodes[stack].caller) {
    if (stacks_.sources()[nodes[stack].source].function == "java.nio.DirectByteBuffer.<init>")
      return true;
  }
  return false;
}

const StackNode& StackFacts::caller_of_libc(uint32_t stack) const {
  const auto& nodes = stacks_.nodes();
  while (stack != 0 && symbolizer_.part(nodes[stack].source) == Part::libc)
    stack = nodes[stack].caller;
  return nodes[stack];
}

bool StackFacts::is_cuda_driver(uint32_t stack) const {
  return symbolizer_.part(caller_of_libc(stack).source) == Part::cuda_driver;
}

Mapper StackFacts::mapper_of(uint32_t stack) const {
  const StackNode& caller = caller_of_libc(stack);
  const Source& source = stacks_.sources()[caller.source];
  const std::string_view name = file_name(source.path);
  const Part part = symbolizer_.part(caller.source);
  if (part == Part::jvm || name.starts_with("libjulia-internal"))
    return {Mapper::Owner::runtime, source.path};
  if (part == Part::cuda_driver) return {Mapper::Owner::driver, source.path};
  // These only pass on the user's call: generated code, Python's mmap module, ctypes and Julia's
  // Mmap.
  bool is_users = source.language != Language::native || name.empty() ||
                  name.starts_with("mmap.") || name.starts_with("libffi") || name == "sys.so";
  if (!is_users && (part == Part::python || symbolizer_.may_be_own(caller.source))) {
    const FrameId id = symbolizer_.frames_of(caller).front();
    is_users =
        symbolizer_.frames()[id].own || symbolizer_.frames()[id].function == "new_mmap_object";
  }
  return {is_users ? Mapper::Owner::user : Mapper::Owner::library, source.path};
}

bool StackFacts::is_cpp_library_startup(uint32_t stack) const {
  if (stack == 0 || symbolizer_.part(stacks_.nodes()[stack].source) != Part::cpp_library)
    return false;
  while (stack != 0 && symbolizer_.part(stacks_.nodes()[stack].source) == Part::cpp_library)
    stack = stacks_.nodes()[stack].caller;
  return symbolizer_.part(stacks_.nodes()[stack].source) == Part::loader;
}

std::vector<bool> stacks_under(const Stacks& stacks, Sign sign) {
  std::vector<bool> has_sign;
  for (const Source& source : stacks.sources())
    has_sign.push_back(known_frame(source.path, source.function).sign == sign);
  std::vector<bool> is_under(stacks.nodes().size());
  for (size_t node = 1; node < is_under.size(); ++node)
    is_under[node] = is_under[stacks.nodes()[node].caller] || has_sign[stacks.nodes()[node].source];
  return is_under;
}

}  // namespace leakline
