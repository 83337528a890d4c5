// The sites as folded stacks, the input of flamegraph.pl and speedscope.
#pragma once

#include <optional>
#include <ostream>

#include "report/model/report.h"

namespace leakline {

// Weights of different kinds cannot be added, so the output has one kind: by default the worst
// finding's, or else heap. Memory is weighed in bytes and the other kinds by count.
void render_folded(const Report& report, std::ostream& out, std::optional<Kind> kind = {});

}  // namespace leakline
