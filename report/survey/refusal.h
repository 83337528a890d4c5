// Why the kernel will not let us read a process, and what would change that. We change nothing.
#pragma once

#include <string>

namespace leakline {

// The facts by which the kernel decides whether we may read a process.
struct Access {
  int pid = 0;
  int64_t our_user = 0;
  int64_t its_user = 0;
  bool is_dumpable = true;
  int64_t ptrace_scope = 0;  // Yama's
};

Access read_access(int pid);
std::string explain_refusal(const Access& access);

}  // namespace leakline
