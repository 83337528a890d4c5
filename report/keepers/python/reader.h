// Tells the search what CPython's objects refer to, and what each reference means.
#pragma once

#include <unordered_set>

#include "report/keepers/python/exit_callbacks.h"
#include "report/keepers/python/frames.h"

namespace leakline {

class PythonReader final : public HeapReader {
 public:
  PythonReader(ProcessMemory& memory, const format::Guide& guide, Names& names,
               std::function<bool(const std::string& path)> is_own_file);

  void add_roots(Edges& out) override;
  void add_frames(Edges& out) override;
  std::optional<Object> object_at(Address pointer) override;
  void add_edges(const Node& from, Edges& out) override;
  uint64_t references_to(const Node& node) override { return python.references_to(node.address); }
  uint64_t bytes_of(const Node& node) override;
  std::optional<Container> container(const Node& node) override;
  bool has_grown(const Node& node) override;
  std::optional<Address> object_in(Extent block) override;
  void add_garbage(Edges& out) override;

  PythonObjects python;

 private:
  bool is_own(const std::string& file);
  NameId name_of(Address string);
  void add_globals(Address dict, Edges& out);
  void add_state(Extent state, const Scope& scope, Edges& out);
  void add_exit_callbacks(Extent state, Edges& out);

  void link(Address object, Link how, Edges& out);
  void link_named(Address name, Address value, EdgeKind kind, Edges& out);
  uint64_t bound_of(Address container, Family family);
  void expand_state(const Node& state, Edges& out);
  void expand_object(Address object, Edges& out);
  void expand_container(Address object, const PythonType& type, Edges& out);
  void expand_attributes(Address object, const PythonType& type, Edges& out);
  void expand_fields(Address object, const PythonType& type, size_t from, Edges& out);
  void expand_function(Address function, Edges& out);
  void expand_frame(Address frame, bool is_running, Edges& out);
  void expand_thread_local(Address object, const PythonType& type, Edges& out);
  void expand_array(Address array, Edges& out);

  ProcessMemory& memory_;
  const format::Guide& guide_;
  Names& names_;
  PythonFrames frames_;
  ExitCallbacks exit_callbacks_;
  std::function<bool(const std::string& path)> is_own_file_;
  std::unordered_map<std::string, bool> own_files_;
  std::unordered_map<Address, NameId> identifiers_;
  // What an owner has shown of its containers, kept until the walk comes to them: their maximum
  // lengths, and which dicts hold attributes.
  std::unordered_map<Address, uint64_t> bounds_;
  std::unordered_set<Address> attribute_stores_;
  std::unordered_set<Address> weak_;
};

}  // namespace leakline
