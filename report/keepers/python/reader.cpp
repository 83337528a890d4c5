#include "report/keepers/python/reader.h"

#include <algorithm>
#include <climits>
#include <utility>

namespace leakline {
namespace {

// Only identifiers are kept. Any other text may be the program's data, which no trace may hold.
bool is_identifier(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter >= 0x80;
  });
}

bool is_container(Family family) {
  return family == Family::list || family == Family::dict || family == Family::set ||
         family == Family::deque;
}

// No object has an odd address, so these roots cannot clash with one. Before 3.11 a frame is also
// an object, which gets a node of its own.
constexpr Address kRootTag = 1;
constexpr Address kExitCallbacksTag = 3;

}  // namespace

PythonReader::PythonReader(ProcessMemory& memory, const format::Guide& guide, Names& names,
                           std::function<bool(const std::string& path)> is_own_file)
    : python(memory, guide, names),
      memory_(memory),
      guide_(guide),
      names_(names),
      frames_(memory, python),
      exit_callbacks_(memory, python),
      is_own_file_(std::move(is_own_file)) {}

bool PythonReader::is_own(const std::string& file) {
  const auto [entry, is_new] = own_files_.try_emplace(file);
  if (is_new) entry->second = is_own_file_(file);
  return entry->second;
}

// The empty name unless it is an identifier.
NameId PythonReader::name_of(Address string) {
  const auto [entry, is_new] = identifiers_.try_emplace(string);
  if (const std::string text = is_new ? python.text_of(string) : ""; is_identifier(text))
    entry->second = names_.intern(text);
  return entry->second;
}

void PythonReader::add_globals(Address dict, Edges& out) {
  if (python.family_of(dict) != Family::dict) return;
  const std::string name = python.text_of(python.entry(dict, "__name__"), 200);
  const std::string file = python.text_of(python.entry(dict, "__file__"), PATH_MAX);
  const bool is_users = file.empty() ? name == "__main__" : is_own(file);
  out.add_root({dict, names_.intern(name),
                static_cast<uint32_t>(python.length_of(dict, Family::dict)), NodeKind::globals},
               is_users ? cost::kUsersRoot + (name == "__main__" ? 0 : 1) : cost::kLibrarysRoot,
               {.name = "module " + name, .file = file, .is_users = is_users});
}

// A struct of C code's, some of whose fields are references.
void PythonReader::add_state(Extent state, const Scope& scope, Edges& out) {
  out.add_root({state.begin + kRootTag, names_.intern(scope.name),
                static_cast<uint32_t>(state.bytes), NodeKind::stack},
               cost::kLibrarysRoot, scope);
}

void PythonReader::add_exit_callbacks(Extent state, Edges& out) {
  if (exit_callbacks_.find_in(state))
    out.add_root({state.begin + kExitCallbacksTag, names_.intern("atexit"), 0, NodeKind::stack},
                 cost::kLibrarysRoot, {.name = "module atexit", .leads_to_few = true});
}

void PythonReader::add_roots(Edges& out) {
  identifiers_.clear();
  const Address modules = python.modules();
  if (modules == 0) return;
  python.for_each_entry(modules, [&](Address name, Address module) {
    const PythonType* type = python.type_of(module);
    if (type == nullptr) return out.goes_on();
    const auto [globals, state] = python.parts_of_module(module);
    add_globals(globals, out);
    if (type->name != "module" || state.bytes == 0) return out.goes_on();
    const std::string text = python.text_of(name, 200);
    text == "atexit"
        ? add_exit_callbacks(state, out)
        : add_state(state,
                    {.name = "the C state of module " + text,
                     .file = python.text_of(python.entry(globals, "__file__"), PATH_MAX)},
                    out);
    return out.goes_on();
  });
  // From 3.10 atexit's callbacks are in the interpreter's state. In 3.12 they follow its
  // allocator's large tables, so more of it is searched.
  const int minor = python.layout.minor;
  if (minor >= 10)
    add_exit_callbacks({guide_.interpreter, minor == 12  ? 300U << 10
                                            : minor < 12 ? 4U << 10
                                                         : 16U << 10},
                       out);
}

void PythonReader::add_frames(Edges& out) {
  constexpr unsigned kDeepest = 5;
  // What the last walk learnt of these addresses may no longer hold.
  bounds_.clear();
  attribute_stores_.clear();
  weak_.clear();
  std::unordered_set<Address> globals;
  for (const Address state : python.thread_states()) {
    std::vector<std::pair<Address, Scope>> running;
    for (const Address frame : frames_.of_thread(state)) {
      const Address code = frames_.code_of(frame);
      if (code == 0 || !out.goes_on()) continue;
      Scope& scope = running.emplace_back(frame, frames_.scope_of(frame, code)).second;
      scope.is_users = is_own(scope.file);
      scope.is_import = scope.file.starts_with("<frozen importlib");
    }
    const auto innermost = std::find_if(running.rbegin(), running.rend(),
                                        [](const auto& each) { return each.second.is_users; });
    if (innermost != running.rend()) innermost->second.is_innermost = true;
    // A module of the user's may do all the job's work as it is imported.
    for (auto outer = innermost; outer != running.rend(); ++outer) outer->second.is_import = false;
    // Between paths of equal cost the first wins. So callers are added first, since a caller's
    // variable outlives its callee's.
    unsigned library_depth = 0;
    for (const auto& [frame, scope] : running) {
      out.add_root({.address = frame + kRootTag, .kind = NodeKind::frame},
                   scope.is_users ? cost::kUsersRoot
                                  : cost::kLibrarysRoot + std::min(library_depth++, kDeepest),
                   scope);
      if (const Address dict = frames_.globals_of(frame); globals.insert(dict).second)
        add_globals(dict, out);
    }
    // A thread's state has its context variables and its current exception among its first fields.
    constexpr size_t kFieldBytes = 256;
    add_state({state, kFieldBytes}, {.name = "a thread's state"}, out);
  }
}

std::optional<Object> PythonReader::object_at(Address pointer) {
  if (exit_callbacks_.is_table(pointer))
    return Object{pointer, names_.intern("table"),
                  static_cast<uint32_t>(exit_callbacks_.table().length), NodeKind::container};
  const PythonType* type = memory_.is_writable(pointer) ? python.type_of(pointer) : nullptr;
  if (type == nullptr) return std::nullopt;
  if (is_container(type->family))
    return Object{pointer, type->name_id,
                  static_cast<uint32_t>(python.length_of(pointer, type->family)),
                  NodeKind::container};
  // A class goes by its own name.
  const NameId name =
      type->family != Family::type
          ? type->name_id
          : names_.intern("class " +
                          memory_.read_text(memory_.read(pointer + python.layout.type_name), 200));
  return Object{pointer, name, 0, NodeKind::object,
                type->family == Family::leaf || type->family == Family::integer};
}

// An object need not start its block. The cycle collector's links may come before it, and its dict
// and weak references before those.
std::optional<Address> PythonReader::object_in(Extent block) {
  for (const size_t before : {0, 16, 32}) {
    if (before + 16 <= block.bytes && python.type_of(block.begin + before) != nullptr)
      return block.begin + before;
  }
  return std::nullopt;
}

uint64_t PythonReader::bytes_of(const Node& node) {
  const PythonType* type = python.type_of(node.address);
  return type == nullptr ? 0 : python.bytes_of(node.address, *type);
}

uint64_t PythonReader::bound_of(Address container, Family family) {
  const auto known = bounds_.find(container);
  return known != bounds_.end() && known->second != 0 ? known->second
         : family == Family::deque                    ? python.bound_of_deque(container)
                                                      : 0;
}

std::optional<Container> PythonReader::container(const Node& node) {
  if (exit_callbacks_.is_table(node.address)) return exit_callbacks_.table();
  const PythonType* type = python.type_of(node.address);
  if (type == nullptr || !is_container(type->family) ||
      (node.kind != NodeKind::globals && type->name_id != node.type))
    return std::nullopt;
  const Address slot = python.buffer_slot(node.address, type->family);
  return Container{.length = python.length_of(node.address, type->family),
                   .slots = python.slots_of(node.address, type->family),
                   .bound = bound_of(node.address, type->family),
                   .is_weak = weak_.contains(node.address),
                   .buffer = memory_.read(slot),
                   .buffer_slot = slot,
                   .type_slot = node.address + python.layout.object_type};
}

bool PythonReader::has_grown(const Node& node) {
  const Address length = python.length_slot(node.address, python.family_of(node.address));
  if (memory_.has_changed(length)) memory_.forget(node.address, length + kWord - node.address);
  const auto now = container(node);
  return now && now->length > node.size;
}

// Each of the collector's lists is a ring of links, which lie just before their objects.
void PythonReader::add_garbage(Edges& out) {
  constexpr Address kFlags = 3;
  constexpr size_t kSearched = 10 << 10;
  for (Address head = guide_.collector_owner;
       head != 0 && head < guide_.collector_owner + kSearched && !python.layout.free_threaded;
       head += kWord) {
    Address previous = head;
    for (Address link = memory_.read(head) & ~kFlags; link != head && out.goes_on();
         link = memory_.read(link) & ~kFlags) {
      if ((memory_.read(link + kWord) & ~kFlags) != std::exchange(previous, link) ||
          python.type_of(link + 2 * kWord) == nullptr)
        break;
      out.wants(link + 2 * kWord);
    }
  }
}

void PythonReader::add_edges(const Node& from, Edges& out) {
  if (from.kind == NodeKind::frame) return expand_frame(from.address - kRootTag, true, out);
  if (from.kind == NodeKind::stack) return expand_state(from, out);
  if (from.kind == NodeKind::globals) {
    return python.for_each_entry(from.address, [&](Address name, Address value) {
      link_named(name, value, EdgeKind::variable, out);
      return out.goes_on();
    });
  }
  if (!exit_callbacks_.is_table(from.address)) return expand_object(from.address, out);
  exit_callbacks_.for_each_part(out.choose_items(exit_callbacks_.table().slots), [&](Address part) {
    out.add_object(part, {EdgeKind::item});
    return out.goes_on();
  });
}

// An int may refer to a target too: ctypes gives addresses as ints, and a thread's id is an int.
void PythonReader::link(Address object, Link how, Edges& out) {
  if (out.add_object(object, how)) return;
  if (const auto value = python.value_of(object)) out.add_number(*value, how);
}

void PythonReader::link_named(Address name, Address value, EdgeKind kind, Edges& out) {
  const bool is_integer = python.family_of(value) == Family::integer;
  if (!is_integer && !out.wants(value)) return;
  const NameId label = name_of(name);
  const Link how = {label == 0 ? EdgeKind::value : kind, label};
  link(value, how, out);
  // Any small number could be a descriptor, so only the name of its variable can tell.
  const std::string& text = names_[label];
  if (is_integer &&
      (text == "fd" || text.ends_with("_fd") || text.ends_with("fileno") || text == "_handle"))
    out.add_descriptor(python.value_of(value).value_or(UINT32_MAX), how);
}

void PythonReader::expand_state(const Node& state, Edges& out) {
  if (state.address % kWord == kExitCallbacksTag) {
    out.add_object(exit_callbacks_.holder(),
                   {EdgeKind::variable, names_.intern("(atexit's callbacks)")});
    return;
  }
  for (uint32_t offset = 0; offset + kWord <= state.size && out.goes_on(); offset += kWord)
    out.add_pointer(memory_.read(state.address - kRootTag + offset),
                    {EdgeKind::field, offset, cost::kScanned});
}

}  // namespace leakline
