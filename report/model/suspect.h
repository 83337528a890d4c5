// Installed code that the evidence holds at fault for a leak.
#pragma once

#include <array>

#include "report/model/frame.h"

namespace leakline {

// A Python distribution, or "cpython".
struct Package {
  std::string name;     // as package indexes normalise it; empty for none
  std::string version;  // empty if unknown
  bool has_native_code = false;
};

enum class Fault : uint8_t {
  own_state,        // only a variable of its own keeps the objects
  never_releases,   // it acquires something that nothing then points to
  keeps_argument,   // likewise, but the user's code made the object and passed it
  keeps_result,     // likewise, but a function of the user's returned the object to it
  hidden_cycle,     // an object of its type is on a cycle that the collector does not free
  one_of_its_calls  // it is the only package that has had the object, in more than one call
};

inline constexpr std::array<std::string_view, 6> kFaultNames = {
    "own-state",    "never-releases", "keeps-argument",
    "keeps-result", "hidden-cycle",   "one-of-its-calls"};
constexpr std::string_view name_of(Fault fault) { return kFaultNames[static_cast<size_t>(fault)]; }

struct Suspect {
  Package package;
  Fault fault = Fault::never_releases;
  std::string function;  // empty if unknown, as is the next
  std::string type;
  std::vector<Package> environment;  // the interpreter, and the other packages that are involved
};

// A call in the user's code that is given a leaked object.
struct Recipient {
  Frame line;
  std::string callee;  // as the source spells it
  std::string file;    // that defines the callee
  std::string package;
};

}  // namespace leakline
