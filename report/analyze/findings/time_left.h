// How fast a finding grows in all its processes together, and when that reaches a limit.
#pragma once

#include "report/analyze/findings/evidence.h"

namespace leakline {

// The evidence of one finding.
using Group = std::vector<const Evidence*>;

bool ran_side_by_side(const Job& job, const Evidence& one, const Evidence& other, bool on_one_host);

struct Rate {
  double count = 0;
  double bytes = 0;
  double resident = 0;
};

// Of the kind of `lead`, in the processes that ran beside its own.
Rate rate_of(const Job& job, const Group& group, const Evidence& lead, bool on_its_host);

// Returns the time until this process reaches its first limit, which becomes the finding's if it is
// the soonest so far.
std::optional<double> find_limit(const Job& job, const Group& group, const Evidence& evidence,
                                 Finding& finding);

}  // namespace leakline
