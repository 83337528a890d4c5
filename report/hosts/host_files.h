// Which hosts some trace folders have files of, by the files' names alone.
#pragma once

#include "report/trace/folder.h"

namespace leakline {

// One host, or several that share a job, and whose ledgers so have to be read together.
struct HostFiles {
  std::string name;
  std::vector<fs::path> folders;  // that have its ledgers
  std::set<uint64_t> jobs;        // of those
  std::vector<fs::path> summaries;
};

// The host's name as the library writes it into the names of files.
std::string host_in_file_names(std::string host);

// Nothing if there is a ledger whose name tells no job, as in release 0.1. Throws as files_in().
std::optional<std::vector<HostFiles>> list_hosts(const std::vector<fs::path>& folders);

}  // namespace leakline
