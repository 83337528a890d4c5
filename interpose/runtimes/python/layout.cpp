#include "interpose/runtimes/python/layout.h"

#include <cstring>

#include "interpose/format/settings.h"
#include "interpose/sys/text.h"

namespace leakline::python {
namespace {

Layout fixed_layout(int minor) {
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
constexpr std::array<DebugGroups, 3> kDebugGroups = {{
    {80, 184, 232, 280, 360, 520, 544, 576},  // 3.13
    {88, 208, 256, 320, 408, 600, 624, 656},  // 3.14
    {88, 208, 320, 384, 472, 696, 720, 760},  // 3.15
}};

std::optional<Layout> published_layout(int minor, uintptr_t runtime) {
  if (std::memcmp(pointer_to(runtime), "xdebugpy", 8) != 0) return std::nullopt;
  const DebugGroups& group = kDebugGroups[minor - 13];
  const auto field = [&](size_t first, size_t index = 0) {
    return peek(runtime + first + 8 * index);
  };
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

}  // namespace

std::optional<Layout> find_layout(const loader::ElfObject& python) {
  auto* get_version = python.function<const char*()>("Py_GetVersion");
  const uintptr_t runtime = python.address("_PyRuntime");
  const uintptr_t code_type = python.address("PyCode_Type");
  if (get_version == nullptr || runtime == 0 || code_type == 0) return std::nullopt;

  std::string_view version = get_version();
  if (take_field(version, '.') != "3") return std::nullopt;
  const uint64_t minor = format::parse_number(take_field(version, '.')).value_or(0);
  format::take_number(version);
  // Layouts settle only with the release candidates.
  if (minor < 8 || minor > 15 || version.starts_with('a') || version.starts_with('b'))
    return std::nullopt;

  const auto layout = minor <= 12 ? fixed_layout(static_cast<int>(minor))
                                  : published_layout(static_cast<int>(minor), runtime);
  // Builds that trace references have longer objects.
  const uintptr_t name = layout ? peek(code_type + layout->type_name) : 0;
  if (!sys::is_readable(name) || std::strcmp(pointer_to<char>(name), "code") != 0)
    return std::nullopt;
  return layout;
}

size_t find_collecting_offset(uintptr_t owner) {
  // Three generations are followed by a pointer to the first, and the flag is a fixed way on.
  constexpr size_t kGenerations = 72;
  constexpr size_t kPointerToFlag = 104;
  for (uintptr_t at = owner + kGenerations; at < owner + 1024; at += sizeof at) {
    if (peek(at) == at - kGenerations) return at + kPointerToFlag - owner;
  }
  return 0;
}

}  // namespace leakline::python
