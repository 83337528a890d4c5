// Finds the calls in the user's code that leaked objects were given to.
#pragma once

#include "report/keepers/python/source.h"
#include "report/keepers/python/variable_watch.h"
#include "report/trace/looks.h"

namespace leakline {

class RecipientFinder {
 public:
  // It watches the process for a moment.
  RecipientFinder(ProcessMemory& memory, PythonObjects& python, PythonDefinitions& definitions);

  // `makers` has the user's frames on the stack that acquired the objects, innermost first.
  // `may_be_leaked` tells whether an object is like them, and out of the program's reach.
  void find(const std::vector<Frame>& makers, const std::function<bool(Address)>& may_be_leaked,
            Sighting& sighting);

 private:
  const std::vector<Statement>& statements_of(const std::string& file);
  void add(const Frame& place, const SourceCall& call, Sighting& sighting);
  void add_calls_given(const WatchedVariable& variable, int function, Sighting& sighting);
  void follow_into(const std::string& file, const std::string& function, Sighting& sighting);

  ProcessMemory& memory_;
  PythonDefinitions& definitions_;
  VariableWatch watch_;
  std::map<std::string, std::vector<Statement>> sources_;
  std::set<WatchedVariable> followed_;
};

}  // namespace leakline
