// Reads CPython's frames and their code.
#pragma once

#include "report/keepers/python/objects.h"

namespace leakline {

class PythonFrames {
 public:
  PythonFrames(ProcessMemory& memory, PythonObjects& python)
      : memory_(memory), python_(python), layout_(python.layout) {}

  // Outermost first, and as they are now.
  std::vector<Address> of_thread(Address thread_state);
  // 0 if it has none. Before 3.11 a generator has a frame object instead.
  Address of_generator(Address generator, const PythonType& type);
  // The frame that a frame object shows, and the object of its caller.
  std::pair<Address, Address> of_frame_object(Address object);

  // 0 unless it runs Python code.
  Address code_of(Address frame);
  Address globals_of(Address frame);
  Address variable_of(Address frame, size_t index);
  std::string file_of(Address code);
  // Without `is_users`.
  Scope scope_of(Address frame, Address code);
  // The names of a frame's slots, or of only the last ones, which are a function's closure.
  std::vector<Address> variables_of(Address code, bool only_free);

 private:
  std::vector<Address> read_chain(Address thread_state);
  int line_of(Address frame, Address code);

  ProcessMemory& memory_;
  PythonObjects& python_;
  const python::Layout& layout_;
};

}  // namespace leakline
