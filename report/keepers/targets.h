// The resources whose keepers a walk is to find.
#pragma once

#include "interpose/format/runtime_heaps.h"
#include "report/keepers/graph.h"

namespace leakline {

using format::address_of_descriptor;

struct Target {
  enum class Form : uint8_t {
    block,
    object,  // in the JVM's or Julia's own heap, where no native pointer keeps it
    handle,  // a mapping, a descriptor or a thread
    pool,    // a library's mapping. Each pointer from Python into it becomes a target.
  };
  Address begin = 0;
  Address end = 0;
  Form form = Form::block;
  size_t line = 0;  // targets that grow together, as the caller numbers them
  format::Ref cell = 0;
  double weight = 1;
  NodeId node = kNowhere;
  double stands_for = 1;  // more if it was found in a sample of a container

  [[nodiscard]] bool is_memory() const { return form == Form::block || form == Form::object; }
};

}  // namespace leakline
