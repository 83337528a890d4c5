// A tool is a native program that the job runs and that is not the user's, such as a compiler. The
// report does not judge one that ends by itself, so its stacks are not worth their disk space.
// Needs a side stack.
#pragma once

#include <string_view>

namespace leakline::tools {

// For a new program, whose forked children inherit the answer. `command` has a NUL after each word.
void prepare(std::string_view command, bool is_first_process);
// Whether the process may be a tool, as far as its command and the rules tell at the start.
bool may_be_one();
// These two block on the file system.
bool is_own_binary(std::string_view path);
// Whether the process is a tool, judged by the binaries that its stacks have gone through so far.
bool is_one();

// Replaces a large ledger of a tool with one that has its totals and no stacks. False if the
// ledger stays as it is. Needs with_private_descriptors().
bool summarize_at_exit();

}  // namespace leakline::tools
