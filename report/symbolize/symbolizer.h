// Turns stack nodes into frames, opening each binary only when one of its frames is asked for.
#pragma once

#include <functional>
#include <set>
#include <unordered_map>

#include "report/symbolize/binary.h"
#include "report/symbolize/ownership.h"
#include "report/trace/looks.h"
#include "report/trace/stacks.h"

namespace leakline {

// Outlives a report, so that a live view need not read the binaries again.
class Binaries {
 public:
  using Progress = std::function<void(std::string_view path)>;
  explicit Binaries(SearchPaths paths = {}, Progress progress = {})
      : paths_(std::move(paths)), progress_(std::move(progress)) {}
  Binary& operator[](const Source& module);

 private:
  SearchPaths paths_;
  Progress progress_;
  std::map<Source, std::unique_ptr<Binary>> open_;
};

class Symbolizer {
 public:
  Symbolizer(const Stacks& stacks, Binaries& binaries, std::string ownership_rules,
             const std::vector<Look>& looks = {});

  // Innermost first: one frame, and those that were inlined into it.
  const std::vector<FrameId>& frames_of(const StackNode& node);
  // Without libraries it leaves out the native frames that cannot be the user's.
  std::vector<FrameId> stack_of(uint32_t node, bool with_libraries = true);
  // For a line that is on no stack.
  FrameId add_frame(const Frame& frame) {
    frames_.push_back(frame);
    return frames_.size() - 1;
  }

  [[nodiscard]] bool may_be_own(uint32_t source) const { return may_be_own_[source]; }
  [[nodiscard]] bool is_own_python_file(const std::string& path) const {
    return ownership_.is_own({.file = path, .language = Language::python});
  }
  // Gives a frame in a notebook the number of its cell and its text.
  void add_notebook(Frame& frame) const;
  [[nodiscard]] Part part(uint32_t source) const { return parts_[source]; }
  [[nodiscard]] const std::vector<Frame>& frames() const { return frames_; }
  [[nodiscard]] const std::set<std::string>& warnings() const { return warnings_; }

 private:
  std::vector<Frame> resolve(const StackNode& node);

  const Stacks& stacks_;
  Binaries& binaries_;
  Ownership ownership_;
  std::vector<bool> may_be_own_;
  std::vector<Part> parts_;
  std::map<std::string, NotebookCell> notebook_;
  std::vector<std::unordered_map<uint64_t, std::vector<FrameId>>> resolved_;  // by source and place
  std::vector<Frame> frames_;
  std::set<std::string> warnings_;
};

}  // namespace leakline
