// The names in one executable or shared library, through libdw.
#pragma once

#include <elfutils/libdwfl.h>

#include <map>
#include <memory>

#include "report/model/report.h"
#include "report/trace/ledger.h"

namespace leakline {

struct SearchPaths {
  std::string sysroot;  // holds the traced machine's files under their own paths
  std::vector<std::string> debug_folders;
};

class Binary {
 public:
  // Accepts only the very build that was traced.
  Binary(const Source& module, const SearchPaths& paths);

  // What keeps its frames from having names or lines, as far as they have been asked for.
  [[nodiscard]] const std::string& problem() const { return problem_; }

  // The frames that the call before `return_address` stands for, innermost first. At least one.
  std::vector<Frame> frames_at(uint64_t return_address);

 private:
  template <class Item>
  struct Range {
    uint64_t begin;
    uint64_t end;
    Item item;
  };
  template <class Item>
  static const Item* find(const std::vector<Range<Item>>& sorted, uint64_t address);
  static void add_ranges(Dwarf_Die die, std::vector<Range<Dwarf_Die>>& ranges);
  static void add_functions(Dwarf_Die parent, std::vector<Range<Dwarf_Die>>& ranges, int depth);

  bool open(const std::string& path, const Source& module, bool is_original);
  void index();
  void check_debug_information();
  Dwarf_Die split_part_of(Dwarf_Die unit);
  std::vector<Dwarf_Die> functions_at(Dwarf_Die unit, uint64_t address);

  std::string debug_path_;
  char* debug_path_pointer_ = nullptr;
  Dwfl_Callbacks callbacks_{};
  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_{nullptr, dwfl_end};
  Dwfl_Module* module_ = nullptr;
  Dwarf_Addr elf_bias_ = 0;
  Dwarf_Addr dwarf_bias_ = 0;
  std::vector<Range<const char*>> symbols_;
  std::vector<Range<Dwarf_Die>> units_;
  std::map<const Dwarf_CU*, std::vector<Range<Dwarf_Die>>> functions_by_unit_;
  std::string problem_;
};

}  // namespace leakline
