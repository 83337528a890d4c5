// Where CPython 3.8 to 3.15 keep what we read, as offsets in bytes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace leakline::python {

struct Layout {
  int minor;
  bool free_threaded;

  size_t runtime_finalizing;
  size_t collecting;  // in the interpreter's state; 0 if it has to be searched for

  size_t thread_frame;   // 0 where the frame is reached through the C frame
  size_t thread_cframe;  // 0 where there are no C frames
  size_t cframe_frame;
  size_t cframe_previous;

  size_t frame_previous;
  size_t frame_code;
  size_t frame_position;
  size_t frame_locals;
  size_t frame_entry;      // 3.11: is_entry. Later: the owner.
  size_t frame_code_copy;  // free-threaded builds copy bytecode per thread

  size_t code_file;
  size_t code_name;
  size_t code_first_line;
  size_t code_lines;
  size_t code_bytecode;
  size_t code_copies;

  size_t object_type = 8;
  size_t type_name = 24;
  size_t bytes_size = 16;
  size_t bytes_data = 32;
  size_t string_length = 16;
  size_t string_state = 32;
  size_t ascii_size = 48;
  size_t compact_size = 72;

  [[nodiscard]] size_t type_dealloc() const { return type_name + 24; }
};

constexpr Layout fixed_layout(int minor) {
  Layout layout{};
  layout.minor = minor;
  if (minor <= 10) {
    layout.runtime_finalizing = 16;
    layout.thread_frame = 24;
    layout.thread_cframe = minor == 10 ? 48 : 0;
    layout.cframe_previous = 8;
    layout.frame_previous = 24;
    layout.frame_code = 32;
    layout.frame_position = minor == 10 ? 96 : 104;
    layout.frame_locals = minor == 10 ? 352 : 360;
    layout.code_file = 104;
    layout.code_name = 112;
    layout.code_first_line = 40;
    layout.code_lines = 120;
    return layout;
  }
  const bool is_11 = minor == 11;
  layout.runtime_finalizing = 24;
  layout.thread_cframe = 56;
  layout.cframe_frame = is_11 ? 8 : 0;
  layout.cframe_previous = is_11 ? 16 : 8;
  layout.frame_previous = is_11 ? 48 : 8;
  layout.frame_code = is_11 ? 32 : 0;
  layout.frame_position = 56;
  layout.frame_locals = 72;
  layout.frame_entry = is_11 ? 68 : 70;
  layout.code_file = 112;
  layout.code_name = 120;
  layout.code_first_line = is_11 ? 72 : 68;
  layout.code_lines = 136;
  layout.code_bytecode = is_11 ? 184 : 192;
  layout.ascii_size = is_11 ? 48 : 40;
  layout.compact_size = is_11 ? 72 : 56;
  return layout;
}

// Where each group of fields starts in _Py_DebugOffsets, whose own layout differs per version.
struct DebugGroups {
  size_t interpreter_gc, thread, frame, code, object, bytes, string, gc;
};
inline constexpr std::array<DebugGroups, 3> kDebugGroups = {{
    {80, 184, 232, 280, 360, 520, 544, 576},  // 3.13
    {88, 208, 256, 320, 408, 600, 624, 656},  // 3.14
    {88, 208, 320, 384, 472, 696, 720, 760},  // 3.15
}};

template <class ReadWord>
std::optional<Layout> published_layout(int minor, ReadWord word_at) {
  constexpr uint64_t kCookie = 0x7970677562656478;  // "xdebugpy"
  if (word_at(0) != kCookie) return std::nullopt;
  const DebugGroups& group = kDebugGroups[minor - 13];
  const auto field = [&](size_t first, size_t index = 0) { return word_at(first + 8 * index); };
  Layout layout{};
  layout.minor = minor;
  layout.free_threaded = field(16) != 0;
  layout.runtime_finalizing = field(32);
  layout.collecting = field(group.interpreter_gc) + field(group.gc);
  layout.thread_frame = field(group.thread);
  layout.frame_previous = field(group.frame, 0);
  layout.frame_code = field(group.frame, 1);
  layout.frame_position = field(group.frame, 2);
  layout.frame_locals = field(group.frame, 3);
  layout.frame_entry = field(group.frame, 4);
  layout.code_file = field(group.code, 0);
  layout.code_name = field(group.code, 1);
  layout.code_lines = field(group.code, 3);
  layout.code_first_line = field(group.code, 4);
  layout.code_bytecode = field(group.code, 8);
  if (minor >= 14 && layout.free_threaded) {
    layout.frame_code_copy = field(group.frame, 6);
    layout.code_copies = field(group.code, 9);
  }
  layout.object_type = field(group.object, 0);
  layout.type_name = field(group.object, 2);
  layout.bytes_size = field(group.bytes, 0);
  layout.bytes_data = field(group.bytes, 1);
  layout.string_state = field(group.string, 0);
  layout.string_length = field(group.string, 1);
  layout.ascii_size = field(group.string, 2);
  layout.compact_size = layout.ascii_size + 16;
  return layout;
}

// `word_at` reads the word at that offset in _PyRuntime. Nothing for a version that we do not know.
template <class ReadWord>
std::optional<Layout> layout_of(uint64_t minor, ReadWord word_at) {
  if (minor < 8 || minor > 15) return std::nullopt;
  return minor <= 12 ? fixed_layout(static_cast<int>(minor))
                     : published_layout(static_cast<int>(minor), word_at);
}

}  // namespace leakline::python
