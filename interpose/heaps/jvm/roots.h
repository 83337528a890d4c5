// Where a walk of the JVM's heap starts.
#pragma once

#include "interpose/heaps/jvm/walk.h"

namespace leakline::jvm {

class Roots {
 public:
  Roots(Interface<Invocation> vm, Interface<Tool> tool, Interface<Native> env, Walk& walk)
      : vm_(vm), tool_(tool), env_(env), walk_(walk) {}

  // Lets a ThreadLocal lead to its value in each thread, so that the path has its name.
  void add_thread_locals() const;
  void add_static_fields() const;
  void add_threads() const;
  // Stops the job while the JVM lists the references on its stacks, as a collection does at its
  // start. The heap itself is not walked meanwhile. False if the JVM refuses, or if it might take
  // too long.
  [[nodiscard]] bool add_locals_and_global_references() const;

 private:
  [[nodiscard]] bool is_pause_short() const;
  // Null if the object is null or has no such field.
  [[nodiscard]] Handle read_field(Handle object, std::string_view name) const;

  Interface<Invocation> vm_;
  Interface<Tool> tool_;
  Interface<Native> env_;
  Walk& walk_;
};

}  // namespace leakline::jvm
