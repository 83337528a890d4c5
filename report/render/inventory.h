// The part of the text report that lists what is outstanding, and the processes.
#pragma once

#include "report/render/text.h"

namespace leakline {

void render_inventory(const Report& report, const TextStyle& style, std::ostream& out);

// The totals and the user's top site, or nothing.
std::string inventory_in_one_line(const Report& report);

// The user's rules that hid something, or nothing.
std::string describe_users_suppressions(const Report& report);

}  // namespace leakline
