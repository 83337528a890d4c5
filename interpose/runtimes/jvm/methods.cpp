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

// Something that JVMTI allocated for us.
template <class T>
class Owned {
 public:
  explicit Owned(Interface<Tool> tool) : tool_(tool) {}
  ~Owned() { tool_.call(Tool::deallocate, data); }
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;

  [[nodiscard]] std::string_view text() const { return data == nullptr ? "" : data; }
  [[nodiscard]] std::span<T> items() const { return {data, static_cast<size_t>(count)}; }

  T* data = nullptr;
  int32_t count = 0;

 private:
  Interface<Tool> tool_;
};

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

}  // namespace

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
  const int32_t bytecode = std::max(static_cast<int32_t>(frame.position), 0);
  Line best = {-1, 0};
  for (const Line line : method->lines) {
    if (line.first_bytecode <= bytecode && line.first_bytecode > best.first_bytecode) best = line;
  }
  stack::Location location = {0, static_cast<uint32_t>(best.line)};
  stack::name_aside([&] {
    const Path name(method->owner->name, '.', method->name);
    location.function = stack::intern_function(Language::jvm, name, method->owner->file);
  });
  return location;
}

}  // namespace leakline::jvm
