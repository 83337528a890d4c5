// A runtime whose objects a test writes down, for the search and all that builds on it.
#pragma once

#include <map>

#include "report/keepers/heap_walk.h"

namespace leakline {

class MadeUpHeap final : public HeapReader {
 public:
  Address function(const std::string& name) {
    const Address address = add("", NodeKind::frame);
    scopes_[address] = {
        .name = name + "() at job.py:1", .file = "job.py", .function = name, .is_users = true};
    return address;
  }
  Address library() { return libraries_.emplace_back(add("", NodeKind::globals)); }
  Address object(const std::string& type = "Thing") { return add(type, NodeKind::object); }
  Address list(uint64_t bound = 0) {
    const Address address = add("list", NodeKind::container);
    things_[address].bound = bound;
    return address;
  }
  Address leaf(uint64_t bytes) {
    const Address address = add("bytes", NodeKind::object);
    things_[address].is_leaf = true;
    things_[address].bytes = bytes;
    return address;
  }

  // Each returns what it was given last.
  Address set(Address owner, const std::string& name, Address value) {
    const EdgeKind kind =
        things_.at(owner).kind <= NodeKind::globals ? EdgeKind::variable : EdgeKind::attribute;
    auto& fields = things_.at(owner).fields;
    std::erase_if(fields, [&](const auto& field) { return names[field.first.label] == name; });
    fields.emplace_back(Link{kind, names.intern(name)}, value);
    return value;
  }
  Address append(Address list, Address item) { return things_.at(list).items.emplace_back(item); }
  void clear(Address list) { things_.at(list).items.clear(); }
  void end(Address function) { scopes_.erase(function); }

  void add_roots(Edges& out) override {
    for (const Address address : libraries_)
      out.add_root({.address = address, .kind = NodeKind::globals}, cost::kLibrarysRoot,
                   {.name = "module library"});
  }
  void add_frames(Edges& out) override {
    for (const auto& [address, scope] : scopes_)
      out.add_root({.address = address, .kind = NodeKind::frame}, cost::kUsersRoot, scope);
  }
  std::optional<Object> object_at(Address pointer) override {
    const auto found = things_.find(pointer);
    if (found == things_.end()) return std::nullopt;
    const Thing& thing = found->second;
    return Object{pointer, thing.type, static_cast<uint32_t>(thing.items.size()), thing.kind,
                  thing.is_leaf};
  }
  void add_edges(const Node& from, Edges& out) override {
    const Thing& thing = things_.at(from.address);
    for (const auto& [how, value] : thing.fields) out.add_object(value, how);
    if (thing.kind != NodeKind::container) return;
    const Stretch chosen = out.choose_items(thing.items.size());
    for (uint64_t index = chosen.begin; index < chosen.end && out.goes_on(); index += chosen.stride)
      out.add_object(thing.items[index],
                     {EdgeKind::item, 0, thing.bound == 0 ? cost::kTyped : cost::kBounded});
  }
  uint64_t bytes_of(const Node& node) override { return things_.at(node.address).bytes; }
  std::optional<Container> container(const Node& node) override {
    const Thing& thing = things_.at(node.address);
    return Container{thing.items.size(), thing.items.size(), thing.bound};
  }

  bool has_grown(const Node& node) override { return growing.contains(node.address); }

  [[nodiscard]] Readers readers() { return {this, &no_native_code_}; }

  Names names;
  std::set<Address> growing;

 private:
  struct Thing {
    NameId type = 0;
    NodeKind kind = NodeKind::object;
    bool is_leaf = false;
    uint64_t bytes = 0;
    uint64_t bound = 0;
    std::vector<std::pair<Link, Address>> fields;
    std::vector<Address> items;
  };
  struct NoNativeCode final : HeapReader {
    void add_roots(Edges& /*out*/) override {}
    void add_frames(Edges& /*out*/) override {}
    std::optional<Object> object_at(Address /*pointer*/) override { return std::nullopt; }
    void add_edges(const Node& /*from*/, Edges& /*out*/) override {}
    uint64_t bytes_of(const Node& /*node*/) override { return 0; }
  };

  Address add(const std::string& type, NodeKind kind) {
    const Address address = (things_.size() + 1) << 20;
    things_[address] = {names.intern(type), kind};
    return address;
  }

  std::unordered_map<Address, Thing> things_;
  std::map<Address, Scope> scopes_;
  std::vector<Address> libraries_;
  NoNativeCode no_native_code_;
};

}  // namespace leakline
