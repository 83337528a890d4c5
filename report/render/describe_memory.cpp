#include "report/render/describe_memory.h"

#include <map>

#include "report/base/printable.h"
#include "report/base/units.h"
#include "report/model/limits.h"
#include "report/render/describe.h"
#include "report/render/origin.h"

namespace leakline {
namespace {

struct CauseRow {
  std::string_view what;
  std::string_view advice;
};
// By Cause.
constexpr auto kCauseRows = std::to_array<CauseRow>({
    {"freed but not given back to the system",
     "The allocator keeps it. With glibc's, try MALLOC_MMAP_THRESHOLD_=131072 or malloc_trim(0)."},
    {"copied from the parent after fork",
     "Workers write to inherited pages, as reference counts do. Keep the data in arrays, not "
     "lists."},
    {"read in from mapped files",
     "The kernel takes these back when memory is short. madvise(MADV_DONTNEED) drops them sooner."},
    {"that no traced call accounts for",
     "Look for memory that was acquired early and touched late, or that a runtime manages itself."},
    {"that grew and then stayed level",
     "Loaded data and a cache both do that. Check that it was meant to stay."},
    {"of memory that was acquired earlier is being filled",
     "It stops when the buffer is full. Check that all of it fits."},
    {"taken at one moment, far above the usual",
     "If that line runs in every step, look for an unusual input, such as one very long sample."},
    {"at a time waited in a library's reference cycles",
     "Only the library can break them. Calling gc.collect() in the loop frees it sooner."},
    {"more in the runtime's own heap",
     "No line is seen to keep it. A heap also grows with garbage, and a line is judged only after "
     "a collection."},
    {"held by a library's pool, and not handed out",
     "The library keeps it for later. Look for its setting that releases unused memory."},
    {"kept, and the run shows it to be neither a leak nor harmless", ""},
    {"kept for a while, and then released by the program",
     "It is part of the peak. Check that the peak fits."},
    {"of garbage that the runtime has not collected yet",
     "Nothing keeps it, so a later collection frees it. Check that the peak fits."},
});
static_assert(kCauseRows.size() == kCauseNames.size());

// What the first explanation says, for a job that has no finding.
std::string describe_growth_without_leak(const Report& report) {
  const Explanation first = merge_explanations(report).front().sum;
  const auto of_memory = [](const Explanation& explanation) { return explanation.count == 0; };
  if (std::ranges::none_of(report.explanations, of_memory))
    return std::string(row_of(first.kind).in_full) + " rose by " + format_count(first.count);
  if (first.kind == Kind::gpu) return "GPU memory rose by " + format_bytes(first.bytes);
  const int64_t rise = report.memory.end - report.memory.start;
  if (report.memory.is_known && rise >= first.bytes / 2)
    return "memory rose by " + format_bytes(rise);
  return report.memory.is_known ? "memory rose to " + format_bytes(report.memory.peak)
                                : "memory rose";
}

std::string place_of_site(const Report& report, int site) {
  const std::vector<FrameId> path = origins_of(report, {site}).front().path;
  if (path.empty()) return "an unseen call";
  const Frame& frame = report.frames.at(path.front());
  return frame.line > 0 ? frame_place(frame) : short_frame_name(frame);
}

}  // namespace

std::string describe_end(const Report& report, const PostMortem& end) {
  const Process& process = report.processes.at(end.process);
  const std::string who = end.is_the_command ? "the job" : describe_process(report, end.process);
  if (end.limit)
    return who + " ran " + std::string(row_of(*end.limit).reached) +
           on_device(end.refused_site ? report.sites.at(*end.refused_site).device : std::nullopt);
  std::string text = who + " was " + describe_state(process);
  if (process.oom_kills == 0) return text;
  return text + ", out of memory (" + counted(process.oom_kills, "OOM kill", "OOM kills") +
         " in its cgroup)";
}

std::string describe_gpu(const Report& report, const Gpu& gpu) {
  return "GPU " + std::to_string(gpu.device) +
         (report.processes.size() > 1 ? " of " + describe_pids(report, {gpu.process}) : "") + ": " +
         joined({format_bytes(gpu.in_use) + " in use",
                 gpu.reserved == 0 ? "" : format_bytes(gpu.reserved) + " reserved by PyTorch",
                 gpu.capacity == 0 ? "" : format_bytes(gpu.capacity) + " on the card"},
                ", ");
}

std::string headline(const Report& report) {
  const auto leaks = static_cast<int64_t>(report.findings.size());
  // An exec makes a new image, but not a new process.
  int64_t processes = std::ranges::count_if(
      report.processes, [](const Process& process) { return process.state != State::replaced; });
  processes += report.unlisted;
  for (const Folded& folded : report.folded) processes += folded.count;
  std::string text = report.post_mortem ? describe_end(report, *report.post_mortem) : "";
  if (leaks > 0) {
    text = joined({text, counted(leaks, "leak", "leaks")}, "; ");
  } else if (!report.explanations.empty()) {
    text = joined({text, describe_growth_without_leak(report)}, "; ");
    const bool is_in_doubt = !report.explanations.front().to_decide.empty();
    if (!report.post_mortem)
      text += is_in_doubt ? ", which may be a leak," : ", but no leak was found,";
  } else {
    text = joined({text, "no leaks found"}, "; ");
  }
  text += " in " + counted(processes, "process", "processes") + " over " +
          format_duration(report.seconds);
  if (report.at) text += ", at snapshot " + std::to_string(*report.at);
  if (report.at_peak) text += ", at its peak after " + format_duration(report.memory.peak_seconds);
  if (!report.complete) text += " (the trace is incomplete)";
  return text;
}

std::string describe_memory(const Report& report) {
  const Memory& memory = report.memory;
  if (!memory.is_known) return "";
  const bool goes_on = std::ranges::count(report.processes, State::running, &Process::state) != 0;
  const std::string end = report.at ? " at snapshot " + std::to_string(*report.at)
                          : goes_on ? " now"
                                    : " at the end";
  return joined(
      {format_bytes(memory.start) +
           (report.since ? " at snapshot " + std::to_string(*report.since) : " after start-up"),
       format_bytes(memory.peak) + " at the peak",
       report.at_peak ? "" : format_bytes(memory.end) + end},
      ", ");
}

std::string describe_rise(const Report& report) {
  const Memory& memory = report.memory;
  const int64_t rise = memory.end - memory.start;
  if (rise < std::max<int64_t>(4 << 20, memory.start / 50)) return "";
  std::vector<std::string> parts;
  int64_t rest = rise;
  const auto add = [&](int64_t bytes, const std::string& where) {
    if (bytes < rise / 20) return;
    parts.push_back(format_bytes(bytes) + ' ' + where);
    rest -= bytes;
  };
  int64_t other_lines = memory.by_lines;
  for (const Holding& line : memory.lines) {
    add(line.amount.bytes, "at " + place_of_site(report, line.site));
    other_lines -= line.amount.bytes;
  }
  add(other_lines, parts.empty() ? "at many lines" : "at other lines");
  for (const auto& [binary, bytes] : memory.pools) add(bytes, "in " + describe_pool(binary));
  const auto pinner = std::ranges::max_element(report.findings, {}, &Finding::pinned_bytes);
  add(memory.by_allocator,
      pinner != report.findings.end() && pinner->pinned_bytes > 0
          ? "in holes that " + place_of_site(report, pinner->sites.front()) + " pins"
          : "free in the allocator");
  add(memory.by_files, "of code and mapped files");
  add(memory.by_tracer, "in leakline's own records");
  if (rest <= -rise / 20) parts.push_back(format_bytes(-rest) + " less elsewhere");
  add(rest, parts.empty() ? "that could not be put down to a line" : "elsewhere");
  return "up " + format_bytes(rise) + ": " + joined(parts, ", ");
}

std::string describe_pool(const std::string& binary) {
  return "the pool of " + abridged(file_name(binary), 60);
}

std::vector<MergedExplanation> merge_explanations(const Report& report) {
  std::vector<MergedExplanation> merged;
  std::map<std::tuple<Cause, Kind, std::string>, size_t> places;
  for (const Explanation& each : report.explanations) {
    const std::string line =
        each.blame ? describe_frame(report.frames.at(*each.blame)) : each.library;
    const auto [entry, added] = places.try_emplace({each.cause, each.kind, line}, merged.size());
    if (added) {
      merged.push_back({each, {each.process}});
      continue;
    }
    auto& [sum, processes] = merged[entry->second];
    sum.unlisted += each.unlisted;
    // Workers that follow one another do not add up.
    const Process& first = report.processes.at(sum.process);
    const Process& other = report.processes.at(each.process);
    if (other.started < first.ended && first.started < other.ended) {
      sum.bytes += each.bytes;
      sum.count += each.count;
      sum.when_full += each.when_full;
    }
    if (processes.back() != each.process) processes.push_back(each.process);
  }
  return merged;
}

std::string describe_explanation(const Explanation& explanation) {
  const std::string amount =
      explanation.count > 0
          ? describe_amount(explanation.kind, {explanation.count, explanation.bytes})
          : format_bytes(explanation.bytes) + (explanation.kind != Kind::gpu ? ""
                                               : explanation.device ? on_device(explanation.device)
                                                                    : " of GPU memory");
  if (explanation.keeper && explanation.cause == Cause::filling)
    return amount + " so far, and about " +
           (explanation.count > 0 ? describe_amount(explanation.kind, explanation.when_full)
                                  : format_bytes(explanation.when_full.bytes)) +
           " when full";
  return amount + ' ' + std::string(kCauseRows[static_cast<size_t>(explanation.cause)].what);
}

std::string how_to_accept(const Report& report, const Explanation& explanation) {
  const std::vector<FrameId>& stack = report.sites.at(explanation.site.value()).stack;
  if (!explanation.blame && stack.empty())
    return "If it is meant to stay, accept it with --baseline.";
  const Frame& frame = report.frames.at(explanation.blame ? *explanation.blame : stack.front());
  const std::string pattern =
      frame.line > 0 && !frame.file.empty()
          ? std::string(file_name(frame.file)) + ':' + std::to_string(frame.line)
      : frame.function.empty() ? std::string(file_name(frame.module))
                               : frame.function;
  return "If it is meant to stay, use --baseline, or put this in a --suppressions file:  growing:" +
         printable(pattern);
}

std::string advice_for(const Explanation& explanation) {
  if (explanation.threads > 0)
    return "glibc gives threads arenas of their own, and " + format_count(explanation.threads) +
           " threads allocate here. Try MALLOC_ARENA_MAX=1, or jemalloc.";
  if (explanation.cause == Cause::pool_held && explanation.kind == Kind::gpu)
    return "Sizes vary, so cached blocks do not fit. Try "
           "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or pad to a few shapes.";
  return std::string(kCauseRows[static_cast<size_t>(explanation.cause)].advice);
}

}  // namespace leakline
