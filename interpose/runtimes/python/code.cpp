#include "interpose/runtimes/python/code.h"

#include "interpose/format/ownership.h"
#include "interpose/format/python_lines.h"
#include "interpose/stack/names.h"
#include "interpose/sys/files.h"
#include "interpose/tables/lossy_cache.h"

namespace leakline::python {

constinit Layout layout{};

namespace {

using Dealloc = void(void*);

constinit uintptr_t code_type = 0;
constinit Dealloc* real_code_dealloc = nullptr;
constinit std::array<std::atomic<uint32_t>, 8192> deaths_by_address{};
constinit std::atomic<uint64_t> death_count = 0;
LEAKLINE_PER_PROCESS LossyCache<11> functions;
LEAKLINE_PER_PROCESS LossyCache<12> origins;

std::atomic<uint32_t>& deaths_at(uintptr_t code) {
  return deaths_by_address[(code >> 4 ^ code >> 17) % deaths_by_address.size()];
}

void dealloc_code(void* code) {
  deaths_at(address_of(code)).fetch_add(1, kRelaxed);
  death_count.fetch_add(1, kRelaxed);
  real_code_dealloc(code);
}

void append_utf8(Path& text, uint32_t letter) {
  const auto byte = [&](uint32_t value) { text << static_cast<char>(value); };
  // The low surrogates stand for a file name's undecodable bytes.
  if (letter < 0x80 || (letter >= 0xdc80 && letter <= 0xdcff)) return byte(letter & 0xff);
  const int trailing = letter < 0x800 ? 1 : letter < 0x10000 ? 2 : 3;
  byte(0xff80 >> trailing | letter >> (6 * trailing));
  for (int left = trailing - 1; left >= 0; --left) byte(0x80 | (letter >> (6 * left) & 63));
}

// The letters of a str, where they lie.
struct Letters {
  uintptr_t data = 0;
  size_t length = 0;
  size_t width = 1;
  bool is_ascii = false;

  [[nodiscard]] std::string_view ascii() const { return {pointer_to<char>(data), length}; }
};

Letters letters_of(uintptr_t string) {
  // Free-threaded builds from 3.14 give `interned` a whole byte rather than two bits.
  const int skipped = layout.free_threaded && layout.minor >= 14 ? 8 : 2;
  const uint32_t state = peek<uint32_t>(string + layout.string_state) >> skipped;
  const size_t width = state & 7;
  const bool compact = (state & 8) != 0;
  const bool ascii = (state & 16) != 0;
  const size_t length = std::min<size_t>(peek(string + layout.string_length), PATH_MAX);
  const uintptr_t data = !compact ? peek(string + layout.compact_size)
                                  : string + (ascii ? layout.ascii_size : layout.compact_size);
  return data == 0 || width > 4 ? Letters{} : Letters{data, length, width, ascii};
}

void write_utf8(Letters letters, Path& text) {
  for (size_t index = 0; index < letters.length; ++index) {
    uint32_t letter = 0;
    std::memcpy(&letter, pointer_to(letters.data + index * letters.width), letters.width);
    append_utf8(text, letter);
  }
}

// A module's body is long and runs once, so looking each place up from its start would be
// quadratic.
int far_line_of(uintptr_t code, LineTable table, int first, int64_t position) {
  LEAKLINE_PER_THREAD static std::atomic<uint64_t> owner = 0;
  LEAKLINE_PER_THREAD static LocationsCursor cursor;
  constexpr uint64_t kBusy = 1;  // as a signal handler may find it
  const uint64_t last = owner.exchange(kBusy);
  if (last == kBusy) return line_in_locations(table, first, position);
  if (last != life_of(code)) cursor = {};
  const int line = resume_in_locations(table, first, position, cursor);
  owner.store(life_of(code));
  return line;
}

int line_of(uintptr_t code, int64_t position) {
  constexpr int64_t kFarPosition = 256;
  const uintptr_t bytes = peek(code + layout.code_lines);
  const auto first = peek<int32_t>(code + layout.code_first_line);
  const LineTable table(pointer_to<uint8_t>(bytes + layout.bytes_data),
                        peek(bytes + layout.bytes_size));
  if (layout.minor <= 9) return line_in_lnotab(table, first, position);
  if (layout.minor == 10) return line_in_linetable(table, first, position);
  return position < kFarPosition || !uses(Accelerator::line_cursor)
             ? line_in_locations(table, first, position)
             : far_line_of(code, table, first, position);
}

// Before 3.9 the main script keeps the relative name that it was given.
bool is_relative(std::string_view file) {
  return !file.empty() && !file.starts_with('/') && !file.starts_with('<');
}

// Needs a side stack.
format::Ref intern_converted(Letters name_letters, Letters file_letters) {
  Path name;
  Path file;
  write_utf8(name_letters, name);
  write_utf8(file_letters, file);
  if (is_relative(file)) {
    Path absolute;
    sys::make_absolute(file, absolute);
    struct stat status {};
    if (sys::status_at(AT_FDCWD, absolute.c_str(), status) == 0) file = absolute;
  }
  return stack::intern_function(Language::python, name, file);
}

format::Ref intern_code(uintptr_t code) {
  const Letters name = letters_of(peek(code + layout.code_name));
  const Letters file = letters_of(peek(code + layout.code_file));
  // A side stack costs two system calls, and an import names thousands of functions.
  if (name.is_ascii && file.is_ascii && !is_relative(file.ascii()))
    return stack::intern_function(Language::python, name.ascii(), file.ascii());
  format::Ref function = 0;
  stack::name_aside([&] { function = intern_converted(name, file); });
  return function;
}

}  // namespace

void watch_code_objects(uintptr_t type) {
  code_type = type;
  auto& dealloc = *pointer_to<Dealloc*>(type + layout.type_dealloc());
  real_code_dealloc = dealloc;
  atomically(dealloc).store(dealloc_code);
}

void forget_code_objects() {
  for (auto& deaths : deaths_by_address) deaths.fetch_add(1, kRelaxed);
  death_count.fetch_add(1, kRelaxed);
}

uintptr_t type_of_code() { return code_type; }
bool is_code(uintptr_t object) { return peek(object + layout.object_type) == code_type; }

uint64_t dead_code_count() { return death_count.load(kRelaxed); }

uint64_t life_of(uintptr_t code) {
  const uint64_t deaths = deaths_at(code).load(kRelaxed);
  return code + deaths * 0xd1342543de82ef95;
}

CodeOrigin origin_of(uintptr_t code) {
  const uint64_t key = life_of(code);
  if (const uint64_t known = kChecked && takes_slow_way ? 0 : origins.find(key))
    return static_cast<CodeOrigin>(known);
  const Letters letters = is_code(code) ? letters_of(peek(code + layout.code_file)) : Letters{};
  const std::string_view file = letters.width == 1 ? letters.ascii() : "";
  // Code from a string belongs to whoever runs it, and so does the stand-in frame of a constructor.
  const bool is_library = file.starts_with('<') || file == "__init__" ||
                          contains(file, "/lib/python3") || contains(file, "/site-packages/") ||
                          contains(file, "/dist-packages/") || contains(file, "/lib64/python3") ||
                          format::is_generated_file(file);
  const CodeOrigin origin = file.starts_with("<frozen importlib") ? CodeOrigin::import_machinery
                            : is_library                          ? CodeOrigin::library
                                                                  : CodeOrigin::user;
  origins.insert(key, static_cast<uint64_t>(origin));
  return origin;
}

bool is_generated(uintptr_t code) {
  const Letters letters = letters_of(peek(code + layout.code_file));
  const std::string_view file = letters.width == 1 ? letters.ascii() : "";
  return file.starts_with('<') || file.ends_with("/dataclasses.py") ||
         file.ends_with("/reprlib.py");
}

stack::Location locate_in_code(uintptr_t code, uintptr_t position) {
  // From 3.13 a stand-in frame, whose name and file are both __init__, lies under a constructor's.
  if (!is_code(code) || (peek<int32_t>(code + layout.code_first_line) == 0 &&
                         peek(code + layout.code_name) == peek(code + layout.code_file)))
    return {};
  const uint64_t key = key_of(code, 0);
  const int line = line_of(code, static_cast<int64_t>(position));
  stack::Location location = {
      static_cast<format::Ref>(uses(Accelerator::functions) ? functions.find(key) : 0),
      static_cast<uint32_t>(std::max(line, 0))};
  if (location.function != 0) return location;
  location.function = intern_code(code);
  if (location.function != 0 && uses(Accelerator::functions))
    functions.insert(key, location.function);
  return location;
}

}  // namespace leakline::python
