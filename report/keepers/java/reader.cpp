#include "report/keepers/java/reader.h"

namespace leakline {
namespace {

using Way = format::JavaPaths::Way;

constexpr Address kFirstStep = Address{1} << 60;
constexpr Address address_of_step(uint32_t step) { return kFirstStep + step * kWord; }
constexpr uint32_t step_at(Address address) { return (address - kFirstStep) / kWord; }

// Scala compiles `object Store` to the class Store$, with its one instance in this field.
constexpr std::string_view kScalasInstance = "MODULE$";

std::string without_scalas_marks(std::string name) {
  if (const size_t prefix = name.rfind("$$"); prefix != std::string::npos)
    name.erase(0, prefix + 2);
  return name;
}

std::string name_of_root(Way way, std::string label) {
  if (way == Way::running_thread) return "a running thread";
  if (way == Way::global_references) return "JNI's global references";
  if (way == Way::running_method) return label;
  if (label.ends_with('$')) label.pop_back();
  return "class " + label;
}

}  // namespace

JavaReader::JavaReader(const JavaWalk& walk, Names& names) : walk_(walk), names_(names) {
  for (const JavaWalk::Find& find : walk.finds) {
    if (find.is_garbage || find.step == 0) continue;
    scales_[find.address] = std::max(find.stands_for, 1U);
    bool is_new = !parts_.contains(find.step);
    parts_[find.step].finds.push_back(&find);
    for (uint32_t step = find.step; is_new && step != 0;) {
      const uint32_t parent = walk.steps[step].parent;
      if (parent >= walk.steps.size()) break;
      is_new = !parts_.contains(parent);
      parts_[parent].children.push_back(std::exchange(step, parent));
    }
  }
}

void JavaReader::add_roots(Edges& out) {
  for (const uint32_t index : parts_[0].children) {
    const JavaWalk::Step& step = walk_.steps[index];
    const std::string name = name_of_root(step.way, walk_.name(step.label));
    out.add_root({address_of_step(index), names_.intern(name), 0, NodeKind::frame},
                 cost::kUsersRoot, {.name = name});
  }
}

std::optional<Object> JavaReader::object_at(Address pointer) {
  if (pointer <= kFirstStep || !parts_.contains(step_at(pointer))) return std::nullopt;
  const JavaWalk::Step& step = walk_.steps[step_at(pointer)];
  std::string type = walk_.name(step.type);
  if (type == "scala.collection.immutable.$colon$colon") type = "scala.List";
  return Object{pointer, names_.intern(type), static_cast<uint32_t>(std::max(step.length, 0)),
                step.is_collection ? NodeKind::container : NodeKind::object};
}

Link JavaReader::link_to(const JavaWalk::Step& step) const {
  const JavaWalk::Step& parent = walk_.steps[step.parent];
  const std::string label = without_scalas_marks(walk_.name(step.label));
  if (step.way == Way::item) return {EdgeKind::item};
  if (step.way == Way::thread_local_value) return {EdgeKind::attribute, names_.intern("get()")};
  if (label == kScalasInstance) return {EdgeKind::unnamed};
  if (step.way == Way::field && walk_.name(parent.label) != kScalasInstance)
    return {EdgeKind::attribute, names_.intern(label)};
  // The JVM does not tell the names of local variables to an agent that joins it late.
  return {EdgeKind::variable, names_.intern(!label.empty()                      ? label
                                            : parent.way == Way::running_method ? "a variable"
                                            : parent.way == Way::running_thread ? "its Thread"
                                                                                : "a reference")};
}

void JavaReader::add_edges(const Node& from, Edges& out) {
  const Parts& parts = parts_[step_at(from.address)];
  for (const uint32_t child : parts.children) {
    if (out.goes_on()) out.add_object(address_of_step(child), link_to(walk_.steps[child]));
  }
  for (const JavaWalk::Find* find : parts.finds) {
    // A pointer also finds what lies behind a native block.
    find->address >= kFirstStep ? out.add_number(find->address, {EdgeKind::unnamed})
                                : out.add_pointer(find->address, {EdgeKind::unnamed});
  }
}

std::optional<Container> JavaReader::container(const Node& node) {
  Container facts{.length = node.size};
  // Of several arrays, the newest is the one that the collection last grew into.
  for (const JavaWalk::Find* find : parts_[step_at(node.address)].finds)
    facts.buffer = std::max(facts.buffer, find->is_storage ? find->address : 0);
  return facts;
}

double JavaReader::stands_for(Address target) {
  const auto scale = scales_.find(target);
  return scale == scales_.end() ? 1 : scale->second;
}

}  // namespace leakline
