#include "report/keepers/julia/reader.h"

#include <algorithm>

namespace leakline {
namespace {

using JuliaForm = JuliaType::Form;

// The start of a jl_module_t.
struct JuliaModule {
  Address name;
  Address parent;
  Address bindings;
  Address binding_keys;
  Address file;
  Address line;
  Address users;
  Address methods;
};

// The starts of a jl_binding_t, and of the partition that holds for the latest world.
struct Binding {
  Address global_ref;
  Address value;
  Address partition;
};
struct Partition {
  Address restriction;
  std::array<uint64_t, 3> worlds_and_next;
  uint64_t kind;
};

// Whether the partition has the value, and whether that is another module's.
constexpr bool is_constant(uint64_t kind) { return kind % 16 == 0 || kind % 16 == 0xb; }
constexpr bool is_imported_constant(uint64_t kind) { return kind % 16 == 1 || kind % 16 == 4; }

constexpr uint64_t kLongestArray = uint64_t{1} << 40;

}  // namespace

JuliaReader::JuliaReader(ProcessMemory& memory, const format::Guide& guide, Names& names,
                         std::function<bool(const std::string&)> is_own_file)
    : memory_(memory),
      roots_at_(guide.julia_roots),
      roots_(memory.read<format::JuliaRoots>(roots_at_)),
      names_(names),
      is_own_file_(std::move(is_own_file)),
      types_(memory, roots_.small_types, names) {}

void JuliaReader::for_each_global(Address module,
                                  const std::function<bool(Address, Address)>& visit) {
  constexpr uint64_t kMostBindings = 1 << 20;
  const Address list = memory_.read<JuliaModule>(module).bindings;
  const uint64_t count = std::min(memory_.read(list), kMostBindings);
  for (uint64_t index = 0; index < count; ++index) {
    const auto binding = memory_.read<Binding>(memory_.read(list + (1 + index) * kWord));
    const auto partition = memory_.read<Partition>(binding.partition);
    const bool has_constant =
        is_constant(partition.kind) ||
        (is_imported_constant(partition.kind) && types_.is_module(partition.restriction));
    if (!visit(memory_.read(binding.global_ref + kWord),
               has_constant && binding.partition != 0 ? partition.restriction : binding.value))
      return;
  }
}

void JuliaReader::add_roots(Edges& out) {
  if (roots_at_ == 0) return;
  const Address main = memory_.read(roots_.main_module);
  std::vector<Address> modules;
  const auto add_module = [&](Address value) {
    if (types_.is_module(value) && std::ranges::count(modules, value) == 0)
      modules.push_back(value);
  };
  add_module(main);
  add_module(memory_.read(roots_.base_module));
  for (size_t done = 0; done < modules.size() && out.goes_on(); ++done) {
    const Address module = modules[done];
    for_each_global(module, [&](Address symbol, Address value) {
      add_module(value);
      // A package that only another package uses has no name in Main.
      if (done == 1 && types_.text_of(symbol) == "loaded_modules_order") {
        const Elements loaded = elements_of(value);
        for (uint64_t index = 0; index < loaded.count && out.goes_on(); ++index)
          add_module(memory_.read(loaded.begin + index * kWord));
      }
      return out.goes_on();
    });
    const auto head = memory_.read<JuliaModule>(module);
    const std::string file = types_.text_of(head.file);
    const bool is_users = module == main || (file.starts_with('/') && is_own_file_(file));
    const std::string name = "module " + types_.text_of(head.name);
    out.add_root({module, names_.intern(name), 0, NodeKind::frame},
                 is_users ? cost::kUsersRoot : cost::kLibrarysRoot, {.name = name});
  }
}

// Locals have no names, so a task costs more than a way of a few steps from a global.
void JuliaReader::add_frames(Edges& out) {
  if (roots_at_ == 0) return;
  for (const Address task : memory_.read<format::JuliaRoots>(roots_at_).tasks) {
    const JuliaType* type = types_.of(task);
    // A task that has ended has no frames.
    if (type != nullptr && type->form == JuliaForm::task &&
        memory_.read(task + roots_.frames_in_task) != 0)
      out.add_root({task, names_.intern("a task"), 0, NodeKind::frame}, cost::kInterior,
                   {.name = "a task"});
  }
}

void JuliaReader::follow(Address object, Link how, Edges& out) {
  if (object != 0) out.add_object(followed_ = object, how);
  followed_ = 0;
}

std::optional<Object> JuliaReader::object_at(Address pointer) {
  const JuliaType* type = pointer == followed_ ? types_.of(pointer) : nullptr;
  if (type == nullptr) return std::nullopt;
  const std::optional<Container> facts = container_at(pointer);
  return Object{pointer, type->name,
                static_cast<uint32_t>(facts ? std::min<uint64_t>(facts->length, UINT32_MAX) : 0),
                facts ? NodeKind::container : NodeKind::object, type->form == JuliaForm::opaque};
}

// Of an Array or a Memory. An Array starts with the address of its first element and its Memory,
// and a Memory with its length and the address of its data.
JuliaReader::Elements JuliaReader::elements_of(Address object) {
  const JuliaType* type = types_.of(object);
  if (type == nullptr) return {};
  const auto [first, second] = memory_.read<std::array<Address, 2>>(object);
  if (type->form == JuliaForm::memory) return {object, second, first < kLongestArray ? first : 0};
  if (type->form != JuliaForm::array) return {};
  uint64_t count = 1;
  for (uint32_t dimension = 0; dimension < type->dimensions; ++dimension)
    count *= memory_.read(object + (2 + dimension) * kWord);
  return {second, first, count < kLongestArray ? count : 0};
}

std::optional<Container> JuliaReader::container_at(Address object) {
  const JuliaType* type = types_.of(object);
  if (type == nullptr) return std::nullopt;
  const auto data_of = [&](Address memory) { return memory_.read(memory + kWord); };
  if (type->form == JuliaForm::table)
    return Container{
        .length = types_.read_field(object, "count"),
        .buffer = data_of(types_.read_field(object, "keys") + types_.read_field(object, "ht"))};
  const Elements elements = elements_of(object);
  if (elements.memory == 0) return std::nullopt;
  return Container{.length = elements.count, .buffer = data_of(elements.memory)};
}

std::optional<Container> JuliaReader::container(const Node& node) {
  return container_at(node.address);
}

bool JuliaReader::has_grown(const Node& node) {
  return node.kind == NodeKind::container &&
         container(node).value_or(Container{}).length > node.size;
}

// A variable that `let` gives to a global function is among the constants of that method.
void JuliaReader::add_globals(Address module, bool is_users, Edges& out) {
  for_each_global(module, [&](Address symbol, Address value) {
    if (value != 0) follow(value, {EdgeKind::variable, names_.intern(types_.text_of(symbol))}, out);
    return out.goes_on();
  });
  const Elements methods = elements_of(is_users ? memory_.read<JuliaModule>(module).methods : 0);
  for (uint64_t index = 0; index < methods.count && out.goes_on(); ++index) {
    const Address method = memory_.read(methods.begin + index * kWord);
    const NameId name =
        names_.intern("a variable of " + types_.text_of(types_.read_field(method, "name")) + "()");
    const Elements constants = elements_of(types_.read_field(method, "roots"));
    for (uint64_t place = 0; place < constants.count && out.goes_on(); ++place)
      follow(memory_.read(constants.begin + place * kWord),
             {EdgeKind::variable, name, cost::kScanned}, out);
  }
}

// A frame has its number of references and the frame before it, and then the references or their
// addresses. The innermost frames of a running task change as they are read, so a chain counts only
// if it gets to its end.
void JuliaReader::add_locals(Address task, Edges& out) {
  constexpr int kMostTries = 32;
  constexpr size_t kMostReferences = 1 << 16;
  constexpr uint64_t kLargestFrame = 1 << 12;
  const auto read_now = [&](Address address, size_t count) {
    return memory_.read_array<Address>(address, count);
  };
  std::set<Address> found;
  int whole_chains = 0;
  for (int tries = 0; tries < kMostTries && whole_chains < 3 && out.goes_on(); ++tries) {
    std::vector<Address> references;
    Address frame = read_now(task + roots_.frames_in_task, 1).front();
    while (frame != 0 && references.size() < kMostReferences && out.goes_on()) {
      const std::vector<Address> head = read_now(frame, 2);
      if (head[0] / 4 > kLargestFrame || (head[1] != 0 && head[1] <= frame)) break;
      for (const Address word : read_now(frame + 2 * kWord, head[0] / 4))
        references.push_back(head[0] % 4 == 1 ? read_now(word, 1).front() : word);
      frame = head[1];
    }
    if (frame != 0) continue;
    ++whole_chains;
    found.insert(references.begin(), references.end());
  }
  // Compiled code keeps an Array's Memory in a slot of its own, and the Array is the better name.
  for (const Address object : found)
    follow(object,
           {EdgeKind::variable, names_.intern("a local variable"),
            elements_of(object).memory == object ? cost::kInterior : cost::kTyped},
           out);
}

void JuliaReader::add_slots(Address value, const JuliaType& type, std::optional<EdgeKind> as,
                            Edges& out) {
  for (const JuliaType::Slot& slot : type.slots) {
    const Address word = memory_.read(value + slot.offset);
    // The code spells out neither the Box of a captured variable nor the Dict of a Set.
    const bool is_hidden = names_[type.name] == "Box" || names_[type.name] == "Set";
    const Link how = as          ? Link{*as}
                     : is_hidden ? Link{EdgeKind::unnamed}
                                 : Link{EdgeKind::attribute, slot.field};
    slot.is_native ? out.add_pointer(word, how) : follow(word, how, out);
  }
}

// The arrays are equally long, and one index of them all is one item.
void JuliaReader::add_elements(std::initializer_list<std::pair<Elements, EdgeKind>> arrays,
                               Edges& out) {
  std::optional<Stretch> chosen;
  for (const auto& [elements, kind] : arrays) {
    const JuliaType* type = types_.of(elements.memory);
    if (type == nullptr || type->form != JuliaForm::memory) continue;
    out.add_storage(elements.memory);
    out.add_storage(memory_.read(elements.memory + kWord));
    if (type->slots.empty()) continue;
    if (!chosen) chosen = out.choose_items(elements.count);
    for (uint64_t index = chosen->begin;
         index < std::min(chosen->end, elements.count) && out.goes_on(); index += chosen->stride)
      add_slots(elements.begin + index * type->element_bytes, *type, kind, out);
  }
}

void JuliaReader::add_edges(const Node& from, Edges& out) {
  if (types_.is_module(from.address)) {
    if (from.is_root()) add_globals(from.address, from.root_cost == cost::kUsersRoot, out);
    return;
  }
  const JuliaType* type = types_.of(from.address);
  const auto in_field = [&](std::string_view name) {
    return elements_of(types_.read_field(from.address, name));
  };
  switch (type == nullptr ? JuliaForm::opaque : type->form) {
    case JuliaForm::task:
      add_locals(from.address, out);
      [[fallthrough]];
    case JuliaForm::record:
      return add_slots(from.address, *type, std::nullopt, out);
    case JuliaForm::array:
    case JuliaForm::memory:
      return add_elements({{elements_of(from.address), EdgeKind::item}}, out);
    case JuliaForm::table:
      return add_elements({{in_field("vals"), EdgeKind::value},
                           {in_field("keys"), EdgeKind::key},
                           {in_field("slots"), EdgeKind::key},
                           {in_field("ht"), EdgeKind::value}},
                          out);
    case JuliaForm::list:
      for (uint64_t index = 0; index < memory_.read(from.address) && out.goes_on(); ++index)
        follow(memory_.read(from.address + (1 + index) * kWord), {EdgeKind::item}, out);
      return;
    case JuliaForm::opaque:
      return;
  }
}

// A list has its length, its capacity and its items, which are pairs of an object and a function.
// An object's lowest two bits are flags.
void JuliaReader::add_garbage(Edges& out) {
  for (const Address list : roots_.finalizer_lists) {
    const auto [length, capacity, items] = memory_.read<std::array<uint64_t, 3>>(list);
    for (uint64_t index = 0; index < std::min(length, capacity) && out.goes_on(); index += 2)
      out.wants(followed_ = memory_.read(items + index * kWord) & ~Address{3});
  }
  followed_ = 0;
}

}  // namespace leakline
