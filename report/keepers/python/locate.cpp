#include "report/keepers/python/locate.h"

#include <fcntl.h>
#include <gelf.h>

#include <algorithm>
#include <sstream>

#include "report/base/words.h"
#include "report/trace/kernel.h"

namespace leakline {
namespace {

using Exports = std::map<std::string, Address, std::less<>>;

// The names that start with Py or _Py, at their addresses in the process.
Exports python_exports_of(const fs::path& path, Address mapped_at) {
  elf_version(EV_CURRENT);
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(file.get(), ELF_C_READ, nullptr),
                                                     elf_end);
  Exports exports;
  GElf_Ehdr header{};
  if (gelf_getehdr(elf.get(), &header) == nullptr) return exports;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    GElf_Shdr table{};
    if (gelf_getshdr(section, &table) == nullptr || table.sh_type != SHT_DYNSYM) continue;
    Elf_Data* symbols = elf_getdata(section, nullptr);
    GElf_Sym symbol{};
    for (int index = 0; gelf_getsym(symbols, index, &symbol) != nullptr; ++index) {
      const char* text = elf_strptr(elf.get(), table.sh_link, symbol.st_name);
      const std::string_view name = text == nullptr ? "" : text;
      if (symbol.st_shndx != SHN_UNDEF && (name.starts_with("Py") || name.starts_with("_Py")))
        exports.emplace(name, symbol.st_value + (header.e_type == ET_DYN ? mapped_at : 0));
    }
  }
  return exports;
}

// A file that was replaced, as by an upgrade, can still be opened through the process.
fs::path path_to(int pid, const Region& image, bool is_executable) {
  if (is_executable) return proc_folder(pid) / "exe";
  if (!image.name.ends_with(" (deleted)")) return proc_folder(pid) / ("root" + image.name);
  std::ostringstream range;
  range << std::hex << image.begin << '-' << image.end;
  return proc_folder(pid) / "map_files" / range.str();
}

// Before 3.11 no variable has the version, and the file may have any name. Each release added
// functions, though.
uint64_t minor_version_of(ProcessMemory& memory, const Exports& exports) {
  constexpr uint64_t kFirstCandidate = 0xc;
  const auto variable = exports.find("Py_Version");
  if (variable == exports.end())
    return exports.contains("Py_NewRef")       ? 10
           : exports.contains("PyCMethod_New") ? 9
           : exports.contains("PyConfig_Read") ? 8
                                               : 0;
  const uint64_t version = memory.read_constant(variable->second);
  // Alphas and betas give 0, since layouts may change until the first release candidate.
  return version >> 24 == 3 && (version >> 4 & 0xf) >= kFirstCandidate ? version >> 16 & 0xff : 0;
}

}  // namespace

std::optional<FoundPython> locate_python(ProcessMemory& memory) {
  std::error_code error;
  const std::string executable = fs::read_symlink(proc_folder(memory.pid()) / "exe", error);
  FoundPython found = {{.has_glibc_heap = 1}};
  Exports of_executable;
  Exports of_library;
  std::string library;
  for (const Region& region : memory.regions()) {
    const std::string_view name = file_name(region.name);
    if (region.offset != 0) continue;
    if (region.name == executable && of_executable.empty())
      of_executable = python_exports_of(path_to(memory.pid(), region, true), region.begin);
    if (name.starts_with("libpython") && !of_library.contains("_PyRuntime")) {
      library = region.name;
      of_library = python_exports_of(path_to(memory.pid(), region, false), region.begin);
    }
    for (const char* allocator : {"libjemalloc", "libtcmalloc", "libmimalloc"})
      found.guide.has_glibc_heap &= name.starts_with(allocator) ? 0 : 1;
  }
  found.binary = of_executable.contains("Py_GetVersion") ? executable : library;
  if (found.binary.empty()) return std::nullopt;
  // A variable that the executable has too is a copy, which the library then uses.
  Exports& exports = of_executable;
  exports.merge(of_library);
  if (exports.empty())
    throw Unreadable(library + " cannot be opened, and it has the addresses that a look needs");
  const Address runtime = exports["_PyRuntime"];
  const auto word_at = [&](size_t offset) { return memory.read(runtime + offset); };
  const auto layout = python::layout_of(minor_version_of(memory, exports), word_at);
  found.guide.code_type = exports["PyCode_Type"];
  // Builds that trace references have longer objects.
  if (!layout ||
      memory.read_text(memory.read(found.guide.code_type + layout->type_name), 8) != "code")
    throw Unreadable("its Python is no release of CPython 3.8 to 3.15, or is still starting");
  // In _PyRuntime the pointer to the main interpreter follows that to the newest one, whose offset
  // CPython publishes from 3.13.
  found.guide.python = *layout;
  found.guide.interpreter = word_at(layout->minor <= 10   ? 40
                                    : layout->minor <= 12 ? 48
                                                          : word_at(40) + kWord);
  if (found.guide.interpreter == 0) return std::nullopt;
  return found;
}

}  // namespace leakline
