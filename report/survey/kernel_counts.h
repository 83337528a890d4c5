// What the kernel counts of one process, at each of a survey's readings. It serves any language.
#pragma once

#include <map>

#include "report/model/report.h"

namespace leakline {

// A number of things with names, such as descriptors.
struct NamedCounts {
  std::vector<Point> counts;

  // What it had at its most, and did not have at first.
  [[nodiscard]] std::vector<NameGroup> new_names() const;
  void add(double seconds, std::vector<std::string> names);

 private:
  std::vector<std::string> first_;
  std::vector<std::string> at_most_;
};

// The files in the process's /dev/shm that its user owns, whichever program has made them.
std::vector<std::string> files_in_shm_of(int pid);

class KernelCounts {
 public:
  explicit KernelCounts(int its_pid);

  enum class Fate : uint8_t { running, ended, replaced };
  Fate read(double seconds);
  // Leaves out the readings of its teardown, once it has ended.
  void trim();

  int pid;
  std::vector<std::string> command;
  std::vector<int> children;          // at the last reading
  std::vector<Point> resident;        // bytes, without the files that it maps
  std::vector<Point> shared;          // the part of that which is shared memory
  std::map<Kind, NamedCounts> named;  // descriptors, mappings of files, segments, threads, children

 private:
  std::vector<std::string> identity_;
};

}  // namespace leakline
