#include "interpose/runtimes/python.h"

#include "interpose/runtimes/python_layout.h"
#include "interpose/runtimes/python_lines.h"
#include "interpose/stack/names.h"
#include "interpose/stack/runtime.h"
#include "interpose/sys/files.h"
#include "interpose/sys/linking.h"
#include "interpose/tables/hash.h"
#include "interpose/tables/lossy_cache.h"

namespace leakline::python {

constinit std::atomic<const uintptr_t*> finalizing_word = nullptr;
constinit std::atomic<const int*> collecting_flag = nullptr;

namespace {

using stack::Capture;
using stack::ManagedFrame;
using GetThreadState = uintptr_t();
using Dealloc = void(void*);

constexpr uintptr_t kReferenceTags = 3;

constinit std::atomic<bool> recognised = false;
constinit Layout layout{};
constinit sys::ElfObject symbols;
constinit Span interpreter;
constinit Span evaluator;
constinit uintptr_t code_type = 0;
constinit uintptr_t long_type = 0;
constinit GetThreadState* this_thread_state = nullptr;
constinit Dealloc* real_code_dealloc = nullptr;

// A new code object usually gets the address of a dead one, so caches also key on this count.
constinit std::array<std::atomic<uint32_t>, 8192> deaths_by_address{};
constinit std::atomic<uint64_t> death_count = 0;
LEAKLINE_PER_PROCESS LossyCache<11> functions;

struct alignas(64) ReaderCount {
  std::atomic<int> count;
};
LEAKLINE_PER_PROCESS std::array<ReaderCount, 16> readers{};

std::atomic<uint32_t>& deaths_at(uintptr_t code) {
  return deaths_by_address[(code >> 4 ^ code >> 17) % deaths_by_address.size()];
}

void dealloc_code(void* code) {
  deaths_at(address_of(code)).fetch_add(1, kRelaxed);
  death_count.fetch_add(1, kRelaxed);
  real_code_dealloc(code);
}

uint64_t key_of(uintptr_t code, uintptr_t position) {
  return mix(code ^ uint64_t{deaths_at(code).load(kRelaxed)} << 44, std::rotl(position, 24));
}

bool is_finalizing() {
  return __atomic_load_n(finalizing_word.load(kRelaxed), __ATOMIC_SEQ_CST) != 0;
}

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
  return !is_entry_frame(frame) && code != 0 && peek(code + layout.object_type) == code_type ? code
                                                                                             : 0;
}

[[gnu::always_inline]] inline stack::Witness witness_of(uintptr_t frame) {
  // Before 3.11 the position is an int, and what follows it changes at other times.
  const uintptr_t position = peek(frame + layout.frame_position);
  return {frame, peek(frame + layout.frame_previous), peek(frame + layout.frame_code),
          layout.minor <= 10 ? static_cast<uint32_t>(position) : position};
}

// One call from Python makes many allocations. Checking needs no load to wait for another.
bool is_unchanged(uintptr_t frame, const stack::Witnesses& seen) {
  if (seen.count == 0 || seen.frames[0].frame != frame || seen.epoch != death_count.load(kRelaxed))
    return false;
  for (size_t index = 0; index < seen.count; ++index) {
    const stack::Witness& then = seen.frames[index];
    const stack::Witness now = witness_of(then.frame);
    if (now.position != then.position || now.code != then.code || now.previous != then.previous)
      return false;
  }
  return true;
}

// From the frames' own words, which spares a visit to each code object.
uint64_t hash_frames(uintptr_t frame, stack::Witnesses& seen) {
  if (is_unchanged(frame, seen)) return seen.hash;
  seen.epoch = death_count.load(kRelaxed);
  uint64_t hash = 0;
  size_t count = 0;
  for (; frame != 0 && count < 2 * format::kMaxManagedFrames; ++count) {
    const auto [self, previous, code, position] = witness_of(frame);
    seen.frames[count % seen.frames.size()] = {self, previous, code, position};
    hash =
        std::rotl(hash * 0x9E3779B97F4A7C15, 31) + mix(key_of(code & ~kReferenceTags, 0), position);
    frame = previous;
  }
  seen.count = count <= seen.frames.size() ? count : 0;
  return seen.hash = hash;
}

// Each run of the C evaluator leaves a mark on the C stack, which anchors its Python frames among
// the native ones: a C frame in 3.10 and 3.11, and an entry frame from 3.12.
void add_frames(uintptr_t frame, uintptr_t cframe, Capture& capture) {
  if (layout.minor >= 12) cframe = 0;
  for (size_t unanchored = capture.managed_count; frame != 0;
       frame = peek(frame + layout.frame_previous)) {
    for (; is_entry_frame(frame) && unanchored < capture.managed_count; ++unanchored)
      capture.managed[unanchored].anchor = frame;
    const uintptr_t code = code_of(frame);
    if (code == 0) continue;
    const uintptr_t position = position_of(frame, code);
    if (!capture.add({code, position, key_of(code, position), cframe, Language::python, 0})) break;
    const bool ends_run = layout.minor != 11 || peek<bool>(frame + layout.frame_entry);
    if (cframe != 0 && ends_run) cframe = peek(cframe + layout.cframe_previous);
  }
}

// Calls read(frame, cframe) with the innermost of each, if this thread is running Python.
template <class Read>
void read_thread(Read read) {
  const uintptr_t thread = is_finalizing() ? 0 : this_thread_state();
  if (thread == 0) return;
  const uintptr_t owner = peek(thread + Layout::kThreadInterpreter);
  const uintptr_t cframe = layout.thread_cframe == 0 ? 0 : peek(thread + layout.thread_cframe);
  uintptr_t frame = layout.thread_frame == 0 ? 0 : peek(thread + layout.thread_frame);
  // If finalization has not begun by now, the state was not yet freed or poisoned when we read it.
  if (is_finalizing()) return;
  if (layout.thread_frame == 0 && cframe != 0) frame = peek(cframe + layout.cframe_frame);
  if (frame == 0 || is_finalizing()) return;
  if (collecting_flag.load(kRelaxed) == nullptr) {
    const uintptr_t runtime =
        address_of(finalizing_word.load(kRelaxed)) - layout.runtime_finalizing;
    collecting_flag.store(pointer_to<int>(find_collecting_flag(layout, runtime, owner)), kRelaxed);
  }
  read(frame, cframe);
}

template <class Read>
void read_as_counted_reader(const Capture& capture, Read read) {
  // From 3.15 the thread state is a thread-local variable.
  if (layout.minor >= 15 && capture.called_by_loader()) return;
  auto& count = readers[mix(0, arch::thread_pointer()) % readers.size()].count;
  count.fetch_add(1);  // ordered before the load in is_finalizing(); pairs with wait_for_readers()
  read_thread(read);
  count.fetch_sub(1, kRelease);
}

uint64_t collect(Capture& capture) {
  uint64_t hash = 0;
  read_as_counted_reader(capture, [&](uintptr_t frame, uintptr_t /*cframe*/) {
    hash = hash_frames(frame, capture.python);
  });
  return hash;
}

// Before 3.10 each Python frame has a run of the evaluator to itself.
void anchor_by_evaluator(Capture& capture) {
  const auto native = capture.native.frames();
  size_t next = native.size();
  for (ManagedFrame& frame : std::span(capture.managed.data(), capture.managed_count)) {
    if (frame.language != Language::python) continue;
    while (next > 0 && !evaluator.contains(native[next - 1].pc)) --next;
    if (next > 0) frame.anchor = native[--next].sp;
  }
}

void complete(Capture& capture) {
  read_as_counted_reader(
      capture, [&](uintptr_t frame, uintptr_t cframe) { add_frames(frame, cframe, capture); });
  if (layout.minor <= 9) anchor_by_evaluator(capture);
}

void append_utf8(Path& text, uint32_t letter) {
  const auto byte = [&](uint32_t value) { text << static_cast<char>(value); };
  // The low surrogates stand for a file name's undecodable bytes.
  if (letter < 0x80 || (letter >= 0xdc80 && letter <= 0xdcff)) return byte(letter & 0xff);
  const int trailing = letter < 0x800 ? 1 : letter < 0x10000 ? 2 : 3;
  byte(0xff80 >> trailing | letter >> (6 * trailing));
  for (int left = trailing - 1; left >= 0; --left) byte(0x80 | (letter >> (6 * left) & 63));
}

void read_string(uintptr_t string, Path& text) {
  if (!sys::is_readable(string)) return;
  // Free-threaded builds from 3.14 give `interned` a whole byte rather than two bits.
  const int skipped = layout.free_threaded && layout.minor >= 14 ? 8 : 2;
  const uint32_t state = peek<uint32_t>(string + layout.string_state) >> skipped;
  const size_t width = state & 7;
  const bool compact = (state & 8) != 0;
  const bool ascii = (state & 16) != 0;
  const size_t length = std::min<size_t>(peek(string + layout.string_length), PATH_MAX);
  const uintptr_t data = !compact ? peek(string + layout.compact_size)
                                  : string + (ascii ? layout.ascii_size : layout.compact_size);
  if (width > 4 || !sys::is_readable(data) || !sys::is_readable(data + length * width)) return;
  for (size_t index = 0; index < length; ++index) {
    uint32_t letter = 0;
    std::memcpy(&letter, pointer_to(data + index * width), width);
    append_utf8(text, letter);
  }
}

int line_of(const ManagedFrame& frame) {
  const uintptr_t bytes = peek(frame.code + layout.code_lines);
  const auto first = peek<int32_t>(frame.code + layout.code_first_line);
  const LineTable table(pointer_to<uint8_t>(bytes + layout.bytes_data),
                        peek(bytes + layout.bytes_size));
  const auto position = static_cast<int64_t>(frame.position);
  if (layout.minor <= 9) return line_in_lnotab(table, first, position);
  return layout.minor == 10 ? line_in_linetable(table, first, position)
                            : line_in_locations(table, first, position);
}

format::Ref intern_code(uintptr_t code) {
  Path name;
  Path file;
  read_string(peek(code + layout.code_name), name);
  read_string(peek(code + layout.code_file), file);
  // Before 3.9 the main script keeps the relative name that it was given.
  if (!file.empty() && !file.view().starts_with('/') && !file.view().starts_with('<')) {
    Path absolute;
    sys::make_absolute(file, absolute);
    struct stat status {};
    if (sys::status_at(AT_FDCWD, absolute.c_str(), status) == 0) file = absolute;
  }
  return stack::intern_function(Language::python, name, file);
}

stack::Location locate(const ManagedFrame& frame) {
  // A daemon thread's code may be gone by now.
  if (is_finalizing()) return {};
  const uint64_t key = key_of(frame.code, 0);
  stack::Location location = {static_cast<format::Ref>(functions.find(key)),
                              static_cast<uint32_t>(std::max(line_of(frame), 0))};
  if (location.function != 0) return location;
  stack::name_aside([&] { location.function = intern_code(frame.code); });
  if (location.function != 0) functions.insert(key, location.function);
  return location;
}

}  // namespace

void recognise(const sys::ElfObject& object) {
  const uintptr_t get_state = object.address("PyGILState_GetThisThreadState");
  if (get_state == 0 || recognised.exchange(true)) return;
  // A program that links to libpython may hold its own copies of the data that we need.
  const sys::ElfObject program(*_r_debug.r_map);
  const auto data = [&](const char* name) {
    const uintptr_t copy = program.address(name);
    return copy != 0 ? copy : object.address(name);
  };
  const auto found = find_layout(object);
  if (!found) return stack::note_unknown_runtime(Language::python);
  layout = *found;
  symbols = object;
  interpreter = sys::object_at(get_state);
  evaluator = object.extent("_PyEval_EvalFrameDefault");
  code_type = data("PyCode_Type");
  long_type = data("PyLong_Type");
  this_thread_state = pointer_to<GetThreadState>(get_state);
  finalizing_word.store(pointer_to<uintptr_t>(data("_PyRuntime") + layout.runtime_finalizing));
  auto& dealloc = *pointer_to<Dealloc*>(code_type + layout.type_dealloc());
  real_code_dealloc = dealloc;
  atomically(dealloc).store(dealloc_code);
  stack::attach_runtime(Language::python, {collect, complete, locate, interpreter});
}

void bypass_pymalloc() {
  // A free-threaded collector finds objects through its own allocator.
  if (interpreter.end == 0 || layout.free_threaded) return;
  enum Domain { kRaw, kMemory, kObjects };
  std::array<void*, 5> allocator{};
  symbols.function<void(Domain, void*)>("PyMem_GetAllocator")(kRaw, allocator.data());
  for (const Domain domain : {kMemory, kObjects}) {
    symbols.function<void(Domain, void*)>("PyMem_SetAllocator")(domain, allocator.data());
  }
}

bool is_arena(uintptr_t pc, size_t bytes) {
  return interpreter.contains(pc) && bytes == (layout.minor <= 9 ? 256U << 10 : 1U << 20);
}

uintptr_t int_type() { return long_type; }

uintptr_t int_with_type_at(uintptr_t word, Span memory) {
  constexpr int kDigitBits = 30;
  constexpr size_t kWord = sizeof word;
  if (!memory.contains(word - layout.object_type) || !memory.contains(word + 2 * kWord + 3))
    return 0;
  // The allocator's link replaces a dead object's count of references. A free-threaded build has
  // two counts, which are left at zero.
  const uintptr_t references = layout.free_threaded
                                   ? peek<uint32_t>(word - 12) + (peek(word - kWord) >> 2)
                                   : peek(word - kWord);
  if (references == 0 || references > 1U << 20) return 0;
  const uintptr_t digits = peek(word + kWord) >> (layout.minor >= 12 ? 3 : 0);
  const uintptr_t low = peek<uint32_t>(word + 2 * kWord);
  if (digits == 1) return low;
  if (digits != 2 || !memory.contains(word + 3 * kWord - 1)) return 0;
  return uintptr_t{peek<uint32_t>(word + 2 * kWord + 4)} << kDigitBits | low;
}

[[gnu::noinline]] void wait_for_readers() {
  // The interpreter that owns the flag is about to go.
  collecting_flag.store(nullptr, kRelaxed);
  for (const ReaderCount& reader : readers) {
    sys::wait_until([&] { return reader.count.load() == 0; }, 100'000'000);
  }
}

}  // namespace leakline::python
