#include "report/symbolize/binary.h"

#include <dwarf.h>
#include <sys/stat.h>

#include <cstring>

#include "report/symbolize/demangle.h"

namespace leakline {
namespace {

std::string_view text_of(Dwarf_Die& die, unsigned attribute) {
  Dwarf_Attribute found;
  const char* text = dwarf_formstring(dwarf_attr_integrate(&die, attribute, &found));
  return text == nullptr ? "" : text;
}

Dwarf_Word number_of(Dwarf_Die& die, unsigned attribute) {
  Dwarf_Attribute found;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&die, attribute, &found), &value);
  return value;
}

// A C++ function with internal linkage has its full name only in the symbol table.
std::string function_name(Dwarf_Die& die, std::string_view symbol) {
  for (const std::string_view mangled :
       {text_of(die, DW_AT_linkage_name), text_of(die, DW_AT_MIPS_linkage_name), symbol}) {
    if (mangled.starts_with("_Z")) return demangled(mangled);
  }
  std::string_view name = text_of(die, DW_AT_name);
  if (name.ends_with(';')) name.remove_suffix(1);  // Julia marks inlined functions so
  return name.empty() ? demangled(symbol) : std::string(name);
}

std::string source_path(Dwarf_Die& unit, const char* file) {
  if (file == nullptr) return "";
  return (fs::path(text_of(unit, DW_AT_comp_dir)) / file).lexically_normal();
}

std::string hex(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes)
    text += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
  return text;
}

bool has_debug_section(Elf* elf) {
  size_t names = 0;
  if (elf == nullptr || elf_getshdrstrndx(elf, &names) != 0) return false;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    const char* name = gelf_getshdr(section, &header) == nullptr
                           ? nullptr
                           : elf_strptr(elf, names, header.sh_name);
    if (name != nullptr && header.sh_type != SHT_NOBITS &&
        std::string_view(name).ends_with("debug_info"))
      return true;
  }
  return false;
}

}  // namespace

Binary::Binary(const Source& module, const SearchPaths& paths) {
  std::vector<std::string> debug_roots = paths.debug_folders;
  if (!paths.sysroot.empty()) debug_roots.push_back(fs::absolute(paths.sysroot + "/usr/lib/debug"));
  debug_roots.emplace_back("/usr/lib/debug");
  debug_path_ = ":.debug";
  for (const std::string& root : debug_roots) debug_path_ += ":" + fs::absolute(root).string();
  debug_path_pointer_ = debug_path_.data();
  callbacks_ = {dwfl_build_id_find_elf, dwfl_standard_find_debuginfo, dwfl_offline_section_address,
                &debug_path_pointer_};

  problem_ = "is missing";
  bool found = (!paths.sysroot.empty() && open(paths.sysroot + module.path, module, false)) ||
               open(module.path, module, true);
  const std::string id = hex(module.build_id);
  for (const fs::path root : debug_roots) {
    const fs::path name = fs::path(module.path).filename();
    if (id.size() > 2)
      found = found ||
              open(root / ".build-id" / id.substr(0, 2) / (id.substr(2) + ".debug"), module, false);
    found = found || open(root / name, module, false) ||
            open((root / name).concat(".debug"), module, false);
  }
  if (!found) {
    problem_ += ", so its frames show as offsets";
    return;
  }
  problem_.clear();
  index();
  check_debug_information();
}

bool Binary::open(const std::string& path, const Source& module, bool is_original) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  problem_ = module.build_id.empty() ? "has changed since the trace"
                                     : "was rebuilt since the trace (its build id differs)";
  session_.reset(dwfl_begin(&callbacks_));
  Dwfl_Module* opened = dwfl_report_elf(session_.get(), "", path.c_str(), -1, 0, true);
  dwfl_report_end(session_.get(), nullptr, nullptr);
  if (opened == nullptr || dwfl_module_getelf(opened, &elf_bias_) == nullptr) return false;
  const unsigned char* id = nullptr;
  GElf_Addr ignored = 0;
  const int length =
      std::clamp<int>(dwfl_module_build_id(opened, &id, &ignored), 0, format::kMaxBuildId);
  if (std::string(id, id + length) != module.build_id) return false;
  // Copying a file changes its modification time, so a copy is accepted by its size alone.
  const int64_t modified_ns = status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
  if (length == 0 &&
      (status.st_size != module.file_size || (is_original && modified_ns != module.modified_ns)))
    return false;
  module_ = opened;
  return true;
}

// libdw's own lookups are linear, and miss the units of compilers that write no .debug_aranges.
void Binary::index() {
  for (int index = 1, count = dwfl_module_getsymtab(module_); index < count; ++index) {
    GElf_Sym symbol;
    GElf_Addr address = 0;
    const char* name =
        dwfl_module_getsym_info(module_, index, &symbol, &address, nullptr, nullptr, nullptr);
    if (name == nullptr || GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_size == 0)
      continue;
    symbols_.push_back({address, address + symbol.st_size, name});
  }
  // Of several names for one function, the one with the fewest leading underscores is sorted last,
  // which is the one that a lookup finds.
  std::ranges::sort(symbols_, [](const auto& a, const auto& b) {
    return a.begin != b.begin ? a.begin < b.begin
                              : std::strspn(a.item, "_") > std::strspn(b.item, "_");
  });
  for (Dwarf_Die* unit = nullptr;
       (unit = dwfl_module_nextcu(module_, unit, &dwarf_bias_)) != nullptr;) {
    add_ranges(*unit, units_);
  }
  std::ranges::sort(units_, {}, &Range<Dwarf_Die>::begin);
}

void Binary::check_debug_information() {
  if (!units_.empty() || dwfl_module_getdwarf(module_, &dwarf_bias_) != nullptr) return;
  const std::string why = dwfl_errmsg(-1);
  const char* debug_file = nullptr;
  dwfl_module_info(module_, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, &debug_file);
  if (debug_file != nullptr || has_debug_section(dwfl_module_getelf(module_, &elf_bias_))) {
    problem_ = "has debug information that this libdw cannot read (" + why +
               "), so its frames have no lines; if it is compressed with zstd, run objcopy "
               "--decompress-debug-sections on it";
  }
}

// With -gsplit-dwarf a unit keeps only its lines, and its functions are in a .dwo file.
Dwarf_Die Binary::split_part_of(Dwarf_Die unit) {
  uint8_t type = 0;
  Dwarf_Die split{};
  if (dwarf_cu_info(unit.cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr) != 0 ||
      type != DW_UT_skeleton)
    return unit;
  if (split.cu != nullptr) return split;
  problem_ =
      "has split debug information whose .dwo file is missing or cannot be read, so "
      "inlined code may show the wrong line";
  return unit;
}

template <class Item>
const Item* Binary::find(const std::vector<Range<Item>>& sorted, uint64_t address) {
  const auto after = std::ranges::upper_bound(sorted, address, {}, &Range<Item>::begin);
  return after != sorted.begin() && address < std::prev(after)->end ? &std::prev(after)->item
                                                                    : nullptr;
}

void Binary::add_ranges(Dwarf_Die die, std::vector<Range<Dwarf_Die>>& ranges) {
  Dwarf_Addr base = 0;
  Dwarf_Addr begin = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &begin, &end)) > 0;) {
    // The linker moves discarded code to address 0 or 1.
    if (begin > 1 && begin < end) ranges.push_back({begin, end, die});
  }
}

// Functions also nest in namespaces, classes and, as lambdas do, other functions.
void Binary::add_functions(Dwarf_Die parent, std::vector<Range<Dwarf_Die>>& ranges, int depth) {
  constexpr int kDeepest = 64;
  Dwarf_Die die;
  for (int end = dwarf_child(&parent, &die); end == 0 && depth < kDeepest;
       end = dwarf_siblingof(&die, &die)) {
    const int tag = dwarf_tag(&die);
    if (tag == DW_TAG_subprogram) add_ranges(die, ranges);
    if (tag != DW_TAG_inlined_subroutine && dwarf_haschildren(&die) > 0)
      add_functions(die, ranges, depth + 1);
  }
}

// Outermost first.
std::vector<Dwarf_Die> Binary::functions_at(Dwarf_Die unit, uint64_t address) {
  const auto [entry, added] = functions_by_unit_.try_emplace(unit.cu);
  if (added) {
    add_functions(unit, entry->second, 0);
    std::ranges::sort(entry->second, {}, &Range<Dwarf_Die>::begin);
  }
  const Dwarf_Die* function = find(entry->second, address);
  if (function == nullptr) return {};
  std::vector<Dwarf_Die> chain = {*function};
  Dwarf_Die die = *function;
  for (int end = dwarf_child(&die, &die); end == 0;) {
    const bool inside = dwarf_haspc(&die, address) > 0;
    if (inside && dwarf_tag(&die) == DW_TAG_inlined_subroutine) chain.push_back(die);
    end = inside ? dwarf_child(&die, &die) : dwarf_siblingof(&die, &die);
  }
  return chain;
}

std::vector<Frame> Binary::frames_at(uint64_t return_address) {
  Frame frame;
  if (module_ == nullptr) return {frame};
  const uint64_t call = return_address - 1 + elf_bias_;
  const char* const* found = find(symbols_, call);
  const std::string_view symbol = found == nullptr ? "" : *found;
  const Dwarf_Die* found_unit = find(units_, call - dwarf_bias_);
  frame.function = demangled(symbol);
  if (found_unit == nullptr) return {frame};

  Dwarf_Die unit = *found_unit;
  if (Dwarf_Line* line = dwarf_getsrc_die(&unit, call - dwarf_bias_)) {
    frame.file = source_path(unit, dwarf_linesrc(line, nullptr, nullptr));
    dwarf_lineno(line, &frame.line);
  }
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(&unit, &files, nullptr);
  std::vector<Frame> frames;
  for (auto chain = functions_at(split_part_of(unit), call - dwarf_bias_); !chain.empty();
       chain.pop_back()) {
    frame.inlined = chain.size() > 1;
    frame.function = function_name(chain.back(), frame.inlined ? "" : symbol);
    frames.push_back(frame);
    frame.file = source_path(
        unit, dwarf_filesrc(files, number_of(chain.back(), DW_AT_call_file), nullptr, nullptr));
    frame.line = static_cast<int>(number_of(chain.back(), DW_AT_call_line));
  }
  return frames.empty() ? std::vector{frame} : frames;
}

}  // namespace leakline
