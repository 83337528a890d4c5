#include "interpose/kinds/fd/descriptors.h"

#include <unistd.h>

#include <bitset>

#include "interpose/kinds/file/temporary_files.h"
#include "interpose/kinds/shm/segments.h"
#include "interpose/ledger/resources.h"
#include "interpose/sys/console.h"
#include "interpose/sys/files.h"
#include "interpose/sys/side_stack.h"
#include "interpose/tables/sparse_array.h"

namespace leakline::descriptors {
namespace {

using ledger::resource;
using segments::Hold;

// The low half is the record. The high half counts changes, since records are reused.
using Entry = std::atomic<uint64_t>;

LEAKLINE_PER_PROCESS SparseArray<Entry, 31, 9, 11> entries;
LEAKLINE_PER_PROCESS std::atomic<int> number_limit = 0;

Ref record_in(uint64_t entry) { return static_cast<Ref>(entry); }
uint64_t with_record(uint64_t entry, Ref record) { return ((entry >> 32) + 1) << 32 | record; }

int64_t pinned_bytes(const struct stat& status) {
  return S_ISREG(status.st_mode) && status.st_nlink == 0 ? status.st_size : 0;
}

void release(Event& event, Ref ref) {
  if (ref == 0) return;
  format::Resource& record = resource(ref);
  if (record.cell != 0) event.remove(record.cell, {1, record.bytes});
  if (ledger::has_flag(record, format::kSegment)) {
    segments::release(event, {record.device, record.inode}, Hold::descriptor);
  }
  ledger::retire(ref);
}

// True if the entry was still `seen`, which makes its record the caller's.
bool take_out(Entry& entry, uint64_t seen) {
  return record_in(seen) != 0 && entry.compare_exchange_strong(seen, with_record(seen, 0));
}

struct Description {
  std::string_view name;
  segments::Key key{};
  int64_t bytes = 0;
  Ref segment_cell = 0;  // set if the descriptor holds a segment
};

// `cell` is 0 for an inherited descriptor.
void install(Event& event, int fd, Ref cell, const Description& description) {
  Entry* entry = entries.make(fd);
  const Ref ref =
      entry == nullptr ? 0 : ledger::new_resource(format::Role::descriptor, description.name);
  if (ref == 0) {
    if (entry == nullptr) ledger::note_trouble(format::kNoMemory, ENOMEM);
    if (description.segment_cell != 0) segments::release(event, description.key, Hold::descriptor);
    return;
  }
  format::Resource& record = resource(ref);
  record.cell = cell;
  record.number = fd;
  record.bytes = description.bytes;
  record.device = description.key.device;
  record.inode = description.key.inode;
  ledger::publish(ref, description.segment_cell != 0 ? format::kSegment : 0);
  if (cell != 0) event.add(cell, {1, description.bytes});
  ledger::set_cause(cell, description.segment_cell);
  for (int limit = number_limit.load(kRelaxed); limit <= fd;)
    number_limit.compare_exchange_weak(limit, fd + 1);
  uint64_t seen = entry->load(kRelaxed);
  while (!entry->compare_exchange_weak(seen, with_record(seen, ref))) {
  }
  release(event, record_in(seen));  // dup2 closed it, or a call that we did not see
}

// Needs a side stack.
void look_up_name(int fd, Path& name) {
  constexpr std::string_view kDeleted = " (deleted)";
  sys::read_link(Text<48>("/proc/thread-self/fd/", fd).c_str(), name);
  if (name.view().ends_with(kDeleted)) name.resize(name.size() - kDeleted.size());
}

void install_file(Event& event, int fd, Ref cell, std::string_view name, const struct stat& status,
                  bool created, const CallSite* caller) {
  Description description = {name, segments::key_of(status), pinned_bytes(status)};
  if (segments::is_in_shm(status, name)) {
    description.segment_cell = segments::hold(
        event, {description.key, status.st_size, name, created, status.st_nlink != 0},
        Hold::descriptor, caller);
  }
  install(event, fd, cell, description);
}

void install_unseen(Event& event, int fd, Ref cell, const struct stat& status) {
  Path name;
  look_up_name(fd, name);
  install_file(event, fd, cell, name, status, false, nullptr);
}

bool made_the_file(const struct stat& status, const Request& request) {
  return request.makes_file &&
         !(request.may_race && segments::has_known_maker(segments::key_of(status)));
}

// Descriptors above this are still recorded by the hooks, only not reconciled.
using Numbers = std::bitset<size_t{1} << 17>;

// From Linux 6.2 the folder's size is the number of open descriptors. If those on record and their
// neighbours are that many, it needs no listing, nor the helper thread which that may take.
std::optional<int> probe_open(Numbers& open) {
  constexpr int kNeighbours = 4;
  struct stat folder {};
  if (sys::status_at(AT_FDCWD, "/proc/thread-self/fd", folder) != 0 || folder.st_size == 0)
    return std::nullopt;
  int count = 0;
  int limit = 0;
  const int end = std::min<int>(number_limit.load(kRelaxed) + kNeighbours, open.size());
  for (int fd = 0; fd < end; ++fd) {
    if ((fd >= limit + kNeighbours && record_of(fd) == 0) || !sys::is_open(fd)) continue;
    open[fd] = true;
    ++count;
    limit = fd + 1;
  }
  return count == folder.st_size ? std::optional(limit) : std::nullopt;
}

// Returns one more than the highest. The list may include one of our own, closed again by now.
int list_open(Numbers& open) {
  if (const std::optional<int> limit = probe_open(open)) return *limit;
  const Text<48> ours("/proc/self/task/", sys::thread_id(), "/fd");
  int limit = 0;
  sys::with_private_descriptors([&] {
    const auto list = [&](const char* path) {
      return sys::for_each_numbered(sys::File(path, O_RDONLY | O_DIRECTORY), [&](int fd) {
        if (static_cast<size_t>(fd) >= open.size()) return;
        open[fd] = true;
        limit = std::max(limit, fd + 1);
      });
    };
    // Our thread id means nothing to the /proc of another pid namespace.
    if (!list(ours.c_str())) list("/proc/self/fd");
  });
  return limit;
}

void update_pinned_bytes(Event& event, Entry& entry, uint64_t seen, int64_t bytes) {
  // While the record is out, nobody else can release it. A close that misses it is caught later.
  if (!take_out(entry, seen)) return;
  format::Resource& record = resource(record_in(seen));
  if (record.cell != 0) event.add(record.cell, {0, bytes - record.bytes});
  record.bytes = bytes;
  uint64_t empty = with_record(seen, 0);
  if (!entry.compare_exchange_strong(empty, seen)) release(event, record_in(seen));
}

void reconcile_one(Event& event, int fd, bool listed) {
  Entry* entry = entries.find(fd);
  const uint64_t seen = entry == nullptr ? 0 : entry->load(kAcquire);
  if (record_in(seen) == 0 && !listed) return;
  struct stat status {};
  const bool is_open = sys::status_of(fd, status);
  if (record_in(seen) != 0) {
    format::Resource& record = resource(record_in(seen));
    const segments::Key key = {record.device, record.inode};
    if (is_open && (key.inode == 0 || key == segments::key_of(status))) {
      if (ledger::has_flag(record, format::kSegment)) segments::resize(event, key, status.st_size);
      if (record.bytes != pinned_bytes(status))
        update_pinned_bytes(event, *entry, seen, pinned_bytes(status));
      return;
    }
    if (!take_out(*entry, seen)) return;
    release(event, record_in(seen));
  }
  // This may race with the hook that opened the descriptor. That hook has either installed its
  // record by now, or will replace the one made here.
  if (is_open && record_of(fd) == 0)
    install_unseen(event, fd, event.stackless_site(Kind::fd), status);
}

}  // namespace

Request::Request(int open_flags, const char* path, int folder)
    : makes_file((open_flags & O_CREAT) != 0 || (open_flags & O_TMPFILE) == O_TMPFILE),
      is_exclusive((open_flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL)),
      may_race((open_flags & (O_CREAT | O_EXCL)) == O_CREAT) {
  // O_CREAT without O_EXCL does not tell whether it made the file, so we check beforehand. The
  // report must not advise removing a file that the job did not make.
  struct stat status {};
  if (may_race && is_tracing()) makes_file = sys::status_at(folder, path, status) == -ENOENT;
}

int opened_file(int fd, const char* path, Request request, CallSite caller) {
  if (fd < 0 && errno == EMFILE) record_refusal(Kind::fd, Limit::descriptors, 0, caller);
  struct stat status {};
  if (fd < 0 || !is_recording() || !sys::status_of(fd, status)) return fd;
  if (fd == STDERR_FILENO) console::set_stderr_is_data(true);
  Event event;
  const Ref cell = event.site(Kind::fd, caller);
  const auto install_as = [&](std::string_view name) {
    const bool created = segments::is_in_shm(status, name) && made_the_file(status, request);
    install_file(event, fd, cell, name, status, created, &caller);
    if (request.is_exclusive && !created && S_ISREG(status.st_mode) &&
        temporary_files::is_in_temporary_directory(name))
      temporary_files::made(event, name, status, request.is_mkstemp, caller);
  };
  if (path[0] == '/' && status.st_nlink != 0) {
    install_as(path);
    return fd;
  }
  // A Path is too large for the host's stack, but capturing a segment's stack must not run on a
  // side stack. So a temporary record carries the name out of the side stack.
  Ref name = 0;
  sys::on_side_stack([&] {
    Path found;
    look_up_name(fd, found);
    name = ledger::new_resource(format::Role::descriptor, found.empty() ? path : found.view());
  });
  install_as(name == 0 ? path : ledger::name_of(resource(name)));
  ledger::retire(name);
  return fd;
}

int opened(int fd, std::string_view description, CallSite caller) {
  if (fd < 0 && errno == EMFILE) record_refusal(Kind::fd, Limit::descriptors, 0, caller);
  if (fd < 0 || !is_recording()) return fd;
  if (fd == STDERR_FILENO) console::set_stderr_is_data(true);
  Event event;
  install(event, fd, event.site(Kind::fd, caller), {description});
  return fd;
}

int duplicated(int fd, int original, CallSite caller) {
  if (fd < 0) return opened(fd, "", caller);
  if (fd == original || !is_recording()) return fd;
  const Ref source = record_of(original);
  if (source == 0) {
    opened_file(fd, "", Request(), caller);
  } else {
    format::Resource& record = resource(source);
    Description description = {
        ledger::name_of(record), {record.device, record.inode}, record.bytes};
    if (ledger::has_flag(record, format::kSegment)) {
      description.segment_cell = segments::hold_again(description.key, Hold::descriptor);
    }
    Event event;
    install(event, fd, event.site(Kind::fd, caller), description);
  }
  if (fd == STDERR_FILENO) console::set_stderr_is_data(false);
  return fd;
}

Closing::Closing(int fd) : fd_(fd) {
  if (fd < 0 || this_thread.in_vfork_child || !is_tracing()) return;
  refresh_size(fd);
  if (const Entry* entry = entries.find(fd)) entry_ = entry->load(kAcquire);
}

void Closing::done() const {
  Entry* entry = record_in(entry_) == 0 ? nullptr : entries.find(fd_);
  if (entry == nullptr || !take_out(*entry, entry_)) return;
  Event event;
  release(event, record_in(entry_));
}

void closing_range(unsigned first, unsigned last) {
  if (!is_tracing()) return;
  const auto limit = static_cast<unsigned>(number_limit.load(kRelaxed));
  for (unsigned fd = first; fd <= last && fd < limit; ++fd) Closing(static_cast<int>(fd)).done();
}

Ref record_of(int fd) {
  const Entry* entry = fd < 0 ? nullptr : entries.find(fd);
  return entry == nullptr ? 0 : record_in(entry->load(kAcquire));  // pairs with install()
}

void refresh_size(int fd) {
  const Ref ref = this_thread.in_vfork_child ? 0 : record_of(fd);
  if (ref == 0 || !ledger::has_flag(resource(ref), format::kSegment)) return;
  // The record of a file that has no name has its size, so one call shows that nothing has changed.
  const format::Resource& record = resource(ref);
  struct stat status {};
  if (record.bytes != 0 && sys::status_of(fd, status) && status.st_size == record.bytes &&
      segments::key_of(status) == segments::Key{record.device, record.inode})
    return;
  Event event;
  sys::on_side_stack([&] { reconcile_one(event, fd, false); });
}

void note_inherited() {
  sys::on_side_stack([] {
    Numbers open;
    const int limit = list_open(open);
    Event event;
    for (int fd = 0; fd < limit; ++fd) {
      struct stat status {};
      if (!open[fd] || !sys::status_of(fd, status)) continue;
      // Only shared memory needs its name here.
      const bool maybe_segment =
          S_ISREG(status.st_mode) && (status.st_nlink == 0 || segments::is_in_shm(status, ""));
      maybe_segment ? install_unseen(event, fd, 0, status)
                    : install(event, fd, 0, {"", segments::key_of(status)});
    }
  });
}

void reconcile() {
  sys::on_side_stack([] {
    Numbers open;
    const int listed_limit = list_open(open);
    Event event;
    for (int fd = 0; fd < std::max(listed_limit, number_limit.load(kRelaxed)); ++fd) {
      if (fd != console::descriptor() || fd == STDERR_FILENO)
        reconcile_one(event, fd, fd < listed_limit && open[fd]);
    }
  });
}

}  // namespace leakline::descriptors
