// Writes into the ledger how much room the process has left. Needs with_private_descriptors().
#pragma once

#include "interpose/format/v2.h"

namespace leakline {

void record_limits(const Totals& held);

}  // namespace leakline
