#include "interpose/runtimes/python_code.h"

#include "interpose/runtimes/python_lines.h"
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
  const auto is_readable = [&](uintptr_t at) {
    return page_of(at) == page_of(string) || sys::is_readable(at);
  };
  if (width > 4 || !is_readable(data) || !is_readable(data + length * width)) return;
  if (ascii) {
    text << std::string_view(pointer_to<char>(data), length);
    return;
  }
  for (size_t index = 0; index < length; ++index) {
    uint32_t letter = 0;
    std::memcpy(&letter, pointer_to(data + index * width), width);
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
  return position < kFarPosition ? line_in_locations(table, first, position)
                                 : far_line_of(code, table, first, position);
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

}  // namespace

void watch_code_objects(uintptr_t type) {
  code_type = type;
  auto& dealloc = *pointer_to<Dealloc*>(type + layout.type_dealloc());
  real_code_dealloc = dealloc;
  atomically(dealloc).store(dealloc_code);
}

bool is_code(uintptr_t object) { return peek(object + layout.object_type) == code_type; }

uint64_t dead_code_count() { return death_count.load(kRelaxed); }

uint64_t life_of(uintptr_t code) {
  const uint64_t deaths = deaths_at(code).load(kRelaxed);
  return code ^ deaths << 44;
}

stack::Location locate_in_code(uintptr_t code, uintptr_t position) {
  if (!is_code(code)) return {};
  const uint64_t key = key_of(code, 0);
  const int line = line_of(code, static_cast<int64_t>(position));
  stack::Location location = {static_cast<format::Ref>(functions.find(key)),
                              static_cast<uint32_t>(std::max(line, 0))};
  if (location.function != 0) return location;
  stack::name_aside([&] { location.function = intern_code(code); });
  if (location.function != 0) functions.insert(key, location.function);
  return location;
}

}  // namespace leakline::python
