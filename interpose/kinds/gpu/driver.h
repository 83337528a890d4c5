// Questions to the driver that has just answered the program. None of them starts CUDA or makes a
// context. They may block, so no lock of ours may be held.
#pragma once

#include <optional>

#include "interpose/kinds/gpu/driver_api.h"
#include "interpose/loader/elf.h"

namespace leakline::gpu {

class Driver {
 public:
  explicit Driver(uintptr_t function);

  struct Memory {
    size_t free;
    size_t total;
  };

  // These three are of this thread's context.
  [[nodiscard]] Handle context() const;
  [[nodiscard]] Device device() const;
  [[nodiscard]] std::optional<Memory> memory() const;

  [[nodiscard]] std::optional<bool> has_primary_context(Device device) const;
  // The pool that serves an async allocation which names none.
  [[nodiscard]] Handle pool_of(Device device) const;
  [[nodiscard]] size_t unused_in(Handle pool) const;
  [[nodiscard]] bool is_capturing(Handle stream) const;
  [[nodiscard]] size_t size_of(Pointer allocation) const;
  [[nodiscard]] uintptr_t exported(std::string_view symbol) const;

 private:
  std::optional<loader::ElfObject> object_;
};

}  // namespace leakline::gpu
