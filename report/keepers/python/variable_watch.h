// Watches the user's variables for a moment, to learn whose former values stay alive. That ties an
// object which nothing points to any more to the code that had it.
#pragma once

#include <set>

#include "report/keepers/python/definitions.h"

namespace leakline {

struct WatchedVariable {
  std::string file;
  std::string function;  // empty for a global
  std::string name;

  auto operator<=>(const WatchedVariable&) const = default;
};

class VariableWatch {
 public:
  // What a variable has held, and the objects one or two steps inside that.
  struct Part {
    Address address;
    std::array<uint64_t, 3> fingerprint;  // tells it from a later object at that address
    bool has_died = false;
  };
  struct History {
    int line = 0;  // one that its function was at
    Address value = 0;
    Address type = 0;
    std::vector<std::vector<Part>> values;
  };

  VariableWatch(ProcessMemory& memory, PythonObjects& python, PythonDefinitions& definitions)
      : memory_(memory), python_(python), definitions_(definitions), frames_(memory, python) {}

  void run(double seconds);

  // Whether most of its former values, or parts of them, are still alive and pass the test.
  bool has_left(const History& history, const std::function<bool(Address object)>& test);

  std::map<WatchedVariable, History> variables;

 private:
  struct Function {
    std::string file;
    std::string name;
    bool is_users = false;
    std::vector<std::string> variables;
  };

  const Function& function_of(Address frame, Address code);
  void sample();
  void note(History& history, Address value);
  void add_parts(Address object, int depth, std::vector<Part>& parts);
  std::array<uint64_t, 3> fingerprint_of(Address object);

  ProcessMemory& memory_;
  PythonObjects& python_;
  PythonDefinitions& definitions_;
  PythonFrames frames_;
  std::vector<Address> threads_;
  std::unordered_map<Address, Function> functions_;          // by code
  std::map<std::pair<Address, Address>, History*> globals_;  // by dict and key
};

}  // namespace leakline
