#include "report/symbolize/symbolizer.h"

namespace leakline {

Binary& Binaries::operator[](const Source& module) {
  std::unique_ptr<Binary>& binary = open_[module];
  if (!binary) {
    if (progress_) progress_(module.path);
    binary = std::make_unique<Binary>(module, paths_);
  }
  return *binary;
}

Symbolizer::Symbolizer(const Stacks& stacks, Binaries& binaries, std::string ownership_rules,
                       const std::vector<Look>& looks)
    : stacks_(stacks),
      binaries_(binaries),
      ownership_(stacks.sources(), std::move(ownership_rules)),
      resolved_(stacks.sources().size()) {
  for (const Source& source : stacks.sources()) {
    may_be_own_.push_back(source.language != Language::native || ownership_.may_be_own(source));
    parts_.push_back(part_of(source));
  }
  for (const Look& look : looks) {
    for (const auto& [file, cell] : look.notebook) {
      notebook_[file].number = cell.number;
      notebook_[file].lines.insert(cell.lines.begin(), cell.lines.end());
    }
  }
}

void Symbolizer::add_notebook(Frame& frame) const {
  const auto cell = notebook_.find(frame.file);
  if (cell == notebook_.end()) return;
  frame.cell = cell->second.number;
  if (cell->second.lines.contains(frame.line)) frame.source = cell->second.lines.at(frame.line);
}

std::vector<Frame> Symbolizer::resolve(const StackNode& node) {
  const Source& source = stacks_.sources()[node.source];
  std::vector<Frame> frames(1);
  if (source.language != Language::native) {
    frames[0].function = source.function;
    frames[0].file = source.path;
    frames[0].line = static_cast<int>(std::min<uint64_t>(node.place, INT32_MAX));
    frames[0].language = source.language;
    add_notebook(frames[0]);
    return frames;
  }
  if (source.path.starts_with('/') && !source.path.ends_with("/linux-vdso.so.1")) {
    Binary& binary = binaries_[source];
    frames = binary.frames_at(node.place);
    if (!binary.problem().empty()) warnings_.insert(source.path + " " + binary.problem());
  }
  for (Frame& frame : frames) {
    frame.module = source.path;
    frame.offset = node.place - 1;
    if (frame.file.ends_with(".jl")) frame.language = Language::julia;
  }
  return frames;
}

const std::vector<FrameId>& Symbolizer::frames_of(const StackNode& node) {
  const auto [entry, added] = resolved_[node.source].try_emplace(node.place);
  if (!added) return entry->second;
  for (Frame& frame : resolve(node)) {
    frame.own = may_be_own(node.source) && ownership_.is_own(frame);
    entry->second.push_back(frames_.size());
    frames_.push_back(std::move(frame));
  }
  return entry->second;
}

std::vector<FrameId> Symbolizer::stack_of(uint32_t node, bool with_libraries) {
  std::vector<FrameId> stack;
  for (; node != 0; node = stacks_.nodes()[node].caller) {
    const StackNode& frame = stacks_.nodes()[node];
    if (!with_libraries && !may_be_own(frame.source)) continue;
    const std::vector<FrameId>& ids = frames_of(frame);
    // Like malloc, operator new is the call itself and no part of the stack.
    const bool is_new = part(frame.source) == Part::cpp_library &&
                        frames_[ids.back()].function.starts_with("operator new");
    if (!stack.empty() || !is_new) stack.insert(stack.end(), ids.begin(), ids.end());
  }
  return stack;
}

}  // namespace leakline
