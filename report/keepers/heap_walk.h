// Walks a process from its roots, surest edges first, until it has found the targets or spent its
// budget. Of a large container it reads a sample, and more only while that is of use.
#pragma once

#include <functional>
#include <map>

#include "report/keepers/heap_reader.h"
#include "report/keepers/targets.h"

namespace leakline {

// A framework's frames hold the user's model, and lead to few objects. The libraries' globals lead
// to nearly all, so the walk gives the frames this head start. A node's turn, which sets the order
// of the walk, is its cost plus this delay. Graph::routes() goes by the cost alone.
inline constexpr uint32_t kHeadStart = 16;
inline constexpr uint32_t kTurnOfLibraries = cost::kLibrarysRoot + kHeadStart;

// How the walk came to a node, by the cheapest way that it knows.
struct Trail {
  EdgeId edge = kNowhere;
  uint32_t turn = kNowhere;   // the cost of that way, with the head start
  NodeId sampled = kNowhere;  // the nearest container on it that was only sampled
  uint16_t crowd = 1;         // the product of the numbers of items read in its containers
  uint8_t depth = 0;          // its steps
  uint8_t native_depth = 0;   // those since its last object of a runtime
  uint8_t sources = 0;        // the edges into it so far, by any way
};

struct WalkOptions {
  double cpu_seconds = 1.6;
  size_t bytes = 120 << 20;
  uint64_t steps = UINT64_MAX;
  uint32_t last_turn = kNowhere;
  // The most items to read of a container and of those like it, before the walk knows whether they
  // lead anywhere.
  uint32_t breadth = UINT16_MAX;
  std::function<bool()> is_called_off;
  // A short job may end before a whole walk does. So a hasty walk stops once it has found the
  // targets of some lines, and leaves the other lines to the next look.
  bool is_hasty = false;
  // Makes nodes of leaves, storage, data and descriptors too, so that they can be weighed.
  bool takes_everything = false;
  // A node for which it is true has no edges.
  std::function<bool(const Node&, const Trail&)> stops_at;
  // If set, only these items are read of each root that is a container.
  std::optional<Stretch> items;
};

class HeapWalk final : public Edges {
 public:
  // With no targets it goes on until it has seen all that its samples lead to.
  HeapWalk(Readers readers, Names& names, std::vector<Target> wanted, WalkOptions options);

  void add_lasting_roots();
  void add_frames();
  // Adds the binaries' variables as roots. Any word there may be a stale pointer, which only the
  // vote among targets can reject, so this is for a walk that has targets.
  void add_binaries();
  // Makes a root of a node that an earlier walk has found.
  void start_at(const Node& node, unsigned root_cost, Scope scope = {});
  void run();
  // Adds the objects that only a collector knows of. They have no route.
  void add_garbage();

  [[nodiscard]] HeapReader& reader_of(const Node& node) const { return *readers_[node.reader]; }
  // Null unless it is a root or a suspended function.
  [[nodiscard]] const Scope* scope_of(NodeId node) const;
  // How many such nodes the process has, estimated from the sampled containers on the node's trail.
  [[nodiscard]] double stands_for(NodeId node) const;
  [[nodiscard]] uint64_t steps() const { return steps_; }
  [[nodiscard]] bool is_weak(NodeId container) const {
    const auto facts = containers.find(container);
    return facts != containers.end() && facts->second.is_weak;
  }
  // Every node of an earlier turn has its edges.
  [[nodiscard]] uint32_t turn_reached() const { return is_cut_short ? frontier_.cost() : kNowhere; }

  Graph graph;
  std::deque<Trail> trails;  // by node
  std::vector<Target> targets;
  std::unordered_map<NodeId, Container>
      containers;  // as the walk passed them, but for the smallest
  std::map<NodeId, Scope> scopes;
  struct Data {
    uint64_t bytes;
    Kind kind;
  };
  std::unordered_map<NodeId, Data> data;  // of the nodes that are not read
  bool is_cut_short = false;
  bool saw_everything = false;

 private:
  struct SampledContainer {
    uint64_t stride = 1;
    uint32_t finds = 0;  // of targets, under its items
    uint32_t finds_acted_on = 0;
  };

  struct Progress {
    double found = 0;
    double whole = 0;
    bool is_estimate = false;
  };

  bool goes_on() override;
  void add_root(const Object& root, unsigned root_cost, Scope scope) override;
  void set_scope(Scope scope) override;
  Stretch choose_items(uint64_t length) override;
  bool wants(Address object) override { return node_of(object) != kNowhere; }
  bool add_object(Address object, Link how) override;
  void add_pointer(Address pointer, Link how) override;
  void add_number(uint64_t number, Link how) override;
  void add_descriptor(uint64_t number, Link how) override;
  void add_storage(Address buffer) override;
  void add_data(Extent extent, Kind kind) override;

  [[nodiscard]] uint8_t native() const { return readers_.size() - 1; }
  NodeId add_node(const Object& object, uint8_t reader);
  // kNowhere for what is no object, or is one that can lead to no target.
  NodeId node_of(Address object) { return node_of(object, reader_); }
  NodeId node_of(Address address, uint8_t reader);
  NodeId node_of(const Object& object, uint8_t reader);
  void link(NodeId to, Link how);
  void link_to_unread(Address address, Data its, Link how);
  Target* target_at(Address address);
  void link_to_target(Target& target, Address pointer, Link how);
  void expand(NodeId id);

  [[nodiscard]] std::vector<NodeId> samples_above(NodeId node) const;
  void hasten_what_has_grown();
  bool widen_samples(bool even_without_finds);
  void scale_targets();
  [[nodiscard]] std::map<size_t, Progress> progress() const;
  [[nodiscard]] bool has_pool() const;
  [[nodiscard]] bool has_found_most() const;
  [[nodiscard]] bool has_found_enough() const;
  [[nodiscard]] bool has_found_enough_in_haste() const;

  Readers readers_;
  WalkOptions options_;
  Frontier frontier_;
  std::map<NodeId, SampledContainer> samples_;
  NodeId current_ = kNowhere;
  uint8_t reader_ = 0;         // that is being asked
  uint64_t items_chosen_ = 1;  // of the current node
  size_t listed_ = 0;          // the targets that were given, which are in order of address
  double started_cpu_;
  uint64_t steps_ = 0;
  uint64_t steps_at_next_haste_ = 200'000;
  uint32_t turn_of_last_find_ = 0;
};

}  // namespace leakline
