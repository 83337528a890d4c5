// What start-up found out, for the rest of the lifecycle.
#pragma once

namespace leakline {

// A parent's later children leave no ledger if they have nothing to say, so that a job that forks
// for ever does not fill the disk.
bool is_late_child();

}  // namespace leakline
