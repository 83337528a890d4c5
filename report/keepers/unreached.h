// What a whole walk shows of the targets that no root leads to: a cycle, or a missing release.
#pragma once

#include "report/keepers/heap_walk.h"
#include "report/keepers/python/definitions.h"
#include "report/keepers/python/reader.h"
#include "report/trace/looks.h"

namespace leakline {

class UnreachedTargets {
 public:
  UnreachedTargets(const HeapWalk& walk, const Routes& routes, const std::vector<EdgeId>& into,
                   ProcessMemory& memory, PythonReader& reader, PythonDefinitions& definitions)
      : walk_(walk),
        routes_(routes),
        into_(into),
        memory_(memory),
        reader_(reader),
        definitions_(definitions) {}

  // `lasts` tells whether a target still exists, since one that was released during the walk had no
  // need to be in reach. Returns the types of the objects that lead to the targets.
  std::set<Address> explain(std::span<const Target> targets,
                            const std::function<bool(const Target&)>& lasts, Sighting& sighting);

 private:
  // The garbage that leads to one target.
  struct Structure {
    Address top = 0;  // the object that nothing points to, or the library's that is on the cycle
    bool is_cycle = false;
    bool is_hidden_cycle = false;
  };

  Structure climb(NodeId node, std::set<Address>& types);
  std::optional<Address> type_of_native_owners(std::vector<Address> tops);
  [[nodiscard]] bool is_reached(NodeId node) const;

  const HeapWalk& walk_;
  const Routes& routes_;
  const std::vector<EdgeId>& into_;
  ProcessMemory& memory_;
  PythonReader& reader_;
  PythonDefinitions& definitions_;
};

}  // namespace leakline
