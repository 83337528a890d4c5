// The few lines for a job in which nothing needs the reader's attention.
#pragma once

#include "report/render/text.h"

namespace leakline {

// It takes at most six lines, or five where there is a gate, whose result is then the sixth.
void render_pass(const Report& report, const GateResult* gate, const TextStyle& style,
                 std::ostream& out);

std::string explanation_in_one_line(const Report& report, const Explanation& sum);

}  // namespace leakline
