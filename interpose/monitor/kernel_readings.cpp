#include "interpose/monitor/kernel_readings.h"

#include <sys/resource.h>

#include "interpose/ledger/file.h"
#include "interpose/sys/files.h"
#include "interpose/sys/memory.h"
#include "interpose/sys/residency.h"

namespace leakline {
namespace {

float bytes_after(std::string_view text, std::string_view label) {
  return static_cast<float>(sys::number_after(text, label).value_or(0)) * 1024;
}

}  // namespace

// gVisor gives only the sum, which then stands for anonymous memory.
void read_resident(format::Pulse& pulse) {
  bool has_parts = false;
  float sum = 0;
  sys::for_each_line("/proc/thread-self/status", [&](std::string_view line) {
    has_parts = has_parts || line.starts_with("RssAnon:");
    if (line.starts_with("VmRSS:")) sum = bytes_after(line, ":");
    if (line.starts_with("RssAnon:")) pulse.anonymous = bytes_after(line, ":");
    if (line.starts_with("VmHWM:")) pulse.highest = bytes_after(line, ":");
    if (line.starts_with("RssFile:")) pulse.file = bytes_after(line, ":");
    if (line.starts_with("RssShmem:")) pulse.shared = bytes_after(line, ":");
  });
  if (has_parts || sum == 0) return;
  pulse.anonymous = sum;
  ledger::add_trait(format::kOnlyTotalMemory);
}

float own_resident_bytes() {
  size_t bytes = 0;
  for (const sys::Region& region : sys::own_regions()) {
    const uintptr_t begin = region.begin.load(kAcquire);
    if (begin >= arch::kPage) bytes += sys::resident_bytes({begin, begin + region.bytes});
  }
  return static_cast<float>(bytes);
}

// A loop may go on without any call that we see, and only the CPU time and the number of waits then
// tell it from a process that is idle.
void read_effort(format::Pulse& pulse) {
  rusage usage{};
  sys::call(SYS_getrusage, RUSAGE_SELF, &usage);
  pulse.cpu_seconds = static_cast<float>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                      static_cast<float>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6F;
  pulse.waits = static_cast<float>(usage.ru_nvcsw);
}

}  // namespace leakline
