#include "report/analyze/job/complaints.h"

namespace leakline {

void Complaints::add(const std::string& what, const Process& process) {
  Entry& entry = entries_[what];
  if (entry.count++ == 0)
    entry.first = (process.pid == 0 ? "a process" : "pid " + std::to_string(process.pid)) + " (" +
                  (process.command.empty() ? "?" : process.command[0]) + ")";
}

std::vector<std::string> Complaints::sentences() const {
  std::vector<std::string> result;
  for (const auto& [what, entry] : entries_) {
    result.push_back(entry.first +
                     (entry.count > 1 ? " and " + std::to_string(entry.count - 1) + " more" : "") +
                     ": " + what);
  }
  return result;
}

void complain_of_ledger(const Ledger& ledger, const Process& process, Complaints& problems,
                        Complaints& warnings) {
  const std::initializer_list<std::pair<uint32_t, const char*>> troubles = {
      {format::kNoSpace,
       "the ledger could not grow, so some resources are missing or have no stack"},
      {format::kNoMemory,
       "leakline ran out of memory, so some resources are missing or have no stack"},
      {format::kHeapHidden,
       "the heap is not traced, because the program or an earlier preload defines malloc; "
       "put libleakline.so first in LD_PRELOAD"},
      {format::kOtherNamespace,
       "libraries that were loaded by dlmopen have a libc of their own, and are not traced"},
      {format::kScanFailed, "the search for lost blocks could not run"},
      {format::kLostChild, "a forked child could not make its ledger, and ran untraced"},
      {~(format::kFirstUnknownTrouble - 1),
       "a later leakline noted a fault that this one does not know"},
      {format::kFolderGone,
       "the trace folder was deleted while the job ran, so other processes may be missing"}};
  for (const auto& [trouble, text] : troubles) {
    if ((ledger.troubles & trouble) != 0) problems.add(text, process);
  }
  if ((ledger.troubles & format::kNoUnwinder) != 0) {
    warnings.add(
        "libunwind could not be loaded, so stacks rest on frame pointers and may be cut short",
        process);
  }
  if (ledger.has(format::kOnlyTotalMemory)) {
    warnings.add(
        "the kernel tells only the sum of resident memory, so shared pages and what libraries hold "
        "in their own mappings are unknown",
        process);
  }
  if (ledger.has(format::kUnknownCudaCall)) {
    warnings.add(
        "some calls of this CUDA driver have a form that leakline does not know, and are not seen",
        process);
  }
  if ((ledger.troubles & format::kLibcUnpatched) != 0) {
    warnings.add("calls through RTLD_DEEPBIND or dlsym on a handle are not seen", process);
  }
  for (const auto& [language, name] : {std::pair{Language::python, "Python"},
                                       {Language::jvm, "JVM"},
                                       {Language::julia, "Julia"}}) {
    if (ledger.has_unknown_version_of(language)) {
      warnings.add(std::string("unknown ") + name + " version, so stacks have native frames only",
                   process);
    }
  }
  if (ledger.has(format::kLostJavaSampler))
    warnings.add("a profiler has the JVM's sampler of allocations, so the Java heap is not judged",
                 process);
  for (size_t pool = 1; pool < kPoolNames.size(); ++pool) {
    if (ledger.has(format::unknown_version_of(static_cast<Pool>(pool))))
      warnings.add("unknown version of " + std::string(kPoolNames[pool]) +
                       ", so its pool is judged by resident pages and its blocks have no lines",
                   process);
  }
}

}  // namespace leakline
