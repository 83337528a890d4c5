// The seam between the search and the runtimes. A reader knows how one runtime lays out its
// objects. The search knows only what the readers tell it.
#pragma once

#include "interpose/format/kinds.h"
#include "report/keepers/graph.h"

namespace leakline {

struct Object {
  Address address = 0;
  NameId type = 0;    // for a root, its name
  uint32_t size = 0;  // a container's length, or a block's bytes
  NodeKind kind = NodeKind::block;
  bool is_leaf = false;  // it refers to nothing, as a string or a number does
};

struct Extent {
  Address begin = 0;
  uint64_t bytes = 0;
};

// An array or a tensor that claims more bytes than this was read while it changed.
inline constexpr uint64_t kLargestData = uint64_t{1} << 40;

// The code whose variables a root, or a suspended function, holds.
struct Scope {
  std::string name;      // as it starts a keeper's path
  std::string file;      // a source file or a binary
  std::string function;  // empty for globals
  int line = 0;
  uint64_t offset = 0;  // of a binary's variables, from where it is loaded
  bool is_users = false;
  // It leads to few objects, so a search for targets visits it as early as the frames.
  bool leads_to_few = false;
  bool is_import = false;     // it is loading a module
  bool is_innermost = false;  // of the user's functions that its thread runs
};

struct Container {
  uint64_t length = 0;
  uint64_t slots = 0;  // the range of its items' indexes, of which some may be unused
  uint64_t bound = 0;  // its maximum length; 0 for none
  // Its references are weak, so it may grow with a leak but keeps nothing alive.
  bool is_weak = false;
  Address buffer = 0;  // which it replaces as it grows
  // For a GrowthWatch.
  Address buffer_slot = 0;
  Address type_slot = 0;
};

// Every `stride`th index from `begin` to before `end`.
struct Stretch {
  uint64_t begin = 0;
  uint64_t end = UINT64_MAX;
  uint64_t stride = 1;
};

// What a reader tells the search. An edge starts at the object that the reader was asked about.
class Edges {
 public:
  // False once the walk has to stop. A reader asks this in each loop whose length it has read from
  // the process, since that length may be garbage.
  virtual bool goes_on() = 0;

  virtual void add_root(const Object& root, unsigned cost, Scope scope) = 0;
  // The object is a function of the user's that is suspended.
  virtual void set_scope(Scope scope) = 0;

  // Which of a container's items to add. The reader then adds them by item, value or key.
  virtual Stretch choose_items(uint64_t slots) = 0;
  // Whether add_object() would make an edge. A reader asks first if the edge's label is costly.
  virtual bool wants(Address object) = 0;
  // To one of the reader's own objects. False if that makes no edge.
  virtual bool add_object(Address object, Link how) = 0;
  // For a word that may point to anything.
  virtual void add_pointer(Address pointer, Link how) = 0;
  // For a number that may be the address of a block or a mapping, or the id of a thread.
  virtual void add_number(uint64_t number, Link how) = 0;
  virtual void add_descriptor(uint64_t number, Link how) = 0;
  // To a block that the reader goes through itself, such as a list's array of pointers.
  virtual void add_storage(Address buffer) = 0;
  // To the numbers of an array or a tensor, which are never read.
  virtual void add_data(Extent data, Kind kind) = 0;

 protected:
  ~Edges() = default;
};

class HeapReader {
 public:
  virtual ~HeapReader() = default;

  // The roots that last, such as modules.
  virtual void add_roots(Edges& out) = 0;
  // The roots that come and go, which are the running functions.
  virtual void add_frames(Edges& out) = 0;
  // Nothing unless a live object of this reader's is there.
  virtual std::optional<Object> object_at(Address pointer) = 0;
  virtual void add_edges(const Node& from, Edges& out) = 0;
  // How many references the runtime has counted to it; 0 if it counts none.
  virtual uint64_t references_to(const Node& /*node*/) { return 0; }
  // What the object itself takes, without its storage.
  virtual uint64_t bytes_of(const Node& node) = 0;
  // As it is now. Nothing if it has gone, or something of another type has taken its place.
  virtual std::optional<Container> container(const Node& /*node*/) { return std::nullopt; }
  // Whether a container is longer at this moment than its node says.
  virtual bool has_grown(const Node& /*node*/) { return false; }
  // The object for which the runtime has taken that block from malloc.
  virtual std::optional<Address> object_in(Extent /*block*/) { return std::nullopt; }
  // Whether native code can keep its objects alive by pointing to them.
  [[nodiscard]] virtual bool is_kept_by_pointers() const { return true; }
  // How many targets this one stands for, if the reader has itself read only a sample.
  virtual double stands_for(Address /*target*/) { return 1; }
  // Asks for every object that the runtime's collector knows of, by wants().
  virtual void add_garbage(Edges& /*out*/) {}
};

// One reader for each runtime in the process. The last is that of native code, whose objects are
// blocks and may be found by a pointer into them.
using Readers = std::vector<HeapReader*>;

}  // namespace leakline
