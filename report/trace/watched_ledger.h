// The part of a running process's ledger that ProcSampler writes. It is inside the ledger's file,
// so it is copied, moved and deleted with the ledger.
#pragma once

#include "interpose/format/guide.h"
#include "report/trace/ledger.h"

namespace leakline {

class WatchedLedger {
 public:
  // `path` is in the trace folder. Throws Unreadable.
  explicit WatchedLedger(const fs::path& path);

  [[nodiscard]] const Identity& identity() const { return identity_; }
  // Whether the program is still there. It is not after exec.
  [[nodiscard]] bool is_running() const;
  [[nodiscard]] bool has_exited() const;
  // Throws Unreadable.
  [[nodiscard]] Ledger read() const;
  [[nodiscard]] Pulse last_pulse() const;
  // Nothing if the process's library is of a release whose tables we cannot read.
  [[nodiscard]] std::optional<format::Guide> guide() const;

  // Returns the watch's place in Ledger::fillers, unless all are taken.
  std::optional<size_t> watch_growth(format::GrowthWatch watch);

  // Asks the library's thread in the JVM for a walk, and gives the number of that request.
  uint64_t ask_for_java_walk(bool with_locals, bool seeks_native) const;

  // Neither reports a failure, which only leaves the curves as the process itself measured them.
  void add(Reading reading);
  void set(Death death) const;

 private:
  template <class Field>
  void write_at(size_t offset_in_watch, const Field& field) const;
  template <class Record>
  [[nodiscard]] Record read_at(size_t offset) const;

  Identity identity_;
  std::optional<Descriptor> file_;
  size_t offset_ = 0;  // 0 if the ledger has no room for us
  std::vector<Reading> readings_;
};

}  // namespace leakline
