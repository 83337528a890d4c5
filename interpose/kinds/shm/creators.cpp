#include "interpose/kinds/shm/creators.h"

#include "interpose/format/hash.h"
#include "interpose/ledger/file.h"
#include "interpose/ledger/folder.h"
#include "interpose/sys/files.h"
#include "interpose/sys/memory.h"
#include "interpose/sys/side_stack.h"

namespace leakline::segments {
namespace {

// `seal` is a hash of the segment's key, `process` and `cell`. An entry that racing writers have
// mixed up therefore matches no segment.
struct Entry {
  uint64_t seal;
  uint64_t process;
  format::Ref cell;
  uint32_t written;  // in milliseconds, wrapping
};
using Set = std::array<Entry, 8>;
constexpr size_t kSets = 2048;

LEAKLINE_PER_PROCESS Set* sets = nullptr;

// The file is made by the first announcement, so jobs without shared memory have none.
Set* set_for(uint64_t device, uint64_t inode, bool may_create) {
  if (sets == nullptr) {
    sys::with_private_descriptors([&] {
      const format::Identity& self = ledger::header().identity;
      Text<32> name(".origins-");
      name.append_digits(mix(self.job, self.boot), 16);
      sets = static_cast<Set*>(
          ledger::map_shared_file(name, kSets * sizeof(Set), may_create, sys::Lifetime::process));
    });
  }
  // A worker's segments have consecutive inodes, and each further page would cost it a fault.
  constexpr uint64_t kNeighbours = 64;
  const uint64_t index = hash_of(device, inode / kNeighbours) + inode % kNeighbours;
  return sets == nullptr ? nullptr : &sets[index % kSets];
}

}  // namespace

void announce_creator(uint64_t device, uint64_t inode, Creator origin) {
  const uint64_t key = hash_of(device, inode);
  Set* set = set_for(device, inode, true);
  if (set == nullptr) return;
  const auto now = static_cast<uint32_t>(sys::now_ns() / 1'000'000);
  Entry& oldest = *std::ranges::max_element(*set, {}, [&](const Entry& entry) {
    return entry.seal == 0 ? UINT32_MAX : now - entry.written;
  });
  oldest = {mix(key, origin.process, origin.cell), origin.process, origin.cell, now};
}

std::optional<Creator> find_creator(uint64_t device, uint64_t inode) {
  const uint64_t key = hash_of(device, inode);
  const Set* set = set_for(device, inode, false);
  if (set == nullptr) return std::nullopt;
  for (const Entry entry : *set) {
    if (entry.seal == mix(key, entry.process, entry.cell))
      return Creator{entry.process, entry.cell};
  }
  return std::nullopt;
}

}  // namespace leakline::segments
