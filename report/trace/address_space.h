// A running process's mappings, and which of their pages are resident. Asking changes nothing in
// the process, and holds up none of its calls.
#pragma once

#include <span>
#include <vector>

#include "interpose/format/page_map.h"
#include "report/base/files.h"

namespace leakline {

inline constexpr size_t kPageBytes = 4096;

struct Mapping {
  uint64_t begin = 0;
  uint64_t end = 0;
  bool is_readable = false;
  bool is_writable = false;
  bool is_shared = false;
  uint64_t offset = 0;  // into its file
  uint64_t device = 0;
  uint64_t inode = 0;  // 0 for private anonymous memory
  std::string name;
};

// Empty if the process has ended.
std::vector<Mapping> read_mappings(int pid);

class PageMap {
 public:
  explicit PageMap(int pid);

  // Fills `states` from that page on. False if the kernel does not tell, as gVisor does not.
  [[nodiscard]] bool read(uint64_t page, std::span<format::PageState> states) const;

 private:
  Descriptor file_;
};

}  // namespace leakline
