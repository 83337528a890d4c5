// Tells the user's own code from runtimes, standard libraries and installed packages, by path.
#pragma once

#include "report/model/report.h"
#include "report/trace/ledger.h"

namespace leakline {

// What a binary is to a managed runtime.
enum class Part : uint8_t {
  none,
  libc,
  loader,
  cpp_library,
  python,
  jvm,
  jdk,
  julia_compiler,
  cuda_driver
};
Part part_of(const Source& source);

// The patterns of --own and --not-own, as format/ownership.h reads them. Throws UsageError.
std::string rules_for(const std::vector<std::string>& own, const std::vector<std::string>& not_own);

class Ownership {
 public:
  // Runtimes are installed anywhere, so their folders are learnt from the binaries that ran.
  Ownership(const std::vector<Source>& sources, std::string rules);

  // If not, none of its frames is the user's, and blame needs no names from it.
  [[nodiscard]] bool may_be_own(const Source& binary) const;
  [[nodiscard]] bool is_own(const Frame& frame) const;

 private:
  [[nodiscard]] bool is_installed(std::string_view path) const;

  std::string rules_;
};

}  // namespace leakline
