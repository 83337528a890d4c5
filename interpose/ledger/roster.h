// The file that a job's processes on one host share so that ended ones can leave the trace.
//
// A launch stays on record until it is known to be traced, since the report takes a launch without
// a ledger for an untraced program. So the launcher offers a token, the new program answers it, and
// the launcher then retires the launch. Every failure here only leaves more in the trace.
// Lock-free; may run in a signal handler or a vfork child, but for the calls that touch the file.
#pragma once

#include "interpose/format/v2.h"

namespace leakline::roster {

// These two need with_private_descriptors(). A new program opens the file if it is there.
void open();
// Brings the copy in the trace folder up to date, if the live folder is another.
void copy_out();
// For a process that is about to make a child. Blocks on the file system the first time.
void create();

// A shell's command may hold a password, which a plain hash would let a reader of the trace guess.
// So the hash has a key, made from the kernel's boot id, which is in no file of the trace.
void make_key(std::string_view boot_id);
uint64_t hash_of_command(std::string_view command);

// Counts a program or a forked child as it starts, and answers its launcher. Removes the ledger of
// the program that it replaces, if that is to be folded. Needs a side stack.
void check_in(uint64_t command_hash);
// Whether this image is past the job's first few hundred, and nothing depends on its ledger.
bool may_be_folded();

// Call before a child starts to run another program.
void offer();
// Call once for each offer, when that child has ended or could not start. True if it was traced.
// system and popen do not tell the pid, so their shells are known by a hash of the command.
bool settle(int pid);
bool settle_shell(uint64_t command_hash);

// Bracket a call of exec.
void announce_exec(bool is_folded);
void cancel_exec(int pid);

// Null if there is no room for another. `command` has a NUL after each argument.
format::Tally* tally_for(std::string_view command, int exit_status);

}  // namespace leakline::roster
