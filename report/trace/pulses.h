// A ledger's record of pulses, which is where the format versions differ.
#pragma once

#include "report/trace/ledger.h"

namespace leakline {

// In order of time. Nothing if the record is damaged.
std::optional<std::vector<Pulse>> parse_pulses(std::string_view record, uint32_t version);

// These two add what a record of that type says to the ledger.
void parse_watch(std::string_view record, Ledger& ledger);
void parse_peaks(std::string_view record, Ledger& ledger);

}  // namespace leakline
