// Walks a process from its roots, surest edges first, until it has found the targets or spent its
// budget.
#pragma once

#include "report/keepers/native_blocks.h"
#include "report/keepers/python_objects.h"
#include "report/keepers/targets.h"

namespace leakline {

struct WalkOptions {
  double cpu_seconds = 2;
  size_t bytes = 120 << 20;
  std::function<bool(const std::string& path)> is_own_file;
  std::function<bool()> is_called_off;
  // A short job may end before a whole walk does. A hasty one is content with some of the lines,
  // and leaves the others to the next.
  bool is_hasty = false;
};

// What a container was like as the walk passed it.
struct ContainerFacts {
  Address buffer = 0;
  uint64_t bound = 0;  // its maximum length; 0 for none
};

class Walk {
 public:
  Walk(ProcessMemory& memory, const format::Guide& guide, NativeBlocks& native,
       std::vector<Target> wanted, WalkOptions options);

  void run();
  // Adds the objects that only the cycle collector knows of. They have no route.
  void add_garbage();

  Graph graph;
  PythonObjects python;
  std::vector<Target> targets;
  std::unordered_map<NodeId, ContainerFacts> containers;
  std::unordered_map<NodeId, NativeRoot> native_roots;
  std::unordered_map<NodeId, std::string> files;  // of the roots that are the user's Python code
  std::unordered_map<NodeId, std::string>
      suspended_frames;  // of the user's generators and coroutines
  bool is_cut_short = false;
  bool saw_everything = false;

 private:
  // walk.cpp
  bool goes_on();
  [[nodiscard]] bool has_found_enough() const;
  [[nodiscard]] bool has_found_enough_in_haste() const;
  NodeId add_root(Node node, unsigned root_cost);
  void expand(NodeId id);
  void link(NodeId to, Link how);
  Target* target_at(Address address);
  void link_to_target(Target& target, Address pointer, Link how);
  void link_to_buffer(Address buffer);
  // For a word that may point to anything.
  void link_to_pointer(Address pointer, Link how);
  void scan(Extent extent, uint64_t from = 0);
  void scan_written(Extent extent);

  // python_edges.cpp
  void add_python_roots();
  void add_globals(Address dict);
  std::string name_of_frame(Address frame, Address code);
  void add_frames(Address thread_state);
  // kNowhere for what is no object, or is one that can lead to no target.
  NodeId node_of_object(Address object);
  void link_to_object(Address object, Link how);
  void link_to_named(Address name, Address value, Way way);
  void limit_length(Address container, uint64_t bound);
  void expand_object(Address object);
  void expand_container(Address object, const PythonType& type);
  void expand_attributes(Address object, const PythonType& type);
  void expand_fields(Address object, const PythonType& type, size_t from);
  void expand_function(Address function);
  void expand_frame(Address frame);
  void expand_generator(Address generator, const PythonType& type);
  void expand_thread_local(Address object, const PythonType& type);
  void expand_array(Address array);
  std::vector<Address> variables_of(Address code, bool only_free);

  ProcessMemory& memory_;
  const format::Guide& guide_;
  NativeBlocks& native_;
  WalkOptions options_;
  Frontier frontier_;
  std::vector<uint32_t> costs_;
  NodeId current_ = kNowhere;
  size_t listed_ = 0;  // the targets that were given, which are in order of address
  std::unordered_map<Address, NameId> names_;
  double started_cpu_;
  uint64_t steps_ = 0;
  uint32_t cost_of_last_find_ = 0;
};

}  // namespace leakline
