#include "interpose/runtimes/python/layout.h"

#include <cstring>

#include "interpose/format/settings.h"
#include "interpose/sys/text.h"

namespace leakline::python {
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
  if (version.starts_with('a') || version.starts_with('b')) return std::nullopt;

  const auto layout = layout_of(minor, [&](size_t offset) { return peek(runtime + offset); });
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
