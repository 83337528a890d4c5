#include "report/keepers/python/notebook.h"

namespace leakline {

std::map<std::string, NotebookCell> read_notebook(ProcessMemory& memory, PythonObjects& python,
                                                  const Stacks& stacks) {
  constexpr size_t kLongestText = 4096;
  const Address modules = python.modules();
  const auto global = [&](const char* module, const char* name) {
    const Address object = python.entry(modules, module);
    return object == 0 ? 0 : python.entry(python.parts_of_module(object).first, name);
  };
  const auto item = [&](Address sequence, uint64_t index) {
    Address found = 0;
    const Family family = python.family_of(sequence);
    if (family != Family::list && family != Family::tuple) return found;
    python.for_each_item(sequence, *python.type_of(sequence), [&](Address each) {
      if (index == 0) found = each;
      return index-- != 0;
    });
    return found;
  };
  // A bound method has its function and then its object.
  const Address method = global("__main__", "get_ipython");
  const Address shell = method == 0 ? 0 : memory.read(method + python.header + kWord);
  const Address numbers = python.attribute(python.attribute(shell, "compile"), "_filename_map");
  std::map<std::string, NotebookCell> cells;
  if (python.family_of(numbers) != Family::dict) return cells;
  size_t left = 1 << 16;
  python.for_each_entry(numbers, [&](Address file, Address number) {
    cells[python.text_of(file, kLongestText)].number =
        static_cast<int>(python.value_of(number).value_or(0));
    return --left != 0;
  });
  // linecache has a tuple for each file, whose third item is the list of its lines.
  const Address cache = global("linecache", "cache");
  std::map<uint32_t, Address> texts;
  for (const StackNode& node : stacks.nodes()) {
    const Source& source = stacks.sources()[node.source];
    const auto cell = source.language == Language::python ? cells.find(source.path) : cells.end();
    if (cell == cells.end() || node.place == 0 ||
        cell->second.lines.contains(static_cast<int>(node.place)))
      continue;
    if (!texts.contains(node.source))
      texts[node.source] = item(python.entry(cache, source.path), 2);
    const std::string text = python.text_of(item(texts[node.source], node.place - 1), kLongestText);
    cell->second.lines[static_cast<int>(node.place)] = text.substr(0, text.find('\n'));
  }
  return cells;
}

}  // namespace leakline
