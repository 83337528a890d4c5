// This process's ledger: a shared mapping of a file that never shrinks. Lock-free; may run in a
// signal handler. Only claim() can block, on the file system, when the file has to grow.
#pragma once

#include "interpose/format/v2.h"
#include "interpose/sys/callback.h"
#include "interpose/sys/files.h"

namespace leakline::ledger {

using format::Ref;
using format::Tick;

// The file is mapped in chunks that double in size, which keeps the address space small. For each
// stretch of the first chunk's size, this has its chunk's address less that chunk's offset.
inline constexpr int kFirstChunkBits = 14;
inline constexpr Ref kMaxLines = format::kMaxFileBytes / format::kLine;
extern std::array<std::atomic<uintptr_t>, (kMaxLines >> kFirstChunkBits)> bases;

template <class Record>
Record& at(Ref ref) {
  // Whatever handed over `ref` also ordered the store of its base.
  return *pointer_to<Record>(bases[ref >> kFirstChunkBits].load(kRelaxed) + ref * format::kLine);
}

inline format::Header& header() { return at<format::Header>(0); }

inline format::Guide& guide() { return at<format::GuideRecord>(header().guide).guide; }

inline Tick now() {
  const int64_t elapsed =
      sys::now_ns(CLOCK_MONOTONIC_COARSE) - header().identity.start_monotonic_ns;
  return static_cast<Tick>(std::max<int64_t>(elapsed, 0) >> format::kTickShift);
}

// These two need with_private_descriptors(), and return 0 or an errno value.
int create(const format::Identity& identity);
// Brings the copy in the trace folder up to date, if the ledger is elsewhere or was deleted.
int copy_out();
// For a process that is ending: puts another file in the place of its ledger in the trace folder.
int replace_with(Callback<const sys::File&, int&> write);
void remove_live_file();
// Removes the ledger, and any copy, of this program or of one that ran before it under this pid.
void remove_files_of(uint64_t id);

// The file's name without its suffix.
std::string_view name();

// Zeroed space for a record, or 0 if there is none.
Ref claim(size_t bytes);
// The same for a cell. A released cell's space is reused only for another cell. A thread that
// stalled just after emptying the old cell may still write to it, and can then only make the new
// cell's floor inexact.
Ref claim_for_cell();
// Sets a record free for a later claim. Nothing may refer to it.
void release(Ref ref);
// Makes a filled record visible to readers.
void commit(Ref ref, format::Type type, uint8_t subtype = 0, uint16_t flags = 0);
Ref add_text(std::string_view text);

// For a process that is about to lose the right to open the file.
void reserve_ahead(size_t bytes);

// Marks the trace incomplete, and tells the user the first time.
void note_trouble(format::Trouble trouble, int error = 0);
// A command that watches the job says so once, for all of its processes.
void leave_deleted_folder_to_command();
void add_trait(format::Trait trait);
bool has_trait(format::Trait trait);

inline format::Head load_head(Ref ref) {
  return atomically(at<format::Head>(ref)).load(kAcquire);  // pairs with commit()
}

// Calls visit(ref, head) for each record.
template <class Visit>
void for_each_record(Visit visit) {
  const Ref end = atomically(header().used).load(kAcquire);  // pairs with claim()
  for (Ref ref = format::kFirstRecord; ref < end;) {
    const format::Head head = load_head(ref);
    visit(ref, head);
    ref += std::max<Ref>(head.lines, 1);
  }
}

}  // namespace leakline::ledger
