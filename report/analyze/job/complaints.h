// The sentences that tell what is wrong with a job's processes and their ledgers.
#pragma once

#include "report/model/report.h"
#include "report/trace/ledger.h"

namespace leakline {

// Says each thing once, however many processes it is true of.
class Complaints {
 public:
  void add(const std::string& what, const Process& process);
  [[nodiscard]] std::vector<std::string> sentences() const;

 private:
  struct Entry {
    int count = 0;
    std::string first;
  };
  std::map<std::string, Entry> entries_;
};

// A problem makes the trace incomplete, and a warning does not.
void complain_of_ledger(const Ledger& ledger, const Process& process, Complaints& problems,
                        Complaints& warnings);

}  // namespace leakline
