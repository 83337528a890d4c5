// Sites as their user sees them: one path through the user's own code, whatever libraries did next.
#pragma once

#include <string>
#include <vector>

#include "report/model/report.h"

namespace leakline {

struct Origin {
  // The blamed frame and its callers in the user's code, innermost first. With no such frame it is
  // the stack's most telling one, and with no stack it is empty.
  std::vector<FrameId> path;
  std::vector<const Site*> sites;  // never empty
};

// Groups sites by path, in the order given.
std::vector<Origin> origins_of(const Report& report, const std::vector<int>& sites);

// "called from train.py:42 ← train.py:68", or nothing.
std::string describe_callers(const Report& report, const Origin& origin);

// What an origin holds, a line for each kind: "504 objects, 126 MiB, named /job_*, mapped by ...".
std::vector<std::string> describe_holdings(const Report& report, const Origin& origin,
                                           bool only_named = false);

// Whether it is worth its lines in a short report, beside the first of the finding's origins.
bool is_notable(const Finding& finding, const Origin& origin, const std::vector<Origin>& all);

// False for the user's own frames, and for allocators, dispatchers and the interpreter's insides.
bool is_telling_library_frame(const Frame& frame);

// The one of those that says most of what was done for the user's `line`.
std::optional<FrameId> library_frame_in(const Report& report, const Site& site, FrameId line);

// The library's frame that has called the function of the user's `line`, if a library did.
std::optional<FrameId> library_caller_of(const Report& report, const Site& site, FrameId line);

}  // namespace leakline
