// What each look into a running process has found. A look is a file of JSON in the trace folder.
#pragma once

#include <map>
#include <set>

#include "report/model/keeper.h"
#include "report/model/suspect.h"
#include "report/trace/folder.h"
#include "report/trace/ledger.h"

namespace leakline {

// What was learnt of one growing line.
struct Sighting {
  std::vector<Ref> cells;
  Amount held;  // by those cells just then
  std::optional<Keeper> keeper;
  std::optional<size_t> watch;  // which of Ledger::fillers will tell Keeper::grown_at
  std::optional<Hint> hint;
  std::vector<std::string> cycle;  // a type, and the steps that lead back to it
  bool is_unreferenced = false;
  // In the JVM or Julia: the share of the line that a root leads to, and the share that only waits
  // for a finalizer. Each is a lower bound, unless the walk was thorough enough to settle it.
  std::optional<double> reachable;
  double awaits_finalizer = 0;
  bool is_settled = false;
  bool is_keeper_level = false;  // it was seen not to grow during the look

  Ref filler = 0;             // the cell that last made the keeper's container grow
  std::string library_state;  // the library's file, if only a variable of that keeps them
  std::string type;           // of the leaked objects
  std::string type_file;
  bool is_in_hidden_cycle = false;  // that leads through an object of that type, which is native
  bool was_in_variable = false;     // of the user's
  bool is_returned = false;         // by a function of the user's
  std::vector<Recipient> recipients;
};

struct NotebookCell {
  int number = 0;
  std::map<int, std::string> lines;  // only those that are on a stack
};

struct Look {
  uint64_t process = 0;
  int64_t unix_ns = 0;
  std::string obstacle;  // why it saw nothing, or not everything
  std::vector<Sighting> sightings;
  std::map<std::string, NotebookCell> notebook;  // by the name of the cell's file
  std::string python;                            // its version
  std::set<std::string> collected_types;         // see files_of_collected_types()
};

// Throws std::system_error.
void save_look(const fs::path& folder, uint64_t job, const Look& look);
// Throws std::exception.
Look parse_look(std::string_view text);
// Adds the folder's looks. `looks` stays in order of time.
void read_looks(const fs::path& folder, const JobFilter& jobs, std::vector<Look>& looks,
                std::vector<std::string>& problems);

}  // namespace leakline
