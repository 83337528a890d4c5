// Shows the search the paths that the library has found in the JVM's heap. Its objects are the
// steps of those paths, under made-up addresses.
#pragma once

#include "report/keepers/heap_reader.h"
#include "report/keepers/java/request.h"

namespace leakline {

class JavaReader final : public HeapReader {
 public:
  JavaReader(const JavaWalk& walk, Names& names);

  void add_roots(Edges& out) override;
  void add_frames(Edges& /*out*/) override {}
  std::optional<Object> object_at(Address pointer) override;
  void add_edges(const Node& from, Edges& out) override;
  uint64_t bytes_of(const Node& /*node*/) override { return 0; }
  std::optional<Container> container(const Node& node) override;
  double stands_for(Address target) override;

 private:
  struct Parts {
    std::vector<uint32_t> children;
    std::vector<const JavaWalk::Find*> finds;
  };

  [[nodiscard]] Link link_to(const JavaWalk::Step& step) const;

  const JavaWalk& walk_;
  Names& names_;
  std::unordered_map<uint32_t, Parts> parts_;  // of each step on a path. Step 0 has the roots.
  std::unordered_map<Address, double> scales_;
};

}  // namespace leakline
