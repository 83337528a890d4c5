#include "report/keepers/python/frames.h"

#include <algorithm>
#include <climits>
#include <utility>

#include "interpose/format/python_lines.h"
#include "report/base/words.h"

namespace leakline {
namespace {

constexpr Address kReferenceTags = 3;

}  // namespace

std::vector<Address> PythonFrames::read_chain(Address thread_state) {
  constexpr size_t kMostFrames = 2048;
  const auto read_anew = [&](Address address) {
    memory_.forget(address, kWord);
    return memory_.read(address);
  };
  Address frame =
      layout_.thread_frame != 0
          ? read_anew(thread_state + layout_.thread_frame)
          : read_anew(read_anew(thread_state + layout_.thread_cframe) + layout_.cframe_frame);
  std::vector<Address> frames;
  for (; frame != 0 && frames.size() < kMostFrames;
       frame = read_anew(frame + layout_.frame_previous))
    frames.push_back(frame);
  return frames;
}

// The thread runs on, and may overwrite a link between frames before we have read it. So the chain
// is read until two readings end at the same frame, which is then the outermost.
std::vector<Address> PythonFrames::of_thread(Address thread_state) {
  constexpr int kMostAttempts = 6;
  std::vector<Address> frames = read_chain(thread_state);
  for (int attempt = 1; attempt < kMostAttempts; ++attempt) {
    const std::vector<Address> before = std::exchange(frames, read_chain(thread_state));
    if (before.empty() ? frames.empty() : !frames.empty() && before.back() == frames.back()) break;
  }
  std::ranges::reverse(frames);
  return frames;
}

// A generator's frame is embedded at its end. We find it by its pointer to a code object.
Address PythonFrames::of_generator(Address generator, const PythonType& type) {
  for (size_t offset = python_.header + 5 * kWord; offset < type.size + 8 * kWord;
       offset += kWord) {
    if (python_.is_code(memory_.read(generator + offset) & ~kReferenceTags))
      return generator + offset - layout_.frame_code;
  }
  return 0;
}

std::pair<Address, Address> PythonFrames::of_frame_object(Address object) {
  if (layout_.minor <= 10) return {object, memory_.read(object + layout_.frame_previous)};
  return {memory_.read(object + python_.header + kWord), memory_.read(object + python_.header)};
}

Address PythonFrames::code_of(Address frame) {
  const Address code = memory_.read(frame + layout_.frame_code) & ~kReferenceTags;
  return python_.is_code(code) ? code : 0;
}

Address PythonFrames::globals_of(Address frame) {
  return memory_.read(frame + (layout_.minor <= 10 ? 48 : layout_.minor == 11 ? 8 : 24));
}

Address PythonFrames::variable_of(Address frame, size_t index) {
  return memory_.read(frame + layout_.frame_locals + index * kWord) & ~kReferenceTags;
}

std::string PythonFrames::file_of(Address code) {
  return python_.text_of(memory_.read(code + layout_.code_file), PATH_MAX);
}

int PythonFrames::line_of(Address frame, Address code) {
  constexpr size_t kLongestTable = 1 << 20;
  const Address bytes = memory_.read(code + layout_.code_lines);
  const auto table = memory_.read_array<uint8_t>(
      bytes + layout_.bytes_data,
      std::min(memory_.read(bytes + layout_.bytes_size), kLongestTable));
  const int first = std::clamp(memory_.read<int32_t>(code + layout_.code_first_line), 0, 1 << 28);
  const int64_t index = memory_.read<int32_t>(frame + layout_.frame_position);
  if (layout_.minor <= 9) return python::line_in_lnotab(table, first, index);
  if (layout_.minor == 10) return python::line_in_linetable(table, first, 2 * index);
  Address bytecode = code + layout_.code_bytecode;
  if (const uint32_t copy =
          layout_.code_copies == 0 ? 0 : memory_.read<uint32_t>(frame + layout_.frame_code_copy))
    bytecode = memory_.read(memory_.read(code + layout_.code_copies) + kWord * (1 + copy));
  return python::line_in_locations(
      table, first,
      static_cast<int32_t>(memory_.read(frame + layout_.frame_position) - bytecode) / 2);
}

Scope PythonFrames::scope_of(Address frame, Address code) {
  Scope scope = {.file = file_of(code),
                 .function = python_.text_of(memory_.read(code + layout_.code_name)),
                 .line = line_of(frame, code)};
  scope.name = scope.function + (scope.function.starts_with('<') ? " at " : "() at ") +
               std::string(file_name(scope.file)) + ':' + std::to_string(scope.line);
  return scope;
}

std::vector<Address> PythonFrames::variables_of(Address code, bool only_free) {
  constexpr size_t kMostVariables = 4096;
  std::vector<Address> names;
  const Address file = code + layout_.code_file;
  // Before 3.11 there are three tuples: of locals, of free variables and of cells.
  const std::vector<Address> slots = layout_.minor >= 11 ? std::vector{file - 2 * kWord}
                                     : only_free         ? std::vector{code + 80}
                                                 : std::vector{code + 72, code + 88, code + 80};
  for (const Address slot : slots) {
    const Address tuple = memory_.read(slot);
    const PythonType* type = python_.type_of(tuple);
    if (type == nullptr || type->family != Family::tuple) continue;
    python_.for_each_item(tuple, *type, [&](Address name) {
      names.push_back(name);
      return names.size() < kMostVariables;
    });
  }
  return names;
}

}  // namespace leakline
