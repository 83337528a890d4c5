// What each look into a running process has found. A look is a file of JSON in the trace folder.
#pragma once

#include <map>

#include "report/model/keeper.h"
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
};

// Throws std::system_error.
void save_look(const fs::path& folder, uint64_t job, const Look& look);
// Throws std::exception.
Look parse_look(std::string_view text);
// Adds the folder's looks. `looks` stays in order of time.
void read_looks(const fs::path& folder, std::optional<uint64_t> job, std::vector<Look>& looks,
                std::vector<std::string>& problems);

}  // namespace leakline
