#pragma once

#include <ostream>

#include "report/model/difference.h"

namespace leakline {

void render_diff_text(const Difference& difference, std::ostream& out);
void render_diff_markdown(const Difference& difference, std::ostream& out);
void render_diff_json(const Difference& difference, std::ostream& out);

}  // namespace leakline
