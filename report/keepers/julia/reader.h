// Reads Julia 1.12's objects from outside, which works because its collector does not move them.
#pragma once

#include "interpose/format/guide.h"
#include "report/keepers/heap_reader.h"
#include "report/keepers/julia/types.h"

namespace leakline {

class JuliaReader final : public HeapReader {
 public:
  JuliaReader(ProcessMemory& memory, const format::Guide& guide, Names& names,
              std::function<bool(const std::string&)> is_own_file);

  void add_roots(Edges& out) override;
  void add_frames(Edges& out) override;
  // Nothing for a pointer that another reader has met. A dead object looks like a live one, so only
  // a typed reference is followed.
  std::optional<Object> object_at(Address pointer) override;
  void add_edges(const Node& from, Edges& out) override;
  uint64_t bytes_of(const Node& /*node*/) override { return 0; }
  std::optional<Container> container(const Node& node) override;
  [[nodiscard]] bool is_kept_by_pointers() const override { return false; }
  bool has_grown(const Node& node) override;
  // The objects that have a finalizer.
  void add_garbage(Edges& out) override;

 private:
  // Elements of one Memory.
  struct Elements {
    Address memory = 0;
    Address begin = 0;
    uint64_t count = 0;
  };

  // Calls visit(symbol, value) for each global that the module defines, and each module that it
  // uses.
  void for_each_global(Address module, const std::function<bool(Address, Address)>& visit);
  void add_globals(Address module, bool is_users, Edges& out);
  void add_locals(Address task, Edges& out);
  void add_slots(Address value, const JuliaType& type, std::optional<EdgeKind> as, Edges& out);
  void add_elements(std::initializer_list<std::pair<Elements, EdgeKind>> arrays, Edges& out);
  void follow(Address object, Link how, Edges& out);
  Elements elements_of(Address object);
  std::optional<Container> container_at(Address object);

  ProcessMemory& memory_;
  Address roots_at_;
  format::JuliaRoots roots_;
  Names& names_;
  std::function<bool(const std::string&)> is_own_file_;
  JuliaTypes types_;
  Address followed_ = 0;
};

}  // namespace leakline
