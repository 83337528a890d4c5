#include "interpose/lifecycle/environment.h"

#include <unistd.h>

#include "interpose/sys/console.h"
#include "interpose/sys/memory.h"

extern "C" void* __libc_stack_end;

namespace leakline::environment {
namespace {

std::span<char*> entries() {
  char** first = environ != nullptr
                     ? environ
                     : const_cast<char**>(arguments().data()) + arguments().size() + 1;
  size_t count = 0;
  while (first[count] != nullptr) ++count;
  return {first, count};
}

std::string_view name_in(std::string_view entry) { return take_field(entry, '='); }

template <class Value, class Parse>
void read(const char* name, Parse parse, std::string_view expected, bool complain, Value& value) {
  const std::string_view text = variable(name);
  if (text.empty()) return;
  if (const auto parsed = parse(text)) {
    value = *parsed;
  } else if (complain) {
    console::say(console::Line(name, "=", before(text, 80), " is not ", expected));
  }
}

}  // namespace

// The kernel leaves the count and then the pointers at the very top of the stack.
std::span<char* const> arguments() {
  const uintptr_t top = address_of(__libc_stack_end);
  return {pointer_to<char*>(top + sizeof top), peek(top)};
}

std::string_view variable(std::string_view name) {
  for (const std::string_view entry : entries()) {
    if (entry.starts_with(name) && name_in(entry) == name) return from(entry, name.size() + 1);
  }
  return {};
}

Settings read_settings(bool complain) {
  using namespace format;
  bool quiet = false;
  read(kQuietVariable, parse_switch, "1 or 0; using 0", complain, quiet);
  if (quiet) console::silence();
  Settings settings;
  read(kModeVariable, parse_mode, "auto, exact or sampled; using auto", complain, settings.mode);
  read(kSampleVariable, parse_interval, "a size from 1 to 1G; using 512K", complain,
       settings.interval);
  read(kSignalVariable, parse_signal,
       "a signal that we can take, such as USR2, RTMIN+5 or none; using USR1", complain,
       settings.signal);
  read(kPythonObjectsVariable, parse_switch, "1 or 0; using 0", complain, settings.python_objects);
  read(kArgumentsVariable, parse_switch, "1 or 0; using 0", complain, settings.keeps_values);
  return settings;
}

void publish(std::span<const char* const> added) {
  const std::span<char*> old = entries();
  auto* list = static_cast<const char**>(
      sys::map_region((old.size() + added.size() + 1) * sizeof(char*), sys::Lifetime::inherited));
  if (list == nullptr) return;
  auto* end = std::ranges::copy_if(old, list, [&](std::string_view entry) {
                return std::ranges::none_of(
                    added, [&](const char* ours) { return name_in(ours) == name_in(entry); });
              }).out;
  std::ranges::copy(added, end);
  environ = const_cast<char**>(list);
}

}  // namespace leakline::environment
