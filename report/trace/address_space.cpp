#include "report/trace/address_space.h"

#include <fcntl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

namespace leakline {

std::vector<Mapping> read_mappings(int pid) {
  std::vector<Mapping> mappings;
  std::ifstream maps("/proc/" + std::to_string(pid) + "/maps");
  std::istringstream fields;
  for (std::string line; std::getline(maps, line);) {
    Mapping& mapping = mappings.emplace_back();
    std::string access;
    unsigned major = 0;
    unsigned minor = 0;
    fields.clear();
    fields.str(line);
    (fields >> std::hex >> mapping.begin).ignore() >> mapping.end >> access >> mapping.offset;
    (fields >> major).ignore() >> minor >> std::dec >> mapping.inode;
    std::getline(fields >> std::ws, mapping.name);
    mapping.is_readable = access.starts_with('r');
    mapping.is_writable = access.find('w') != std::string::npos;
    mapping.is_shared = access.ends_with('s');
    mapping.device = makedev(major, minor);
  }
  return mappings;
}

PageMap::PageMap(int pid)
    : file_(open(("/proc/" + std::to_string(pid) + "/pagemap").c_str(), O_RDONLY | O_CLOEXEC)) {}

bool PageMap::read(uint64_t page, std::span<format::PageState> states) const {
  return pread(file_.get(), states.data(), states.size_bytes(),
               static_cast<off_t>(page * sizeof states[0])) ==
         static_cast<ssize_t>(states.size_bytes());
}

}  // namespace leakline
