// Lets a process that leaves nothing of note be counted rather than listed, so that a job which
// runs helpers for a month does not fill the disk. Needs a side stack.
#pragma once

namespace leakline {

// True if the process has been counted and its ledger is gone. Needs with_private_descriptors().
bool fold_at_exit(int exit_status);

// Whether the program that exec starts may remove this one's ledger.
bool may_fold_at_exec();

}  // namespace leakline
