// How much room the process has left. Needs with_private_descriptors().
#pragma once

#include "interpose/format/v2.h"

namespace leakline {

format::Limits measure_limits(const Totals& held);

}  // namespace leakline
