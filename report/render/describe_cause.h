// The wording for whose fault a finding is, and how to fix it. Every string returned is printable.
#pragma once

#include "report/model/report.h"

namespace leakline {

// "scipy 1.7.0".
std::string describe_package(const Package& package);

// "scipy 1.7.0 keeps a reference to what you pass to cdist, and so leaks numpy.ndarray objects".
std::string describe_fault(const Finding& finding, const Suspect& suspect);

// A sentence on the suspect, or on what else explains a finding that has no keeper. It may be
// empty.
std::string describe_cause(const Finding& finding);

// "acquired at ", or what else goes before the finding's blamed line.
std::string_view role_of_blamed_line(const Finding& finding);

// "cdist (scipy)".
std::string describe_recipient(const Recipient& recipient);

// Empty unless the evidence supports some advice.
std::string describe_fix(const Report& report, const Finding& finding);

}  // namespace leakline
