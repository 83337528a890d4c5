// Reads CPython's objects by their layouts, from 3.8 to 3.15.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "interpose/format/guide.h"
#include "report/keepers/heap_reader.h"

namespace leakline {

// The built-in type that a type is, or derives from, where that needs a reader of its own.
enum class Family : uint8_t {
  other,
  leaf,
  integer,
  list,
  tuple,
  dict,
  set,
  deque,
  type,
  cell,
  function,
  frame,
  generator,
  cache,
  array,
  byte_array,
  file,  // starts with a descriptor
  mapping,
  thread_local_data,
};

struct PythonType {
  std::string name;
  Family family = Family::other;
  uint64_t flags = 0;
  size_t size = 0;
  size_t family_size = 0;  // of the part that the family's reader covers
  size_t item_size = 0;
  int64_t dict_offset = 0;
  int64_t weak_list_offset = 0;
  Address shared_keys = 0;
  NameId name_id = 0;
  std::map<size_t, std::string> members;  // by offset
};

class PythonObjects {
 public:
  using VisitEntry = std::function<bool(Address key, Address value)>;  // false to stop
  using VisitItem = std::function<bool(Address item)>;

  PythonObjects(ProcessMemory& memory, const format::Guide& guide, Names& names);

  const python::Layout layout;
  const size_t header;  // the bytes that every object starts with

  // Null unless a live object is there.
  const PythonType* type_of(Address object);
  Family family_of(Address object) {
    const PythonType* type = type_of(object);
    return type == nullptr ? Family::leaf : type->family;
  }
  bool is_code(Address object) { return memory_.read(object + layout.object_type) == code_type_; }

  // Empty unless it is a str of at most that many letters.
  std::string text_of(Address string, size_t most = 100);
  // Whether a str is one of those that CPython shares, as it does the names in a program.
  bool is_interned(Address string);
  // Nothing unless it is an int from 0 to 2**60.
  std::optional<uint64_t> value_of(Address integer);

  // These take a list, tuple, dict, set or deque.
  uint64_t length_of(Address container, Family family);
  [[nodiscard]] Address length_slot(Address container, Family family) const {
    return container + header + (family == Family::set ? kWord : 0);
  }
  // Where it keeps the address of the buffer that it replaces as it grows.
  [[nodiscard]] Address buffer_slot(Address container, Family family) const;
  void for_each_item(Address container, const PythonType& type, const VisitItem& visit,
                     Stretch which = {});
  // A deque's blocks, from the newest.
  void for_each_block(Address deque, const VisitItem& visit);
  // The range of the indexes of its items. A dict and a set also have unused ones.
  uint64_t slots_of(Address container, Family family);

  void for_each_entry(Address dict, const VisitEntry& visit, Stretch which = {});
  // Returns where they are stored: a dict, its keys and its values, or 0 for each that is missing.
  std::array<Address, 3> for_each_attribute(Address object, const PythonType& type,
                                            const VisitEntry& visit);
  // 0 if the dict has no such str, or the object no such attribute.
  Address entry(Address dict, std::string_view key);
  Address attribute(Address object, std::string_view name);

  uint64_t references_to(Address object);
  // Whether its class defines __getattr__.
  bool has_getattr(Address object);
  // Without what it points to.
  uint64_t bytes_of(Address object, const PythonType& type);
  // 0 for none.
  uint64_t bound_of_deque(Address deque);
  // The dict of a functools cache, and its maximum length.
  std::pair<Address, uint64_t> contents_of_cache(Address cache);
  // Of a file, a socket or an mmap.
  uint32_t descriptor_of(Address object, Family family);

  struct ClassParts {
    std::string name;
    Address base, dict;
  };
  ClassParts parts_of_class(Address type);

  struct FunctionParts {
    Address code, defaults, keyword_defaults, closure;
  };
  FunctionParts parts_of_function(Address function);

  struct ArrayParts {
    Extent data;
    Address base;
    double elements;
    bool may_hold_objects;
  };
  ArrayParts parts_of_array(Address array);

  Extent data_of_byte_array(Address array);

  // A module's globals, and the state of one that is written in C.
  std::pair<Address, Extent> parts_of_module(Address module);

  // These come from the interpreter's state.
  std::vector<Address> thread_states();
  Address modules();

 private:
  bool is_type(Address object);
  std::optional<PythonType> read_type(Address type);
  void read_members(Address type, PythonType& into);
  // `values` is 0 if the keys have them.
  void for_each_in_keys(Address keys, Address values, Stretch which, const VisitEntry& visit);
  uint64_t entries_of(Address keys);
  [[nodiscard]] Address in_type(Address type, size_t offset) const {
    return type + header - 16 + offset;
  }
  std::vector<Address> words_of_interpreter();

  ProcessMemory& memory_;
  Names& names_;
  Address interpreter_;
  Address code_type_;
  Address type_type_;
  std::unordered_map<Address, PythonType> types_;
  std::unordered_map<Address, bool> has_getattr_;  // by type
};

}  // namespace leakline
