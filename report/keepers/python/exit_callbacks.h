// The functions that atexit is to call. Only C code holds them, at a place that moves from one
// patch release to the next, so they are found by their shape.
#pragma once

#include "report/keepers/python/objects.h"

namespace leakline {

class ExitCallbacks {
 public:
  ExitCallbacks(ProcessMemory& memory, PythonObjects& python) : memory_(memory), python_(python) {}

  // Looks among those words of the interpreter's or the module's state. False if none is
  // registered.
  bool find_in(Extent state);

  // A list of tuples; or before 3.14 the address of a table, which is no object. 0 until it is
  // found.
  [[nodiscard]] Address holder() const { return is_table_ ? place_ : memory_.read(place_); }
  [[nodiscard]] bool is_table(Address address) const { return is_table_ && address == place_; }

  // These are for a table.
  [[nodiscard]] Container table() const;
  // Visits the function, the arguments and the keyword arguments of each.
  void for_each_part(Stretch which, const PythonObjects::VisitItem& visit) const;

 private:
  bool is_callback(Address first_field);

  ProcessMemory& memory_;
  PythonObjects& python_;
  Address place_ = 0;
  bool is_table_ = false;
};

}  // namespace leakline
