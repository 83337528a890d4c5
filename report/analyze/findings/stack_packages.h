// The installed packages on one stack. No binary is opened for this.
#pragma once

#include "report/analyze/job/job.h"

namespace leakline {

struct PackageFrame {
  const Package* package;
  const Source* source;
};

struct StackPackages {
  // Both leave out the standard library, and run innermost first.
  std::vector<PackageFrame> beneath;  // called, directly or not, by the user's innermost line
  std::vector<PackageFrame> around;   // between that line and the next of the user's

  std::optional<FrameId> outer_line;    // the next line of the user's, further out
  bool is_called_directly = false;      // the line has called the last of `beneath` itself
  bool line_is_called_by_user = false;  // `around` then starts further out
  bool has_standard_library = false;    // beneath the line, besides the interpreter
  bool user_calls_c = false;            // through ctypes or cffi, or in code of their own
  bool ends_in_interpreter = false;  // CPython's allocator or one of its system calls acquired it

  // The package's function that the user's line called, or else the package's innermost one. Empty
  // for native code.
  [[nodiscard]] std::string function_of(const Package& package) const;
};

// Nothing unless the stack has a line of the user's Python code.
std::optional<StackPackages> packages_on(const Job& job, uint32_t stack);

}  // namespace leakline
