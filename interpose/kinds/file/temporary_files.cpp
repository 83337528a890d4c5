#include "interpose/kinds/file/temporary_files.h"

#include <sys/statfs.h>

#include "interpose/kinds/file/disk_usage.h"
#include "interpose/kinds/shm/segments.h"
#include "interpose/ledger/resources.h"
#include "interpose/sys/files.h"
#include "interpose/sys/lock.h"
#include "interpose/tables/ordered_map.h"

namespace leakline::temporary_files {
namespace {

using ledger::resource;
using segments::Key;
using segments::key_of;
using Table = OrderedMap<Key, Ref>;

// Of folders, in one measurement.
constexpr int kMostEntries = 4096;

constinit Path own_tmpdir = Path::zeroed();
constinit std::array<uint64_t, 3> devices{};

LEAKLINE_PER_PROCESS sys::Lock lock;
LEAKLINE_PER_PROCESS Table records;
LEAKLINE_PER_PROCESS Key last_measured{};
// A file is written after it is made, so each is measured again as later ones come.
LEAKLINE_PER_PROCESS std::array<Key, 8> newest{};
LEAKLINE_PER_PROCESS size_t made_count = 0;
LEAKLINE_PER_PROCESS std::array<Ref, format::kFileRemovalsKept> removals{};
LEAKLINE_PER_PROCESS size_t removal_count = 0;

std::array<std::string_view, 3> directories() { return {own_tmpdir.view(), "/tmp", "/var/tmp"}; }

// 0 if the path is under none of them.
size_t length_of_directory(std::string_view path) {
  for (const std::string_view directory : directories()) {
    if (!directory.empty() && path.starts_with(directory) &&
        from(path, directory.size()).starts_with('/'))
      return directory.size();
  }
  return 0;
}

void with_records(sys::Task task) {
  if (!lock.run(task)) ledger::note_trouble(format::kNoMemory, ENOMEM);
}

// A folder counts once, with all that is in it.
bool is_in_recorded_folder(std::string_view path) {
  if (records->empty()) return false;
  for (std::string_view folder = folder_of(path); folder.size() > length_of_directory(path);
       folder = folder_of(folder)) {
    struct stat status {};
    if (sys::status_at(AT_FDCWD, Path(folder).c_str(), status) == 0 &&
        records->contains(key_of(status)))
      return true;
  }
  return false;
}

Ref new_file_record(format::Role role, Key key, std::string_view path, const Event& event) {
  const Ref ref = ledger::new_resource(role, path);
  if (ref == 0) return 0;
  resource(ref).device = key.device;
  resource(ref).inode = key.inode;
  resource(ref).tick = event.now();
  return ref;
}

void forget(Event& event, Table::Map::iterator found) {
  event.add(resource(found->second).cell, {-1, -resource(found->second).bytes});
  ledger::retire(found->second);
  records->erase(found);
}

void measure_one(Event& event, Table::Map::iterator found, int& entries_left) {
  if (found == records->end()) return;
  format::Resource& record = resource(found->second);
  const char* path = ledger::name_of(record).data();
  struct stat status {};
  const long result = sys::status_at(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
  if (result == -ENOENT || (result == 0 && key_of(status) != found->first))
    return forget(event, found);
  if (result != 0) return;
  int64_t bytes = own_bytes(status);
  if (S_ISDIR(status.st_mode)) bytes += bytes_inside(path, entries_left);
  // A walk that was cut short has seen only a part of the folder.
  if (S_ISDIR(status.st_mode) && entries_left <= 0) bytes = std::max(bytes, record.bytes);
  if (bytes != record.bytes)
    event.add(record.cell, {0, bytes - std::exchange(record.bytes, bytes)});
}

void measure_next(Event& event, size_t count, int& entries_left) {
  for (size_t left = std::min(count, records->size()); left > 0 && !records->empty(); --left) {
    auto next = records->upper_bound(last_measured);
    if (next == records->end()) next = records->begin();
    last_measured = next->first;
    measure_one(event, next, entries_left);
  }
}

}  // namespace

void find_directories(std::string_view tmpdir) {
  while (tmpdir.ends_with('/')) tmpdir.remove_suffix(1);
  if (!tmpdir.empty()) sys::make_absolute(tmpdir, own_tmpdir);
  std::ranges::transform(directories(), devices.begin(), [](std::string_view directory) {
    struct stat status {};
    sys::status_at(AT_FDCWD, Path(directory).c_str(), status);
    return status.st_dev;
  });
}

bool is_in_temporary_directory(std::string_view path) {
  return length_of_directory(path) != 0 && !path.starts_with("/dev/shm/");
}

void made(Event& event, std::string_view path, const struct stat& status, bool by_libc,
          const CallSite& caller) {
  // Outside the lock, since a capture may wait for a runtime.
  const Ref cell = event.site(Kind::file, caller, by_libc ? format::kCreates : 0);
  with_records([&] {
    // Another process has removed the file that had this inode.
    if (const auto stale = records->find(key_of(status)); stale != records->end())
      forget(event, stale);
    if (is_in_recorded_folder(path)) return;
    // Each new file checks several older ones, so that those which another process removes are
    // dropped faster than new ones come. The walks of folders are kept short, since the program
    // waits.
    int entries_left = kMostEntries / 16;
    for (const size_t age : {size_t{1}, newest.size()})
      measure_one(event, records->find(newest[(made_count - age) % newest.size()]), entries_left);
    int no_walks = 0;
    measure_next(event, 4, no_walks);
    if (!records.make_room(1)) return ledger::note_trouble(format::kNoMemory, ENOMEM);
    const Ref ref = new_file_record(format::Role::file, key_of(status), path, event);
    if (ref == 0) return;
    struct statfs disk {};
    sys::call(SYS_statfs, ledger::name_of(resource(ref)).data(), &disk);
    resource(ref).cell = cell;
    resource(ref).bytes = own_bytes(status);
    resource(ref).room = static_cast<int64_t>(disk.f_bavail * disk.f_bsize);
    ledger::publish(ref);
    event.add(cell, {1, resource(ref).bytes});
    records->emplace(key_of(status), ref);
    newest[made_count++ % newest.size()] = key_of(status);
  });
}

void name_removed(const struct stat& status) {
  if (std::ranges::count(devices, status.st_dev) == 0 || this_thread.in_vfork_child) return;
  Event event;
  with_records([&] {
    if (const auto found = records->find(key_of(status)); found != records->end())
      return forget(event, found);
    // The process that made it may have ended, and then only this tells the report of the removal.
    Ref& oldest = removals[removal_count++ % removals.size()];
    ledger::retire(oldest);
    oldest = new_file_record(format::Role::removed_file, key_of(status), "", event);
    if (oldest != 0) ledger::publish(oldest);
  });
}

void measure(Event& event) {
  constexpr size_t kOthers = 64;
  if (made_count == 0) return;
  with_records([&] {
    int entries_left = kMostEntries;
    if (records->size() > kOthers) {
      for (const Key key : newest) measure_one(event, records->find(key), entries_left);
    }
    measure_next(event, kOthers, entries_left);
  });
}

}  // namespace leakline::temporary_files
