#include "report/analyze/findings/stack_packages.h"

#include "report/knowledge/libraries.h"

namespace leakline {

std::string StackPackages::function_of(const Package& package) const {
  std::string name;
  const bool is_entry = is_called_directly && beneath.back().package->name == package.name;
  for (const PackageFrame& frame : beneath) {
    if (frame.package->name == package.name && frame.source->language == Language::python &&
        !is_plumbing(frame.source->function) && (is_entry || name.empty()))
      name = frame.source->function;
  }
  return name;
}

std::optional<StackPackages> packages_on(const Job& job, uint32_t stack) {
  const std::vector<StackNode>& nodes = job.trace.stacks.nodes();
  const std::optional<FrameId> line = job.facts.blame(stack);
  if (!line || !job.facts.has_python(stack)) return std::nullopt;
  StackPackages found;
  found.user_calls_c = job.symbolizer.frames()[*line].language != Language::python;
  bool is_beneath = true;
  bool is_innermost = true;
  bool is_in_c_call = false;
  for (; stack != 0 && !found.outer_line; stack = nodes[stack].caller) {
    const Source& source = job.trace.stacks.sources()[nodes[stack].source];
    const Part part = job.symbolizer.part(nodes[stack].source);
    if (part == Part::libc || part == Part::cpp_library) continue;
    if (std::exchange(is_innermost, false)) found.ends_in_interpreter = part == Part::python;
    if (source.language == Language::python && job.symbolizer.is_own_python_file(source.path)) {
      // The user's functions may call each other before a library comes between.
      if (!found.around.empty()) found.outer_line = job.facts.blame(stack);
      found.line_is_called_by_user |= !is_beneath && found.around.empty();
      found.user_calls_c |= std::exchange(is_beneath, false) && is_in_c_call;
      continue;
    }
    if (part == Part::python) continue;
    const Package& package = job.packages.of(source.path);
    const bool is_interface = is_foreign_function_interface(source.path);
    const bool is_library = !package.name.empty() && package.name != "cpython" && !is_interface;
    if (is_library) (is_beneath ? found.beneath : found.around).push_back({&package, &source});
    if (!is_beneath) continue;
    // If a library wraps C through ctypes, the call is that library's and not the user's.
    is_in_c_call = is_interface || (is_in_c_call && !is_library);
    found.has_standard_library |= package.name == "cpython";
    if (!package.name.empty()) found.is_called_directly = is_library;
  }
  return found;
}

}  // namespace leakline
