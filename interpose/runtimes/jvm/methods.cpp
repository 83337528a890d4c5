#include "interpose/runtimes/jvm/methods.h"

#include "interpose/format/hash.h"
#include "interpose/ledger/file.h"
#include "interpose/stack/names.h"
#include "interpose/sys/lock.h"
#include "interpose/sys/text.h"
#include "interpose/tables/intern_index.h"

namespace leakline::jvm {
namespace {

struct Line {
  int32_t first_bytecode;
  int32_t line;
};

struct Class {
  std::string_view name;
  std::string_view file;
};

struct Method {  // followed by its lines and its name
  const Class* owner;
  std::string_view name;
  std::span<Line> lines;
};

LEAKLINE_PER_PROCESS InternIndex methods;
// Serialises inserts into `methods`. Racing writers could lose an entry, and a method is inserted
// only once.
LEAKLINE_PER_PROCESS sys::Lock writing;

std::string_view copy_to(char* place, std::string_view text) {
  std::ranges::copy(text, place);
  return {place, text.size()};
}

const Class* remember_class(Interface<Tool> tool, Handle type) {
  Owned<char> signature(tool);
  Owned<char> file(tool);
  tool.call(Tool::get_class_signature, type, &signature.data, nullptr);
  tool.call(Tool::get_source_file_name, type, &file.data);
  const std::string_view name = before(from(signature.text(), 1), signature.text().size() - 2);
  auto* copy = static_cast<Class*>(sys::allocate(sizeof(Class) + name.size() + file.text().size()));
  if (copy == nullptr) return nullptr;
  char* tail = format::tail_of<char>(copy);
  *copy = {copy_to(tail, name), copy_to(tail + name.size(), file.text())};
  std::replace(tail, tail + name.size(), '/', '.');
  return copy;
}

const Method* copy_method(Interface<Tool> tool, Handle method, const Class* owner) {
  Owned<char> name(tool);
  Owned<LineEntry> table(tool);
  tool.call(Tool::get_method_name, method, &name.data, nullptr, nullptr);
  if (tool.call(Tool::get_line_number_table, method, &table.count, &table.data) != 0)
    table.count = 0;
  const size_t count = table.items().size();
  auto* copy = static_cast<Method*>(
      sys::allocate(sizeof(Method) + count * sizeof(Line) + name.text().size()));
  if (copy == nullptr) return nullptr;
  Line* lines = format::tail_of<Line>(copy);
  std::ranges::transform(table.items(), lines, [](const LineEntry& entry) {
    return Line{static_cast<int32_t>(entry.first_bytecode), entry.line};
  });
  *copy = {owner, copy_to(reinterpret_cast<char*>(lines + count), name.text()), {lines, count}};
  return copy;
}

uint32_t line_at(const Method& method, int64_t bytecode) {
  const int32_t place = std::max(static_cast<int32_t>(bytecode), 0);
  Line best = {-1, 0};
  for (const Line line : method.lines) {
    if (line.first_bytecode <= place && line.first_bytecode > best.first_bytecode) best = line;
  }
  return best.line;
}

}  // namespace

ClassName::ClassName(Interface<Tool> tool, Handle type) {
  constexpr std::string_view kLetters = "ZBCSIJFD";
  constexpr std::array<std::string_view, kLetters.size()> kPrimitives = {
      "boolean", "byte", "char", "short", "int", "long", "float", "double"};
  Owned<char> signature(tool);
  tool.call(Tool::get_class_signature, type, &signature.data, nullptr);
  const size_t dimensions = signature.text().find_first_not_of('[');
  if (dimensions == std::string_view::npos) return;
  const std::string_view element = from(signature.text(), dimensions);
  if (const size_t letter = kLetters.find(element[0]); letter < kPrimitives.size()) {
    text << kPrimitives[letter];
  } else {
    // A dot starts the suffix of a hidden class, which differs from run to run.
    for (const char each : before(from(element, 1), element.find_first_of(".;") - 1))
      text << (each == '/' ? '.' : each);
  }
  for (size_t count = 0; count < dimensions; ++count) text << "[]";
}

Text<1024> describe_frame(ToolFrame frame) {
  const auto* method = pointer_to<const Method>(methods.find(hash_of(address_of(frame.method))));
  if (method == nullptr) return Text<1024>("a running method");
  const std::string_view owner = method->owner->name;
  return Text<1024>(from(owner, owner.rfind('.') + 1), '.', method->name, "() at ",
                    method->owner->file, ':', line_at(*method, frame.bytecode));
}

void remember_methods(Interface<Tool> tool, Handle type) {
  // Asking also gives each method the id without which AsyncGetCallTrace cannot report it.
  Owned<Handle> ids(tool);
  if (tool.call(Tool::get_class_methods, type, &ids.count, &ids.data) != 0 || ids.count == 0)
    return;
  const Class* owner = remember_class(tool, type);
  for (Handle id : ids.items()) {
    const Method* method = owner == nullptr ? nullptr : copy_method(tool, id, owner);
    if (method == nullptr) return ledger::note_trouble(format::kNoMemory, ENOMEM);
    writing.run([&] { methods.insert(hash_of(address_of(id)), address_of(method)); });
  }
}

stack::Location locate_method(const stack::ManagedFrame& frame) {
  const auto* method = pointer_to<const Method>(methods.find(hash_of(frame.code)));
  if (method == nullptr) return {};
  stack::Location location = {0, line_at(*method, static_cast<int64_t>(frame.position))};
  stack::name_aside([&] {
    const Path name(method->owner->name, '.', method->name);
    location.function = stack::intern_function(Language::jvm, name, method->owner->file);
  });
  return location;
}

}  // namespace leakline::jvm
