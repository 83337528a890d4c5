#include "interpose/ledger/file.h"

#include <sys/file.h>
#include <sys/mman.h>

#include "interpose/ledger/folder.h"
#include "interpose/sys/checks.h"
#include "interpose/sys/console.h"
#include "interpose/sys/files.h"
#include "interpose/sys/memory.h"
#include "interpose/sys/side_stack.h"
#include "interpose/tables/free_list.h"

namespace leakline::ledger {

LEAKLINE_PER_PROCESS decltype(bases) bases{};

namespace {

using format::Head;
using format::kLine;

constexpr Ref kSmallestGrowth = (16 << 10) / kLine;
constexpr Tick kRetryTicks = 64;

LEAKLINE_PER_PROCESS Text<128> file_name = Text<128>::zeroed();
LEAKLINE_PER_PROCESS struct stat file_status {};
// Not the header's copy, which anyone who can write the file could change.
LEAKLINE_PER_PROCESS std::atomic<Ref> usable_lines = 0;
LEAKLINE_PER_PROCESS std::atomic<Tick> retry_at = 0;
LEAKLINE_PER_PROCESS std::atomic<bool> told_user = false;
constinit bool tells_of_deleted_folder = true;
LEAKLINE_PER_PROCESS std::array<FreeList, 35> free_by_lines{};
LEAKLINE_PER_PROCESS FreeList free_cells;

// A free record's link follows its head.
uint32_t& link_of(Ref ref) { return *format::tail_of<uint32_t>(&at<Head>(ref)); }

// 0 if the list is empty.
Ref reuse(FreeList& list) {
  const Ref ref = list.pop(link_of);
  if (ref == 0) return 0;
  Head& head = at<Head>(ref);
  LEAKLINE_CHECK(head.type == format::Type::pending);
  std::memset(&head + 1, 0, head.lines * kLine - sizeof head);
  return ref;
}

constexpr size_t chunk_of(Ref ref) { return std::bit_width(ref >> kFirstChunkBits); }
constexpr Ref chunk_begin(size_t chunk) {
  return chunk == 0 ? 0 : Ref{1} << (kFirstChunkBits + chunk - 1);
}
constexpr Ref chunk_end(size_t chunk) { return Ref{1} << (kFirstChunkBits + chunk); }

Path path_in(const Path& folder) { return Path(folder, '/', name(), format::kLedgerSuffix); }

bool is_our_file(const struct stat& status) {
  return status.st_dev == file_status.st_dev && status.st_ino == file_status.st_ino;
}

template <class Word>
void raise_to(Word&& word, Ref value) {
  for (Ref seen = word.load(kRelaxed); seen < value;) word.compare_exchange_weak(seen, value);
}

// Maps the chunk if nobody has; the loser of a race unmaps. 0 if there is no memory.
uintptr_t base_of_chunk(const sys::File& file, size_t chunk) {
  auto& first_base = bases[chunk_begin(chunk) >> kFirstChunkBits];
  uintptr_t base = first_base.load(kRelaxed);
  if (base != 0) return base;
  const size_t offset = chunk_begin(chunk) * kLine;
  void* mapped = sys::map_file(file.fd(), offset, chunk_end(chunk) * kLine - offset);
  if (mapped != nullptr && !first_base.compare_exchange_strong(base, address_of(mapped) - offset))
    sys::unmap_region(mapped);
  return first_base.load(kRelaxed);
}

// Several threads may extend the file at once, since each operation here is idempotent.
int extend(const sys::File& file, Ref lines) {
  const Ref usable = usable_lines.load(kAcquire);
  if (lines <= usable) return 0;
  if (const int error = file.reserve(usable * kLine, lines * kLine)) return error;
  for (Ref stretch = usable >> kFirstChunkBits; stretch << kFirstChunkBits < lines; ++stretch) {
    const uintptr_t base = base_of_chunk(file, chunk_of(stretch << kFirstChunkBits));
    if (base == 0) return ENOMEM;
    bases[stretch].store(base, kRelaxed);
  }
  raise_to(atomically(header().reserved), lines);
  raise_to(usable_lines, lines);
  return 0;
}

int reopen_and_extend(Ref needed) {
  const sys::File file(path_in(folders().live).c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK);
  if (!file) return file.error();
  struct stat status {};
  if (!sys::status_of(file.fd(), status) || !is_our_file(status)) return ENOENT;
  const auto in_pages = [](size_t lines) {
    return static_cast<Ref>(std::min<size_t>(round_up(lines, arch::kPage / kLine), kMaxLines));
  };
  const int error = extend(file, in_pages(needed + std::max(needed / 4, kSmallestGrowth)));
  return error == 0 ? 0 : extend(file, in_pages(needed));
}

[[gnu::noinline]] bool grow(size_t needed) {
  if (now() < retry_at.load(kRelaxed)) return false;
  int error = needed > kMaxLines ? EFBIG : ENOMEM;
  if (needed <= kMaxLines)
    sys::with_private_descriptors([&] { error = reopen_and_extend(needed); });
  if (error == 0) return true;
  retry_at.store(now() + kRetryTicks, kRelaxed);
  note_trouble(error == ENOMEM ? format::kNoMemory : format::kNoSpace, error);
  return false;
}

// A mapping keeps its open file, and so its lock, until exit, exec or SIGKILL. A reader can then
// tell that we live, even from another pid namespace, and no descriptor stays open.
void hold_lock_while_alive(const Path& path) {
  const sys::File file(path.c_str(), O_RDONLY | O_NOFOLLOW);
  sys::call(SYS_flock, file.fd(), LOCK_EX);
  const long page = sys::call(SYS_mmap, 0, arch::kPage, PROT_NONE, MAP_SHARED, file.fd(), 0);
  if (page >= 0) sys::call(SYS_madvise, page, arch::kPage, MADV_DONTFORK);
}

void write_copy(const sys::File& file, int& error) {
  format::Header copy = header();
  copy.reserved = copy.used;
  error = file.append(&copy, sizeof copy);
  // Records that running threads add meanwhile are left out, and the reader allows for that.
  for (Ref ref = format::kFirstRecord; error == 0 && ref < copy.used;) {
    const Ref end = std::min(copy.used, chunk_end(chunk_of(ref)));
    error = file.append(&at<char>(ref), (end - ref) * kLine);
    ref = end;
  }
}

Text<128> name_for(const format::Identity& identity, uint64_t id) {
  Text<128> text;
  for (const char letter : std::string_view(identity.host.data())) {
    text << (letter > ' ' && letter < '\x7f' && letter != '/' ? letter : '_');
  }
  (text << '-' << identity.pid << '-').append_digits(id >> 16, 16);
  return text << format::kJobInName << identity.job;
}

}  // namespace

std::string_view name() { return file_name; }

int create(const format::Identity& identity) {
  file_name = name_for(identity, identity.id);
  // Under another name at first, so that a reader never meets a ledger without a header.
  const Path draft(folders().live, "/.", name());
  const sys::File file(draft.c_str(), sys::kCreateNew);
  if (!file) return file.error();
  sys::status_of(file.fd(), file_status);
  int error = extend(file, kSmallestGrowth);
  if (error == 0) {
    format::Header& head = header();
    head.magic = format::kLedgerMagic;
    head.version = format::kVersion;
    head.identity = identity;
    head.identity_check = format::checksum(&head.identity, sizeof identity);
    head.used = format::kFirstRecord;
    hold_lock_while_alive(draft);
    const Path path = path_in(folders().live);
    if (folders().copies_out()) {
      head.live_path = add_text(path);
      head.folder = add_text(folders().trace);
    }
    error =
        static_cast<int>(-sys::call(SYS_renameat, AT_FDCWD, draft.c_str(), AT_FDCWD, path.c_str()));
  }
  if (error != 0) sys::call(SYS_unlinkat, AT_FDCWD, draft.c_str(), 0);
  return error;
}

int copy_out() {
  const Path path = path_in(folders().trace);
  struct stat status {};
  const long found = sys::status_at(AT_FDCWD, path.c_str(), status, AT_SYMLINK_NOFOLLOW);
  if (!folders().copies_out()) {
    if (found != -ENOENT && (found != 0 || is_our_file(status))) return 0;
    note_trouble(format::kFolderGone, ENOENT);
    sys::call(SYS_mkdirat, AT_FDCWD, folders().trace.c_str(), 0700);
  }
  return replace_file(folders().trace, Path(name(), format::kLedgerSuffix),
                      [](const sys::File& file, int& error) { write_copy(file, error); });
}

void remove_live_file() { sys::call(SYS_unlinkat, AT_FDCWD, path_in(folders().live).c_str(), 0); }

int replace_with(Callback<const sys::File&, int&> write) {
  // As in remove_files_of(), threads that still run may now find that the ledger cannot grow.
  told_user.store(true, kRelaxed);
  return replace_file(folders().trace, Path(name(), format::kLedgerSuffix), write);
}

void remove_files_of(uint64_t id) {
  // Once our own ledger is removed, threads that still run may fail to grow it. That is expected,
  // so the warning is suppressed.
  if (id == header().identity.id) told_user.store(true, kRelaxed);
  const Path file('/', name_for(header().identity, id), format::kLedgerSuffix);
  sys::call(SYS_unlinkat, AT_FDCWD, Path(folders().trace, file).c_str(), 0);
  if (folders().copies_out())
    sys::call(SYS_unlinkat, AT_FDCWD, Path(folders().live, file).c_str(), 0);
}

// A record is claimed by writing its length, so a kill at any moment leaves a chain with no hole.
Ref claim(size_t bytes) {
  const auto lines = static_cast<Ref>(round_up(bytes, kLine) / kLine);
  if (const Ref reused = lines < free_by_lines.size() ? reuse(free_by_lines[lines]) : 0)
    return reused;
  auto used = atomically(header().used);
  for (;;) {
    Ref ref = used.load(kAcquire);
    const Ref room = ref < kMaxLines ? chunk_end(chunk_of(ref)) - ref : lines;
    const Ref taken = std::min(lines, room);  // less than `lines` pads the chunk's end
    if (ref + taken > usable_lines.load(kAcquire) && !grow(ref + taken)) return 0;
    Head found{};
    const Head mine{.lines = static_cast<uint16_t>(taken)};
    const bool won = atomically(at<Head>(ref)).compare_exchange_strong(found, mine);
    const Ref claimed = ref;
    used.compare_exchange_strong(ref, ref + (won ? taken : std::max<Ref>(found.lines, 1)));
    if (won && taken == lines) return claimed;
  }
}

Ref claim_for_cell() {
  const Ref reused = reuse(free_cells);
  return reused != 0 ? reused : claim(sizeof(format::Cell));
}

void release(Ref ref) {
  const Head head = load_head(ref);
  atomically(at<Head>(ref)).store({.lines = head.lines}, kRelease);
  (head.type == format::Type::cell ? free_cells : free_by_lines[head.lines]).push(ref, link_of);
}

void commit(Ref ref, format::Type type, uint8_t subtype, uint16_t flags) {
  Head& head = at<Head>(ref);
  const uint16_t check = format::is_immutable(type) ? format::body_check(&head) : 0;
  atomically(head).store({head.lines, type, subtype, flags, {check}}, kRelease);
}

Ref add_text(std::string_view text) {
  const Ref ref = claim(sizeof(format::Text) + text.size());
  if (ref == 0) return 0;
  auto& record = at<format::Text>(ref);
  record.length = text.size();
  std::ranges::copy(text, format::tail_of<char>(&record));
  commit(ref, format::Type::text);
  return ref;
}

void reserve_ahead(size_t bytes) {
  const size_t needed = atomically(header().used).load(kRelaxed) + bytes / kLine;
  if (needed <= usable_lines.load(kRelaxed) || needed > kMaxLines) return;
  sys::with_private_descriptors([&] { reopen_and_extend(needed); });
}

[[gnu::noinline]] void note_trouble(format::Trouble trouble, int error) {
  atomically(header().troubles).fetch_or(trouble, kRelaxed);
  if (error == 0 || (error == ENOENT && !tells_of_deleted_folder) ||
      told_user.exchange(true, kRelaxed))
    return;
  sys::on_side_stack([&] {
    console::say(console::Line("the trace in ", folders().trace, " will be incomplete: ",
                               console::describe_error(error), "; the program carries on"));
  });
}

void leave_deleted_folder_to_command() { tells_of_deleted_folder = false; }

void add_trait(format::Trait trait) {
  if (!has_trait(trait)) atomically(header().traits).fetch_or(trait, kRelaxed);
}

bool has_trait(format::Trait trait) {
  return (atomically(header().traits).load(kRelaxed) & trait) != 0;
}

}  // namespace leakline::ledger
