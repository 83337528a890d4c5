// What start-up found out, for the rest of the lifecycle.
#pragma once

namespace leakline {

// False in a child of _Fork or clone, where another thread may have taken them to its grave.
bool allocator_locks_are_sound();

// A parent's later children leave no ledger if they have nothing to say, so that a job that forks
// for ever does not fill the disk.
bool is_late_child();

}  // namespace leakline
