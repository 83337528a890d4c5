#include "report/keepers/julia/types.h"

#include <algorithm>

#include "interpose/format/runtime_heaps.h"

namespace leakline {
namespace {

// Some of the small tags.
constexpr Address kDataTypeTag = 2 << 4;
constexpr Address kSymbolTag = 7 << 4;
constexpr Address kModuleTag = 8 << 4;
constexpr Address kListTag = 9 << 4;
constexpr Address kTaskTag = 11 << 4;

// In a jl_datatype_t, and in a jl_typename_t.
constexpr size_t kParameters = 2 * kWord;
constexpr size_t kFieldTypes = 3 * kWord;
constexpr size_t kLayout = 5 * kWord;
constexpr size_t kFieldNames = 3 * kWord;

constexpr uint32_t kMostFields = 4096;

// jl_datatype_layout_t, which is followed by the fields' descriptions and the references' offsets.
struct Layout {
  uint32_t bytes;
  uint32_t fields;
  uint32_t references;
  int32_t first_reference;
  uint16_t alignment;
  uint16_t flags;

  // Of each number in those two lists.
  [[nodiscard]] size_t width() const { return size_t{1} << (flags >> 1 & 3); }
  [[nodiscard]] bool has_boxed_elements() const { return (flags & 8) != 0; }
};

uint32_t read_number(ProcessMemory& memory, Address address, size_t width) {
  return width == 1   ? memory.read<uint8_t>(address)
         : width == 2 ? memory.read<uint16_t>(address)
                      : memory.read<uint32_t>(address);
}

// These lead to all the code in the process. A WeakRef keeps nothing.
bool is_left_out(std::string_view name) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"TypeName", "Method", "MethodInstance", "CodeInstance", "CodeInfo", "MethodTable",
       "MethodCache", "TypeMapEntry", "Binding", "GlobalRef", "WeakRef"});
  return std::ranges::count(kNames, name) != 0;
}

}  // namespace

Address JuliaTypes::tag_of(Address object) const {
  return object % kWord != 0 || object < kPageBytes ? 0
                                                    : memory_.read(object - kWord) & ~Address{15};
}

bool JuliaTypes::is_module(Address object) const { return tag_of(object) == kModuleTag; }

std::string JuliaTypes::text_of(Address symbol) const {
  constexpr size_t kLongestName = 200;
  return tag_of(symbol) == kSymbolTag
             ? memory_.read_text(symbol + format::kTextInJuliaSymbol, kLongestName)
             : "";
}

std::string JuliaTypes::name_of(Address type) const {
  return tag_of(type) == kDataTypeTag ? text_of(memory_.read(memory_.read(type))) : "";
}

Address JuliaTypes::item_of(Address list, uint64_t index) const {
  return tag_of(list) == kListTag && index < memory_.read(list)
             ? memory_.read(list + (1 + index) * kWord)
             : 0;
}

const JuliaType* JuliaTypes::of(Address object) {
  constexpr size_t kMostTypes = 1 << 16;
  const Address tag = tag_of(object);
  if (tag == 0 || (by_tag_.size() >= kMostTypes && !by_tag_.contains(tag))) return nullptr;
  const auto [entry, is_new] = by_tag_.try_emplace(tag);
  std::optional<JuliaType>& known = entry->second;
  if (const Address type = tag < format::kSmallJuliaTags ? memory_.read(small_types_ + tag) : tag;
      is_new && tag_of(type) == kDataTypeTag) {
    known = describe(type);
    if (tag < format::kSmallJuliaTags)
      known->form = tag == kListTag   ? JuliaType::Form::list
                    : tag == kTaskTag ? JuliaType::Form::task
                                      : JuliaType::Form::opaque;
  }
  return known ? &*known : nullptr;
}

Address JuliaTypes::read_field(Address object, std::string_view name) {
  const JuliaType* type = of(object);
  if (type == nullptr) return 0;
  const auto field = type->offsets.find(name);
  return field == type->offsets.end() ? 0 : memory_.read(object + field->second);
}

// A field's description is its size and then its offset.
uint32_t JuliaTypes::offset_of_field(Address layout, uint32_t index) const {
  const size_t width = memory_.read<Layout>(layout).width();
  return read_number(memory_, layout + sizeof(Layout) + (2 * index + 1) * width, width);
}

void JuliaTypes::add_references(Address layout, JuliaType& into) const {
  const auto head = memory_.read<Layout>(layout);
  const Address offsets = layout + sizeof head + size_t{2} * head.fields * head.width();
  for (uint32_t index = 0; index < std::min(head.references, kMostFields); ++index)
    into.slots.push_back({static_cast<uint32_t>(
        read_number(memory_, offsets + index * head.width(), head.width()) * kWord)});
}

// Adds each Ptr that lies in a value of that type, which starts at `offset`.
void JuliaTypes::add_pointers(Address type, uint32_t offset, int depth, JuliaType& into) const {
  constexpr int kDeepest = 4;
  const bool is_reference = std::ranges::count(into.slots, offset, &JuliaType::Slot::offset) != 0;
  if (name_of(type) == "Ptr" && !is_reference) return into.slots.push_back({offset, 0, true});
  const Address layout = tag_of(type) == kDataTypeTag ? memory_.read(type + kLayout) : 0;
  if (layout == 0 || depth == kDeepest || (depth > 0 && is_reference)) return;
  const uint32_t fields = std::min(memory_.read<Layout>(layout).fields, kMostFields >> 4 * depth);
  for (uint32_t index = 0; index < fields && into.slots.size() < kMostFields; ++index)
    add_pointers(item_of(memory_.read(type + kFieldTypes), index),
                 offset + offset_of_field(layout, index), depth + 1, into);
}

JuliaType JuliaTypes::describe(Address type) {
  using Form = JuliaType::Form;
  std::string name = name_of(type);
  const Address layout = memory_.read(type + kLayout);
  const auto head = memory_.read<Layout>(layout);
  const Address second_parameter = item_of(memory_.read(type + kParameters), 1);
  JuliaType described;
  if (name == "GenericMemory") {
    described = {
        .name = names_.intern("Memory"), .form = Form::memory, .element_bytes = head.bytes};
    if (head.has_boxed_elements()) {
      described.slots = {{0}};
    } else {
      add_references(layout, described);
      add_pointers(second_parameter, 0, 0, described);
    }
    return described;
  }
  if (name == "Array") {
    const auto dimensions = memory_.read<uint32_t>(second_parameter);
    return {.name = names_.intern(dimensions == 1 ? "Vector" : name),
            .form = Form::array,
            .dimensions = std::min(dimensions, 32U)};
  }
  add_references(layout, described);
  add_pointers(type, 0, 0, described);
  for (uint32_t index = 0; index < std::min(head.fields, kMostFields); ++index) {
    const std::string field =
        text_of(item_of(memory_.read(memory_.read(type) + kFieldNames), index));
    const uint32_t offset = offset_of_field(layout, index);
    described.offsets[field] = offset;
    // A slot belongs to the last field that starts at or before it.
    for (JuliaType::Slot& slot : described.slots)
      slot.field = slot.offset >= offset ? names_.intern(field) : slot.field;
  }
  described.form = is_left_out(name) || described.slots.empty() ? Form::opaque
                   : name == "Dict" || name == "IdDict"         ? Form::table
                                                                : Form::record;
  described.name = names_.intern(name.starts_with('#') ? "closure" : name);
  return described;
}

}  // namespace leakline
