// The part of the walk that knows what Python's objects refer to.
#include <algorithm>
#include <utility>

#include "interpose/format/python_lines.h"
#include "report/base/words.h"
#include "report/keepers/walk.h"

namespace leakline {
namespace {

constexpr Address kReferenceTags = 3;
constexpr size_t kLongestPath = 4096;

// Any other text may be the program's data, which no trace holds.
bool is_identifier(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter >= 0x80;
  });
}

int line_of_frame(ProcessMemory& memory, const python::Layout& layout, Address frame,
                  Address code) {
  constexpr size_t kLongestTable = 1 << 20;
  const Address bytes = memory.read(code + layout.code_lines);
  const auto table = memory.read_array<uint8_t>(
      bytes + layout.bytes_data, std::min(memory.read(bytes + layout.bytes_size), kLongestTable));
  const int first = std::clamp(memory.read<int32_t>(code + layout.code_first_line), 0, 1 << 28);
  const int64_t index = memory.read<int32_t>(frame + layout.frame_position);
  if (layout.minor <= 9) return python::line_in_lnotab(table, first, index);
  if (layout.minor == 10) return python::line_in_linetable(table, first, 2 * index);
  Address bytecode = code + layout.code_bytecode;
  if (const uint32_t copy =
          layout.code_copies == 0 ? 0 : memory.read<uint32_t>(frame + layout.frame_code_copy))
    bytecode = memory.read(memory.read(code + layout.code_copies) + kWord * (1 + copy));
  return python::line_in_locations(
      table, first,
      static_cast<int32_t>(memory.read(frame + layout.frame_position) - bytecode) / 2);
}

// Innermost first, and as they are now.
std::vector<Address> read_frames(ProcessMemory& memory, const python::Layout& layout,
                                 Address thread_state) {
  constexpr size_t kMostFrames = 2048;
  const auto read_anew = [&](Address address) {
    memory.forget(address, kWord);
    return memory.read(address);
  };
  Address frame =
      layout.thread_frame != 0
          ? read_anew(thread_state + layout.thread_frame)
          : read_anew(read_anew(thread_state + layout.thread_cframe) + layout.cframe_frame);
  std::vector<Address> frames;
  for (; frame != 0 && frames.size() < kMostFrames;
       frame = read_anew(frame + layout.frame_previous))
    frames.push_back(frame);
  return frames;
}

}  // namespace

void Walk::add_globals(Address dict) {
  if (python.family_of(dict) != Family::dict || graph.find(dict) != kNowhere) return;
  const std::string name = python.text_of(python.entry(dict, "__name__"), 200);
  const std::string file = python.text_of(python.entry(dict, "__file__"), kLongestPath);
  const bool is_users = file.empty() ? name == "__main__" : options_.is_own_file(file);
  const NodeId id =
      add_root({dict, graph.intern(name),
                static_cast<uint32_t>(python.length_of(dict, Family::dict)), 0, 0, Sort::globals},
               is_users ? cost::kUsersRoot + (name == "__main__" ? 0 : 1) : cost::kLibrarysRoot);
  if (is_users) files[id] = file;
}

std::string Walk::name_of_frame(Address frame, Address code) {
  const std::string file =
      python.text_of(memory_.read(code + python.layout.code_file), kLongestPath);
  const std::string function = python.text_of(memory_.read(code + python.layout.code_name));
  return function + (function.starts_with('<') ? " at " : "() at ") + std::string(file_name(file)) +
         ':' + std::to_string(line_of_frame(memory_, python.layout, frame, code));
}

void Walk::add_frames(Address thread_state) {
  constexpr int kMostAttempts = 6;
  const python::Layout& layout = python.layout;
  // The thread runs on, and may overwrite a link before we have read it. Two readings that end at
  // the same frame have both got to the outermost.
  std::vector<Address> frames = read_frames(memory_, layout, thread_state);
  for (int attempt = 1; attempt < kMostAttempts; ++attempt) {
    const std::vector<Address> before =
        std::exchange(frames, read_frames(memory_, layout, thread_state));
    if (before.empty() ? frames.empty() : !frames.empty() && before.back() == frames.back()) break;
  }
  // Of equal paths the first wins, and a caller's variable outlives its callee's.
  std::ranges::reverse(frames);
  constexpr unsigned kDeepest = 5;
  unsigned library_depth = 0;
  for (const Address each : frames) {
    const Address code = memory_.read(each + layout.frame_code) & ~kReferenceTags;
    if (!python.is_code(code) || !goes_on()) continue;
    const std::string file = python.text_of(memory_.read(code + layout.code_file), kLongestPath);
    const bool is_users = options_.is_own_file(file);
    // Before 3.11 a frame is also an object, which gets a node of its own.
    const NodeId id = add_root(
        {.address = each + 1, .type = graph.intern(name_of_frame(each, code)), .sort = Sort::frame},
        is_users ? cost::kUsersRoot : cost::kLibrarysRoot + std::min(library_depth++, kDeepest));
    if (is_users) files[id] = file;
    add_globals(memory_.read(each + (layout.minor <= 10 ? 48 : layout.minor == 11 ? 8 : 24)));
  }
}

void Walk::add_python_roots() {
  const std::vector<Address> states = python.thread_states();
  if (const Address modules = python.modules()) {
    python.for_each_entry(modules, [&](Address /*name*/, Address module) {
      if (python.type_of(module) != nullptr) add_globals(memory_.read(module + python.header));
      return goes_on();
    });
  }
  for (const Address state : states) {
    add_frames(state);
    // Among its first fields are its context variables, and the exception that it handles.
    constexpr size_t kFieldBytes = 256;
    const NodeId id = add_root(
        {.address = state + 1, .type = graph.intern("a thread's state"), .sort = Sort::stack},
        cost::kLibrarysRoot);
    native_roots[id] = {{state, kFieldBytes}, "", 0};
  }
}

NodeId Walk::node_of_object(Address object) {
  if (const NodeId known = graph.find(object); known != kNowhere) return known;
  const PythonType* type = python.type_of(object);
  if (type == nullptr) return kNowhere;
  Target* target = target_at(object);
  if (target != nullptr && target->form != Target::Form::block) target = nullptr;
  const Family family = type->family;
  if (target == nullptr && (family == Family::leaf || family == Family::integer)) return kNowhere;
  const bool is_container = family == Family::list || family == Family::dict ||
                            family == Family::set || family == Family::deque;
  // A class goes by its own name.
  const std::string name =
      family != Family::type
          ? type->name
          : "class " + memory_.read_text(memory_.read(object + python.layout.type_name), 200);
  const NodeId id =
      graph.add({object, graph.intern(name),
                 is_container ? static_cast<uint32_t>(python.length_of(object, family)) : 0, 0, 0,
                 is_container ? Sort::container : Sort::object});
  if (target != nullptr) {
    target->node = id;
    cost_of_last_find_ = frontier_.cost();
  }
  return id;
}

void Walk::link_to_object(Address object, Link how) {
  const NodeId id = node_of_object(object);
  link(id, how);
  // ctypes gives addresses as ints, and a thread's id is one.
  const auto value = id == kNowhere ? python.value_of(object) : std::nullopt;
  Target* target = value ? target_at(*value) : nullptr;
  if (target != nullptr && target->begin == value) link_to_target(*target, *value, how);
}

void Walk::link_to_named(Address name, Address value, Way way) {
  const bool is_integer = python.family_of(value) == Family::integer;
  if (!is_integer && node_of_object(value) == kNowhere) return;
  const auto [entry, added] = names_.try_emplace(name);
  if (const std::string text = added ? python.text_of(name) : ""; is_identifier(text))
    entry->second = graph.intern(text);
  const Link how = {entry->second == 0 ? Way::value : way, entry->second};
  link_to_object(value, how);
  // Any small number could be a descriptor, so only its name can tell.
  const std::string& text = graph.name(entry->second);
  if (!is_integer ||
      !(text == "fd" || text.ends_with("_fd") || text.ends_with("fileno") || text == "_handle"))
    return;
  if (Target* target =
          target_at(address_of_descriptor(python.value_of(value).value_or(UINT32_MAX))))
    link_to_target(*target, 0, how);
}

void Walk::limit_length(Address container, uint64_t bound) {
  const NodeId id = node_of_object(container);
  if (id != kNowhere && graph.nodes[id].sort == Sort::container && bound < uint64_t{1} << 60)
    containers[id].bound = bound;
}

void Walk::expand_container(Address object, const PythonType& type) {
  constexpr size_t kFewestWorthFacts = 4;
  if (type.family == Family::deque && memory_.read<int64_t>(object + python.header + 6 * kWord) > 0)
    limit_length(object, memory_.read(object + python.header + 6 * kWord));
  const auto facts = containers.find(current_);
  const unsigned price =
      facts != containers.end() && facts->second.bound != 0 ? cost::kBounded : cost::kTyped;
  if (type.family != Family::tuple) {
    // A container that grows may have moved to a new buffer since we read its page.
    if (graph.nodes[current_].size >= kFewestWorthFacts) {
      constexpr size_t kMostBytesPerItem = 64;
      memory_.forget(object, type.family_size);
      memory_.forget(memory_.read(python.buffer_slot(object, type.family)),
                     kMostBytesPerItem * python.length_of(object, type.family));
    }
    Address buffer = memory_.read(python.buffer_slot(object, type.family));
    if (graph.nodes[current_].size >= kFewestWorthFacts) containers[current_].buffer = buffer;
    // A deque's blocks start with a link to the one before.
    const uint64_t buffers = type.family == Family::deque ? graph.nodes[current_].size / 64 + 1 : 1;
    for (uint64_t count = 0; count < buffers && goes_on(); ++count, buffer = memory_.read(buffer))
      link_to_buffer(buffer);
  }
  if (type.family == Family::dict) {
    return python.for_each_entry(object, [&](Address key, Address value) {
      link_to_object(value, {Way::value, 0, price});
      link_to_object(key, {Way::key, 0, price});
      return goes_on();
    });
  }
  python.for_each_item(object, type, [&](Address item) {
    link_to_object(item, {Way::item, 0, price});
    return goes_on();
  });
}

void Walk::expand_attributes(Address object, const PythonType& type) {
  const size_t first = graph.edges.size();
  const std::array<Address, 3> storage =
      python.for_each_attribute(object, type, [&](Address name, Address value) {
        link_to_named(name, value, Way::attribute);
        return goes_on();
      });
  for (const Address buffer : storage) link_to_buffer(buffer);
  if (!type.name.ends_with("Queue") || graph.edges.size() == first) return;
  for (const auto& [items, bound] :
       {std::pair("queue", "maxsize"), std::pair("_queue", "_maxsize")})
    limit_length(python.attribute(object, items),
                 python.value_of(python.attribute(object, bound)).value_or(0));
}

void Walk::expand_fields(Address object, const PythonType& type, size_t from) {
  for (size_t offset = from; offset + kWord <= type.size && goes_on(); offset += kWord) {
    if (std::cmp_equal(offset, type.dict_offset) || std::cmp_equal(offset, type.weak_list_offset))
      continue;
    const Address word = memory_.read(object + offset);
    const auto member = type.members.find(offset);
    member != type.members.end()
        ? link_to_object(word, {Way::attribute, graph.intern(member->second)})
        : link_to_pointer(word, {Way::field, static_cast<uint32_t>(offset), cost::kScanned});
  }
}

// The names of a frame's slots, or of only the last ones, which are a function's closure.
std::vector<Address> Walk::variables_of(Address code, bool only_free) {
  constexpr size_t kMostVariables = 4096;
  std::vector<Address> names;
  const Address file = code + python.layout.code_file;
  // Before 3.11 there are three tuples: of locals, of free variables and of cells.
  const std::vector<Address> slots = python.layout.minor >= 11 ? std::vector{file - 2 * kWord}
                                     : only_free               ? std::vector{code + 80}
                                                 : std::vector{code + 72, code + 88, code + 80};
  for (const Address slot : slots) {
    const Address tuple = memory_.read(slot);
    if (python.family_of(tuple) != Family::tuple) continue;
    python.for_each_item(tuple, *python.type_of(tuple), [&](Address name) {
      names.push_back(name);
      return names.size() < kMostVariables;
    });
  }
  return names;
}

void Walk::expand_function(Address function) {
  const Address fields = function + python.header;
  const Address code = fields + (python.layout.minor <= 9 ? 0 : 4 * kWord);
  const Address defaults = code + (python.layout.minor <= 9 ? 2 : 1) * kWord;
  link_to_object(memory_.read(defaults), {Way::attribute, graph.intern("__defaults__")});
  link_to_object(memory_.read(defaults + kWord), {Way::attribute, graph.intern("__kwdefaults__")});
  const Address closure = memory_.read(defaults + 2 * kWord);
  if (python.family_of(closure) != Family::tuple) return;
  const std::vector<Address> names = variables_of(memory_.read(code), true);
  size_t index = names.size() - python.length_of(closure, Family::tuple);
  python.for_each_item(closure, *python.type_of(closure), [&](Address cell) {
    if (index < names.size()) link_to_named(names[index], cell, Way::variable);
    return ++index < names.size();
  });
}

void Walk::expand_frame(Address frame) {
  // What a line is still building, as a comprehension does, has no name yet.
  constexpr size_t kTemporaries = 4;
  const Address code = memory_.read(frame + python.layout.frame_code) & ~kReferenceTags;
  if (!python.is_code(code)) return;
  constexpr size_t kMostSuspended = 256;
  if (!graph.nodes[current_].is_root() && suspended_frames.size() < kMostSuspended &&
      options_.is_own_file(
          python.text_of(memory_.read(code + python.layout.code_file), kLongestPath)))
    suspended_frames[current_] = name_of_frame(frame, code);
  const std::vector<Address> names = variables_of(code, false);
  const size_t count = names.size() + (graph.nodes[current_].is_root() ? kTemporaries : 0);
  for (size_t index = 0; index < count; ++index) {
    const Address value =
        memory_.read(frame + python.layout.frame_locals + index * kWord) & ~kReferenceTags;
    index < names.size()
        ? link_to_named(names[index], value, Way::variable)
        : link_to_object(value, {Way::variable, graph.intern("(a temporary)"), cost::kIntoPython});
  }
}

// From 3.11 a generator ends with its frame, which we know by its code.
void Walk::expand_generator(Address generator, const PythonType& type) {
  if (python.layout.minor <= 10) return expand_fields(generator, type, python.header);
  for (size_t offset = python.header + 5 * kWord; offset < type.size + 8 * kWord; offset += kWord) {
    if (python.is_code(memory_.read(generator + offset) & ~kReferenceTags))
      return expand_frame(generator + offset - python.layout.frame_code);
  }
}

// One of its fields is a dict, with a dict of attributes for each thread.
void Walk::expand_thread_local(Address object, const PythonType& type) {
  for (size_t offset = python.header; offset < type.family_size; offset += kWord) {
    const Address field = memory_.read(object + offset);
    if (python.family_of(field) != Family::dict) continue;
    python.for_each_entry(field, [&](Address /*thread*/, Address attributes) {
      if (python.family_of(attributes) != Family::dict) return goes_on();
      python.for_each_entry(attributes, [&](Address name, Address value) {
        link_to_named(name, value, Way::attribute);
        return goes_on();
      });
      return goes_on();
    });
  }
}

// An array starts with its data, its rank, its shape, its strides and its base.
void Walk::expand_array(Address array) {
  const auto elements = [&](Address of) {
    double count = 1;
    for (uint32_t axis = 0;
         axis < std::min(memory_.read<uint32_t>(of + python.header + kWord), 64U); ++axis)
      count *= static_cast<double>(
          memory_.read(memory_.read(of + python.header + 2 * kWord) + axis * kWord));
    return count;
  };
  const Address base = memory_.read(array + python.header + 4 * kWord);
  if (base == 0)
    return link_to_pointer(memory_.read(array + python.header), {Way::unnamed, 0, cost::kTyped});
  const bool is_small_part =
      python.family_of(base) == Family::array && 4 * elements(array) <= elements(base);
  link_to_object(base, {is_small_part ? Way::whole_base : Way::unnamed});
}

void Walk::expand_object(Address object) {
  const PythonType* type = python.type_of(object);
  // PyTorch's weak reference to a tensor's storage holds the address as an int.
  if (type == nullptr || type->name.ends_with("StorageWeakRef")) return;
  const Address fields = object + python.header;
  const auto link_to_descriptor = [&](size_t offset) {
    if (Target* target = target_at(address_of_descriptor(memory_.read<uint32_t>(fields + offset))))
      link_to_target(*target, 0, {Way::unnamed});
  };
  size_t unread = type->family_size;
  switch (type->family) {
    case Family::leaf:
    case Family::integer:
      return;
    case Family::generator:
      return expand_generator(object, *type);
    case Family::frame:
      link_to_object(
          memory_.read(python.layout.minor <= 10 ? object + python.layout.frame_previous : fields),
          {Way::attribute, graph.intern("f_back"), cost::kInterior});
      return expand_frame(python.layout.minor <= 10 ? object : memory_.read(fields + kWord));
    case Family::function:
      expand_function(object);
      break;
    case Family::cache:
      // Its dict and its maximum length follow a list's head and a few other fields.
      limit_length(memory_.read(fields + 7 * kWord), memory_.read(fields + 10 * kWord));
      link_to_object(memory_.read(fields + 7 * kWord),
                     {Way::variable, graph.intern("(its cache)")});
      break;
    case Family::array:
      expand_array(object);
      break;
    case Family::thread_local_data:
      expand_thread_local(object, *type);
      break;
    case Family::file:
      link_to_descriptor(0);
      break;
    case Family::mapping:
      link_to_pointer(memory_.read(fields), {Way::unnamed});
      link_to_descriptor(python.layout.minor == 8 ? 36 : 40);
      break;
    case Family::type:
      unread = type->size;
      break;
    case Family::other:
      break;
    default:
      expand_container(object, *type);
  }
  expand_attributes(object, *type);
  if (type->family != Family::tuple) expand_fields(object, *type, unread);
  if (type->family != Family::other || type->item_size != kWord) return;
  for (uint64_t index = 0; index < std::min<uint64_t>(python.length_of(object, Family::tuple), 64);
       ++index)
    link_to_object(memory_.read(object + type->size + index * kWord),
                   {Way::unnamed, 0, cost::kScanned});
}

}  // namespace leakline
