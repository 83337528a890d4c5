// The layouts of Julia 1.12's types, read from outside. The offsets are those of julia.h.
#pragma once

#include "report/keepers/graph.h"

namespace leakline {

struct JuliaType {
  enum class Form : uint8_t {
    opaque,  // a number, a string, or a part of the compiler's world: a type, a method or a module
    record,
    array,
    memory,
    table,  // a Dict or an IdDict
    list,   // a SimpleVector
    task,
  };
  struct Slot {
    uint32_t offset;
    NameId field;
    bool is_native;  // a Ptr
  };

  NameId name = 0;
  Form form = Form::opaque;
  std::vector<Slot> slots;  // for a Memory, those of one element
  std::map<std::string, uint32_t, std::less<>> offsets;
  uint32_t element_bytes = 0;
  uint32_t dimensions = 0;
};

class JuliaTypes {
 public:
  JuliaTypes(ProcessMemory& memory, Address small_types, Names& names)
      : memory_(memory), small_types_(small_types), names_(names) {}

  // Null unless an object is there.
  const JuliaType* of(Address object);
  [[nodiscard]] bool is_module(Address object) const;
  [[nodiscard]] std::string text_of(Address symbol) const;
  // 0 if the object has no such field.
  Address read_field(Address object, std::string_view name);

 private:
  [[nodiscard]] Address tag_of(Address object) const;
  [[nodiscard]] std::string name_of(Address type) const;
  [[nodiscard]] Address item_of(Address list, uint64_t index) const;
  [[nodiscard]] uint32_t offset_of_field(Address layout, uint32_t index) const;
  JuliaType describe(Address type);
  void add_references(Address layout, JuliaType& into) const;
  void add_pointers(Address type, uint32_t offset, int depth, JuliaType& into) const;

  ProcessMemory& memory_;
  Address small_types_;
  Names& names_;
  std::unordered_map<Address, std::optional<JuliaType>> by_tag_;
};

}  // namespace leakline
