// One walk with no targets: which containers, buffers and chains there are, and how large.
#pragma once

#include "report/keepers/holder.h"
#include "report/model/keeper.h"

namespace leakline {

// Equal for the holders to which the same steps lead, in one census or in several.
using PathKey = uint64_t;

struct Counted {
  NodeId node = kNowhere;
  PathKey path = 0;
  double amount = 0;      // a container's length, or a buffer's bytes
  double stands_for = 1;  // more if it is in a sample
  Kind kind = Kind::heap;
  bool is_buffer = false;  // an array or a tensor, which a job makes longer by replacing it
};

// A holder's name, and the advice that its path allows.
struct Naming {
  Keeper keeper;
  std::optional<Hint> hint;
};

class Census {
 public:
  // The caller gives `walk` its roots, and then calls take().
  // Unless `is_whole`, it is short, and leaves out what only the libraries' globals lead to.
  Census(const Readers& readers, Names& names, bool is_whole, double cpu_seconds,
         size_t most_bytes);
  void take();

  // What the walk passed on its way there.
  [[nodiscard]] std::vector<NodeId> ancestors_of(NodeId node) const;
  PathKey path_of(NodeId node);
  std::optional<Naming> name(NodeId node);

  HeapWalk walk;
  std::vector<Counted> holders;
  // The objects behind which the walk reached its limit of depth, nearest first. Each may be the
  // head of a chain.
  std::vector<NodeId> heads_of_chains;

 private:
  [[nodiscard]] NodeId above(NodeId node) const;
  [[nodiscard]] NodeId owner_of(NodeId block) const;
  [[nodiscard]] NodeId head_of_chain(NodeId end) const;

  std::vector<PathKey> paths_;  // 0 until it is known
  std::vector<EdgeId> into_;
};

}  // namespace leakline
