// Reads a ledger of any released format.
#pragma once

#include "report/trace/ledger.h"

namespace leakline {

// These throw Unreadable if not even the process can be made out.
Ledger parse_ledger(std::string_view bytes);
// The file may be that of a running process.
Ledger read_ledger_file(const fs::path& path);
// Reads only the start, which holds the identity, the flags and the paths.
Ledger read_ledger_header(const fs::path& path);

}  // namespace leakline
