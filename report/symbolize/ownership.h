// Tells the user's own code from runtimes, standard libraries and installed packages, by path.
#pragma once

#include "report/model/report.h"
#include "report/trace/ledger.h"

namespace leakline {

// What a binary is to a managed runtime.
enum class Part : uint8_t { none, libc, loader, cpp_library, python, jvm, jdk, julia_compiler };
Part part_of(const Source& source);

class Ownership {
 public:
  // Runtimes are installed anywhere, so their folders are learnt from the binaries that ran.
  explicit Ownership(const std::vector<Source>& sources);

  // If not, none of its frames is the user's, and blame needs no names from it.
  [[nodiscard]] bool may_be_own(const Source& binary) const;
  [[nodiscard]] bool is_own(const Frame& frame) const;

 private:
  [[nodiscard]] bool is_installed(std::string_view path) const;

  std::vector<std::string> runtime_folders_;
};

}  // namespace leakline
