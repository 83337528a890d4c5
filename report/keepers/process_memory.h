// The memory of another process, which goes on running. Whatever is read from it may be torn or
// made up, and a read that fails gives zeros.
#pragma once

#include <bitset>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "report/trace/address_space.h"

namespace leakline {

using Address = uint64_t;
inline constexpr size_t kWord = sizeof(Address);

using Region = Mapping;

// Gives a descriptor of /proc/PID/mem, or -1 with errno set.
int open_memory_of(int pid);

// It reads only the pages that are resident, since the kernel would bring any other into the job.
class ProcessMemory {
 public:
  // Throws Unreadable, with the reason that access was refused.
  ProcessMemory(int pid, const std::function<int(int pid)>& open_memory);

  // Only the private mappings of memory and of ordinary files. To read a shared one would allocate
  // its pages in the process, and a device may do anything.
  [[nodiscard]] const std::vector<Region>& regions() const { return regions_; }
  [[nodiscard]] const Region* region_of(Address address) const;
  [[nodiscard]] bool is_writable(Address address) const {
    const Region* region = region_of(address);
    return region != nullptr && region->is_writable;
  }
  [[nodiscard]] bool is_shared(Address address) const;
  [[nodiscard]] int pid() const { return pid_; }
  // Whether the program is still there. It is not after exec.
  [[nodiscard]] bool is_alive() const;
  // False for a page that is untouched or still as in its file, and so points to no block.
  [[nodiscard]] bool may_be_written(Address address) const;

  template <class Value = Address>
  Value read(Address address) {
    Value value{};
    read_into(address, {reinterpret_cast<char*>(&value), sizeof value});
    return value;
  }
  void read_into(Address address, std::span<char> into);
  // Bypasses the cache, for data that is read only once.
  template <class Item>
  std::vector<Item> read_array(Address address, size_t count) {
    std::vector<Item> items(count);
    fetch(address, {reinterpret_cast<char*>(items.data()), count * sizeof(Item)});
    return items;
  }
  // A word that is as in its binary's file.
  Address read_constant(Address address);
  // Up to its NUL. Empty if it is longer than `most`.
  std::string read_text(Address address, size_t most);

  // Whether that word in the process now differs from its cached copy.
  bool has_changed(Address address);
  // Drops the cached pages and reads the mappings again, so that later reads show the present.
  void refresh();
  // As refresh(), and also frees the cache's memory.
  void release();
  // As refresh(), but keeps the old list of mappings, which is far quicker.
  void forget_all() { cached_.assign(kCachedPages, UINT64_MAX); }
  // Drops only the cached pages that have these bytes.
  void forget(Address address, size_t bytes);

  // Sees all that is read, and may change it. For the fuzzer.
  std::function<void(std::span<char>)> on_fetch;

 private:
  static constexpr size_t kPage = kPageBytes;
  static constexpr size_t kPagesInRun = 64;
  static constexpr size_t kCachedPages = 8192;
  using Page = std::array<char, kPage>;

  static size_t slot_of(Address page) { return (page ^ page >> 13) % kCachedPages; }
  [[nodiscard]] bool is_resident(Address address);
  void fetch_from_file(const Region& region, Address address, std::span<char> into) const;
  // Text and the header of a binary are worth reading from its file, where they are not resident.
  void fetch(Address address, std::span<char> into, bool is_text = false);

  int pid_;
  PageMap page_map_;
  std::unordered_map<Address, std::bitset<kPagesInRun>> resident_;  // by run
  Descriptor file_;
  std::vector<Region> regions_;
  std::map<Address, Address> shared_;  // the beginning of each shared mapping, by its end
  std::vector<Address> cached_;
  std::unique_ptr<std::array<Page, kCachedPages>> pages_;
};

}  // namespace leakline
