// Puts the input in the place of one file of a stored trace. Whatever the bytes, the trace is
// refused with an exception, or else analysed and rendered in every format.
// The variable STORED_TRACE names that trace's folder.
#include <unistd.h>

#include <random>
#include <sstream>

#include "interpose/format/v2.h"
#include "report/analyze/gate/gate.h"
#include "report/analyze/gate/standing.h"
#include "report/analyze/summary/analysis.h"
#include "report/render/folded.h"
#include "report/render/html.h"
#include "report/render/json.h"
#include "report/render/junit.h"
#include "report/render/markdown.h"
#include "report/render/pprof.h"
#include "report/render/text.h"
#include "report/trace/ledger_file.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace leakline {
namespace {

using format::kLine;

bool has(std::string_view bytes, const format::Magic& magic) {
  return bytes.starts_with(std::string_view(magic.data(), magic.size()));
}

bool is_readable(std::string_view bytes) try {
  if (has(bytes, format::kSnapshotMagic)) {
    parse_snapshot(bytes);
  } else if (has(bytes, format::kMarkMagic)) {
    parse_mark(bytes);
  } else if (has(bytes, format::kRosterMagic)) {
    parse_roster(bytes);
  } else if (bytes.starts_with('{')) {
    parse_look(bytes);
  } else {
    parse_ledger(bytes);
  }
  return true;
} catch (const Unreadable&) {
  return false;
} catch (const std::exception&) {
  if (!bytes.starts_with('{')) throw;
  return false;
}

// A copy of the stored trace, whose files the input's own come before.
class ScratchTrace {
 public:
  ScratchTrace() {
    fs::copy(std::getenv("STORED_TRACE"), folder_, fs::copy_options::recursive);
    // The interpreter's start would take most of the time.
    for (const fs::path& path : files_in(folder_, format::kLedgerSuffix)) {
      if (fs::file_size(path) > 100'000) fs::remove(path);
    }
  }
  ~ScratchTrace() { fs::remove_all(folder_); }

  const fs::path& with(std::string_view bytes) {
    fs::remove(replaced_);
    replaced_ = folder_ / (has(bytes, format::kSnapshotMagic) ? "snapshot-1/~.snapshot"
                           : has(bytes, format::kMarkMagic)   ? "snapshot-1/~whole-job"
                           : has(bytes, format::kRosterMagic) ? "!.roster"
                           : bytes.starts_with('{')           ? "!.keepers"
                                                              : "!.ledger");
    write_whole_file(replaced_, bytes);
    return folder_;
  }

 private:
  fs::path folder_ = fs::temp_directory_path() / ("leakline-fuzz-" + std::to_string(getpid()));
  fs::path replaced_ = folder_ / "nothing";
};

void report_on(const Selection& selection) {
  Trace trace;
  try {
    trace = read_trace(selection);
  } catch (const std::runtime_error&) {
    return;
  }
  // Reading this machine's binaries would take most of the time.
  for (Source& source : const_cast<std::vector<Source>&>(trace.stacks.sources())) {
    if (source.language == Language::native) source.path.insert(0, "/nowhere");
    source.build_id.clear();
  }
  Suppressions suppressions;
  suppressions.add_text("fd:job.py\nname:memfd", "");
  Binaries binaries;
  Job job(std::move(trace), selection, suppressions, binaries);
  const Report report = analyze(job, {}, 20, [](const Report&) { return Detail::for_page; });
  Policy policy;
  policy.budgets = {Budget::parse(Budget::When::at_the_end, "fd=1"),
                    Budget::parse(Budget::When::ever, "memory=1M")};
  const GateResult gate = judge({report, standing_of(job, report)}, policy, Baseline(report));
  std::ostringstream out;
  render_text(report, {.verbose = selection.at.has_value()}, out);
  render_check(report, gate, {}, out);
  render_junit(report, gate, out);
  render_json(report, out);
  render_html(report, out);
  render_markdown(report, "", out);
  render_pprof(report, out);
  render_folded(report, out);
}

// Makes a ledger's checksums right again, since the reader looks no further than a wrong one.
void reseal(uint8_t* data, size_t size) {
  format::Header header{};
  if (size < sizeof header) return;
  std::memcpy(&header, data, sizeof header);
  if (header.magic != format::kLedgerMagic) return;
  header.identity_check = format::checksum(&header.identity, sizeof header.identity);
  std::memcpy(data, &header, sizeof header);

  std::vector<format::Head> aligned(size / sizeof(format::Head));
  std::memcpy(aligned.data(), data, aligned.size() * sizeof(format::Head));
  for (size_t at = sizeof header; at + kLine <= size;) {
    format::Head& head = aligned[at / sizeof head];
    if (head.lines != 0 && at + head.lines * kLine <= size && format::is_immutable(head.type)) {
      head.check = format::body_check(&head);
      std::memcpy(data + at, &head, sizeof head);
    }
    at += std::max<size_t>(head.lines, 1) * kLine;
  }
}

}  // namespace
}  // namespace leakline

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  using leakline::format::kLine;
  std::mt19937 random(seed);
  if (size >= kLine && random() % 4 != 0) {
    // Within one line, because an insertion shifts every later record off its place.
    LLVMFuzzerMutate(data + random() % (size / kLine) * kLine, kLine, kLine);
  } else {
    size = LLVMFuzzerMutate(data, size, max_size);
  }
  if (random() % 8 != 0) leakline::reseal(data, size);
  return size;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static leakline::ScratchTrace scratch;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  // A report takes many times as long as the parsers, so only a share of the inputs get one.
  const size_t view = std::hash<std::string_view>()(bytes) % 32;
  if (!leakline::is_readable(bytes) || view >= 4) return 0;
  leakline::Selection selection{{scratch.with(bytes)}};
  if (view == 0) selection.at = 1;
  if (view == 1) selection.since = 1;
  leakline::report_on(selection);
  return 0;
}
