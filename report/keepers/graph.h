// What points to what, in the part of a process that a walk has seen. It holds names and no
// contents.
#pragma once

#include <deque>
#include <optional>
#include <set>
#include <unordered_map>

#include "report/keepers/process_memory.h"

namespace leakline {

using NodeId = uint32_t;
using EdgeId = uint32_t;
using NameId = uint32_t;  // 0 is the empty name
inline constexpr uint32_t kNowhere = UINT32_MAX;

enum class NodeKind : uint8_t {
  frame,    // of a running function
  globals,  // of a module
  object,
  container,  // such as a list or a dict
  block,
  data,   // a binary's variables
  stack,  // a thread's stack
  handle  // what is not read: a descriptor, a mapping, or an array's numbers
};

struct Node {
  Address address = 0;
  NameId type = 0;    // for a root, its name
  uint32_t size = 0;  // a container's length, or a block's bytes
  EdgeId first_edge = 0;
  uint32_t edge_count = 0;
  NodeKind kind = NodeKind::block;
  uint8_t reader = 0;
  uint8_t root_cost = UINT8_MAX;
  bool is_leaf = false;
  bool is_expanded = false;

  // Whether a runtime knows its layout.
  [[nodiscard]] bool is_managed() const { return kind <= NodeKind::container; }
  [[nodiscard]] bool is_root() const { return root_cost != UINT8_MAX; }
};

enum class EdgeKind : uint8_t {
  variable,   // with a name
  attribute,  // likewise
  item,
  value,  // of a dict, with its key if that is a name in the program
  key,
  field,       // with an offset
  whole_base,  // from a small view to the array that it is part of
  unnamed,     // a step that the user's code does not show
};

constexpr bool is_to_an_item(EdgeKind kind) {
  return kind == EdgeKind::item || kind == EdgeKind::value || kind == EdgeKind::key;
}

// The surer an edge, the less it costs.
namespace cost {
inline constexpr unsigned kTyped = 1;
inline constexpr unsigned kScanned = 2;
inline constexpr unsigned kInterior = 4;
inline constexpr unsigned kIntoRuntime = 12;
inline constexpr unsigned kInsideObject = 13;
// Edges out of a bounded container cost most, so that any holder without a bound is found first.
inline constexpr unsigned kBounded = 24;
inline constexpr unsigned kUsersRoot = 0;
inline constexpr unsigned kLibrarysRoot = 8;
inline constexpr unsigned kNativeRoot = 16;
}  // namespace cost

struct Link {
  EdgeKind kind;
  uint32_t label = 0;
  unsigned cost = cost::kTyped;
};

struct Edge {
  NodeId from;
  NodeId to;
  uint32_t label;
  EdgeKind kind;
  uint8_t cost;
};

// The cheapest way from any root to each node.
struct Routes {
  std::vector<uint32_t> cost;  // kNowhere if there is none
  std::vector<EdgeId> last_edge;
};

// The names of types, variables and roots, which all the walks of one process share.
class Names {
 public:
  NameId intern(const std::string& name);
  const std::string& operator[](NameId id) const { return names_[id]; }

 private:
  std::deque<std::string> names_ = {""};
  std::unordered_map<std::string_view, NameId> ids_ = {{"", 0}};
};

class Graph {
 public:
  explicit Graph(const Names& names) : names_(names) {}

  std::deque<Node> nodes;
  std::deque<Edge> edges;  // those of one node lie together

  [[nodiscard]] NodeId find(Address address) const;
  NodeId add(const Node& node);

  [[nodiscard]] const std::string& name(NameId id) const { return names_[id]; }
  [[nodiscard]] const std::string& type_of(NodeId node) const { return name(nodes[node].type); }

  // None of them leads to or through a node that is barred.
  [[nodiscard]] Routes routes(const std::set<NodeId>& barred = {}) const;
  // In order of the node that they lead to.
  [[nodiscard]] std::vector<EdgeId> edges_into() const;
  [[nodiscard]] std::span<const EdgeId> sources_of(NodeId node,
                                                   const std::vector<EdgeId>& into) const;

  // The graph's size in memory, with what its later analysis will take.
  [[nodiscard]] size_t bytes() const {
    return nodes.size() * (sizeof(Node) + 32) + edges.size() * (sizeof(Edge) + 4);
  }

 private:
  [[nodiscard]] size_t slot_of(Address address) const;

  std::vector<NodeId> index_ = std::vector<NodeId>(1 << 12, kNowhere);
  const Names& names_;
};

// Nodes in order of cost. A node may be pushed again at a lower one.
class Frontier {
 public:
  void push(NodeId node, uint32_t at_cost);
  // Nothing once it is empty.
  std::optional<NodeId> pop();
  [[nodiscard]] uint32_t cost() const { return cost_; }

 private:
  std::array<std::deque<NodeId>, 64> by_cost_;
  uint32_t cost_ = 0;
  size_t size_ = 0;
};

}  // namespace leakline
