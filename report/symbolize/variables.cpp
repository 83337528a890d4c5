#include "report/symbolize/variables.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <memory>
#include <span>

#include "interpose/format/ownership.h"
#include "report/symbolize/demangle.h"

namespace leakline {
namespace {

constexpr int kDeepestNesting = 12;

std::optional<Dwarf_Die> type_of_die(Dwarf_Die die) {
  Dwarf_Attribute attribute;
  Dwarf_Die type;
  if (dwarf_formref_die(dwarf_attr_integrate(&die, DW_AT_type, &attribute), &type) == nullptr ||
      dwarf_peel_type(&type, &type) != 0)
    return std::nullopt;
  return type;
}

std::optional<Dwarf_Die> variable_under(Dwarf_Die parent, uint64_t address, int depth) {
  Dwarf_Die die;
  for (bool has_more = dwarf_child(&parent, &die) == 0; has_more;
       has_more = dwarf_siblingof(&die, &die) == 0) {
    const int tag = dwarf_tag(&die);
    if (depth < kDeepestNesting &&
        (tag == DW_TAG_namespace || tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block)) {
      if (const auto found = variable_under(die, address, depth + 1)) return found;
    }
    Dwarf_Attribute attribute;
    Dwarf_Op* location = nullptr;
    size_t length = 0;
    if (tag != DW_TAG_variable ||
        dwarf_getlocation(dwarf_attr(&die, DW_AT_location, &attribute), &location, &length) != 0 ||
        length != 1)
      continue;
    Dwarf_Addr place = location->atom == DW_OP_addr ? location->number : 0;
    Dwarf_Attribute indexed;
    if (location->atom == DW_OP_addrx &&
        dwarf_getlocation_attr(&attribute, location, &indexed) == 0)
      dwarf_formaddr(&indexed, &place);
    if (place == address) return die;
  }
  return std::nullopt;
}

// Leaves in `offset` the place within that member.
std::optional<Dwarf_Die> member_at(Dwarf_Die type, uint64_t& offset) {
  Dwarf_Die die;
  for (bool has_more = dwarf_child(&type, &die) == 0; has_more;
       has_more = dwarf_siblingof(&die, &die) == 0) {
    Dwarf_Attribute attribute;
    Dwarf_Word begin = 0;
    Dwarf_Word bytes = 0;
    auto its_type = type_of_die(die);
    if (!its_type ||
        dwarf_formudata(dwarf_attr(&die, DW_AT_data_member_location, &attribute), &begin) != 0 ||
        dwarf_aggregate_size(&*its_type, &bytes) != 0 || offset - begin >= bytes ||
        bytes < sizeof(void*))
      continue;
    offset -= begin;
    return die;
  }
  return std::nullopt;
}

std::string name_of_type(Dwarf_Die type) {
  std::string marks;
  for (int depth = 0; depth < kDeepestNesting && dwarf_diename(&type) == nullptr; ++depth) {
    marks.insert(0, dwarf_tag(&type) == DW_TAG_array_type ? "[]" : "*");
    const auto inner = type_of_die(type);
    if (!inner) return dwarf_tag(&type) == DW_TAG_pointer_type ? "void" + marks : "";
    type = *inner;
  }
  const std::string name = dwarf_diename(&type) == nullptr ? "" : dwarf_diename(&type);
  return name.substr(0, name.find('<')) + marks;
}

// Code reaches through these to the one value that they hold, and never names their own fields.
bool is_wrapper(std::string_view type) {
  return type.find('<') != std::string_view::npos &&
         format::starts_with_any(type, {"unique_ptr<", "shared_ptr<", "tuple<", "_", "Mutex<",
                                        "RwLock<", "RefCell<", "UnsafeCell<"});
}

void follow_fields(Dwarf_Die type, uint64_t offset, std::span<const uint64_t> offsets,
                   Variable& variable) {
  for (int depth = 0; depth < 2 * kDeepestNesting; ++depth) {
    const std::string_view name = dwarf_diename(&type) == nullptr ? "" : dwarf_diename(&type);
    auto inner = type_of_die(type);
    const bool is_pointer = dwarf_tag(&type) == DW_TAG_pointer_type;
    if (is_pointer && inner && !offsets.empty()) {
      offset = offsets.front();
      offsets = offsets.subspan(1);
    } else if (is_pointer || (name.find('<') != std::string_view::npos && !is_wrapper(name))) {
      return;
    } else {
      auto member = member_at(type, offset);
      if (!member) return;
      inner = type_of_die(*member);
      if (const char* field = is_wrapper(name) ? nullptr : dwarf_diename(&*member)) {
        // A field of the same type is a link of a chain, whose head has been named already.
        if (name_of_type(*inner) == variable.type) return;
        variable.path.push_back(std::string(".") + field);
        variable.type = name_of_type(*inner);
      }
    }
    type = *inner;
  }
}

}  // namespace

std::optional<Variable> find_variable(const std::string& binary, uint64_t address,
                                      const std::vector<uint64_t>& offsets) {
  static const Dwfl_Callbacks kCallbacks = {dwfl_build_id_find_elf, dwfl_standard_find_debuginfo,
                                            dwfl_offline_section_address, nullptr};
  const std::unique_ptr<Dwfl, decltype(&dwfl_end)> session(dwfl_begin(&kCallbacks), dwfl_end);
  Dwfl_Module* module =
      session ? dwfl_report_elf(session.get(), "", binary.c_str(), -1, 0, true) : nullptr;
  if (module == nullptr || dwfl_report_end(session.get(), nullptr, nullptr) != 0)
    return std::nullopt;
  GElf_Off offset = 0;
  GElf_Sym symbol;
  const char* name =
      dwfl_module_addrinfo(module, address, &offset, &symbol, nullptr, nullptr, nullptr);
  if (name == nullptr || offset >= symbol.st_size) return std::nullopt;
  // A compiler numbers the static variables of C's functions.
  const std::string text = demangled(name);
  Variable variable{{text.substr(0, std::min(text.find('.'), text.find("[abi:")))}};
  Dwarf_Addr bias = 0;
  for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(module, unit, &bias)) != nullptr;) {
    const auto die = variable_under(*unit, address - offset - bias, 0);
    const auto type = die ? type_of_die(*die) : std::nullopt;
    if (!type) continue;
    variable.type = name_of_type(*type);
    follow_fields(*type, offset, offsets, variable);
    break;
  }
  return variable;
}

}  // namespace leakline
