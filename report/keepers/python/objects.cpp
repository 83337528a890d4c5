#include "report/keepers/python/objects.h"

#include <algorithm>
#include <set>

#include "report/keepers/python/type_layout.h"

namespace leakline {
namespace {

constexpr uint64_t kLongestContainer = uint64_t{1} << 31;
constexpr uint64_t kInDequeBlock = 64;  // items, between the links to its neighbours

}  // namespace

PythonObjects::PythonObjects(ProcessMemory& memory, const format::Guide& guide, Names& names)
    : layout(guide.python),
      header(layout.free_threaded ? 32 : 16),
      memory_(memory),
      names_(names),
      interpreter_(guide.interpreter),
      code_type_(guide.code_type),
      type_type_(memory.read(code_type_ + layout.object_type)) {}

// A free-threaded build counts references from the object's own thread apart from the others.
uint64_t PythonObjects::references_to(Address object) {
  if (!layout.free_threaded) return memory_.read<uint32_t>(object);
  return memory_.read<uint32_t>(object + 12) +
         std::max<int64_t>(memory_.read<int64_t>(object + 16) >> 2, 0);
}

std::string PythonObjects::text_of(Address string, size_t most) {
  const PythonType* type = type_of(string);
  const uint64_t length = memory_.read(string + layout.string_length);
  if (type == nullptr || (type->flags & kIsString) == 0 || length > most) return "";
  const uint32_t state = memory_.read<uint32_t>(string + layout.string_state) >>
                         (layout.free_threaded && layout.minor >= 14 ? 8 : 2);
  const size_t width = state & 7;
  if ((state & 8) == 0 || width > 4) return "";
  const Address data = string + ((state & 16) != 0 ? layout.ascii_size : layout.compact_size);
  std::u32string letters(length, 0);
  for (size_t index = 0; index < length; ++index)
    memory_.read_into(data + index * width, {reinterpret_cast<char*>(&letters[index]), width});
  std::ranges::replace_if(
      letters,
      [](char32_t letter) { return letter > 0x10ffff || (letter >= 0xd800 && letter < 0xe000); },
      U'?');
  return fs::path(letters).string();
}

bool PythonObjects::is_interned(Address string) {
  return (memory_.read<uint8_t>(string + layout.string_state) & 3) != 0;
}

std::optional<uint64_t> PythonObjects::value_of(Address integer) {
  if (family_of(integer) != Family::integer) return std::nullopt;
  const uint64_t tag = memory_.read(integer + header);
  const uint64_t digits = layout.minor >= 12 ? tag >> 3 : tag;
  if (digits > 2 || (layout.minor >= 12 && (tag & 3) == 2)) return std::nullopt;
  const auto digit = memory_.read<std::array<uint32_t, 2>>(integer + header + kWord);
  return (digits >= 1 ? digit[0] : 0) | (digits == 2 ? uint64_t{digit[1]} << 30 : 0);
}

uint64_t PythonObjects::length_of(Address container, Family family) {
  const uint64_t length = memory_.read(length_slot(container, family));
  return length > kLongestContainer ? 0 : length;
}

Address PythonObjects::buffer_slot(Address container, Family family) const {
  return container + header + (family == Family::list ? 1 : family == Family::set ? 3 : 2) * kWord;
}

uint64_t PythonObjects::slots_of(Address container, Family family) {
  if (family == Family::dict) return entries_of(memory_.read(buffer_slot(container, family)));
  return family == Family::set
             ? std::min(memory_.read(container + header + 2 * kWord), kLongestContainer) + 1
             : length_of(container, family);
}

// Each block starts with a link to the one before.
void PythonObjects::for_each_block(Address deque, const VisitItem& visit) {
  uint64_t left = length_of(deque, Family::deque) / kInDequeBlock + 2;
  for (Address block = memory_.read(buffer_slot(deque, Family::deque));
       block != 0 && left-- != 0 && visit(block);)
    block = memory_.read(block);
}

void PythonObjects::for_each_item(Address container, const PythonType& type, const VisitItem& visit,
                                  Stretch which) {
  const uint64_t slots = slots_of(container, type.family);
  which.end = std::min(which.end, slots);
  if (which.begin >= which.end) return;
  if (type.family != Family::deque) {
    const Address first = type.family == Family::tuple
                              ? container + type.family_size
                              : memory_.read(buffer_slot(container, type.family));
    const size_t step = type.family == Family::set ? 2 * kWord : kWord;
    for (uint64_t index = which.begin;
         index < which.end && visit(memory_.read(first + index * step));)
      index += which.stride;
    return;
  }
  // A deque can only be read block by block, so its newest items stand in for a sample.
  which.begin = which.end - (which.end - which.begin + which.stride - 1) / which.stride;
  uint64_t index = slots;
  uint64_t in_block = std::min(memory_.read(container + header + 4 * kWord) + 1, kInDequeBlock);
  for_each_block(container, [&](Address block) {
    for (; in_block != 0; --in_block) {
      if (index == which.begin ||
          (--index < which.end && !visit(memory_.read(block + in_block * kWord))))
        return false;
    }
    in_block = kInDequeBlock;
    return true;
  });
}

uint64_t PythonObjects::entries_of(Address keys) {
  return std::min(memory_.read(keys + (layout.minor <= 10 ? 32 : 24)), kLongestContainer);
}

void PythonObjects::for_each_in_keys(Address keys, Address values, Stretch which,
                                     const VisitEntry& visit) {
  const bool is_old = layout.minor <= 10;
  const uint64_t slots =
      is_old ? memory_.read(keys + 8) : uint64_t{1} << memory_.read<uint8_t>(keys + 8) % 64;
  const uint64_t count = entries_of(keys);
  if (slots > kLongestContainer || count > slots) return;
  const Address entries = keys + (is_old ? 40 : 32) +
                          slots * (slots <= 0xff     ? 1
                                   : slots <= 0xffff ? 2
                                                     : 4);
  const size_t hash_bytes = is_old || memory_.read<uint8_t>(keys + 10) == 0 ? kWord : 0;
  for (uint64_t index = which.begin; index < std::min(count, which.end); index += which.stride) {
    const Address key = entries + index * (hash_bytes + 2 * kWord) + hash_bytes;
    const Address value = memory_.read(values != 0 ? values + index * kWord : key + kWord);
    if (!visit(value == 0 ? 0 : memory_.read(key), value)) return;
  }
}

void PythonObjects::for_each_entry(Address dict, const VisitEntry& visit, Stretch which) {
  Address values = memory_.read(dict + header + 3 * kWord);
  // From 3.13 the values start with their capacity.
  if (values != 0 && layout.minor >= 13) {
    which.end = std::min<uint64_t>(which.end, memory_.read<uint8_t>(values));
    values += kWord;
  }
  for_each_in_keys(memory_.read(buffer_slot(dict, Family::dict)), values, which, visit);
}

std::array<Address, 3> PythonObjects::for_each_attribute(Address object, const PythonType& type,
                                                         const VisitEntry& visit) {
  Address dict = 0;
  if (layout.minor < 11 || (type.flags & kHasManagedDict) == 0) {
    const uint64_t items = type.item_size * length_of(object, Family::tuple);
    if (type.dict_offset != 0)
      dict = memory_.read(object + type.dict_offset +
                          (type.dict_offset > 0 ? 0 : (type.size + items + 7) / kWord * kWord));
  } else {
    dict = memory_.read(object - (layout.free_threaded ? 1 : 3) * kWord);
    const Address values = layout.minor == 11                    ? memory_.read(object - 4 * kWord)
                           : layout.minor == 12 && dict % 2 == 1 ? dict + 1
                                                                 : 0;
    if (values != 0) {
      for_each_in_keys(type.shared_keys, values, {}, visit);
      return {0, 0, values};
    }
    const Address inlined = object + type.size;
    if (layout.minor >= 13 && (type.flags & kHasInlineValues) != 0 &&
        memory_.read<uint8_t>(inlined + 3) != 0) {
      for_each_in_keys(type.shared_keys, inlined + kWord, {0, memory_.read<uint8_t>(inlined)},
                       visit);
      return {dict};
    }
  }
  if (family_of(dict) != Family::dict) return {};
  for_each_entry(dict, visit);
  return {dict, memory_.read(buffer_slot(dict, Family::dict)),
          memory_.read(dict + header + 3 * kWord)};
}

Address PythonObjects::entry(Address dict, std::string_view key) {
  Address found = 0;
  size_t left = 1 << 16;
  if (family_of(dict) != Family::dict) return 0;
  for_each_entry(dict, [&](Address name, Address value) {
    if (memory_.read(name + layout.string_length) <= key.size() && text_of(name, key.size()) == key)
      found = value;
    return found == 0 && --left != 0;
  });
  return found;
}

Address PythonObjects::attribute(Address object, std::string_view name) {
  Address found = 0;
  size_t left = 1 << 16;
  if (const PythonType* type = type_of(object)) {
    for_each_attribute(object, *type, [&](Address key, Address value) {
      if (text_of(key, name.size()) == name) found = value;
      return found == 0 && --left != 0;
    });
  }
  return found;
}

uint64_t PythonObjects::bytes_of(Address object, const PythonType& type) {
  constexpr uint64_t kGrain = 16;
  uint64_t bytes = type.size + ((type.flags & kIsCollected) != 0 && !layout.free_threaded ? 16 : 0);
  if ((type.flags & kIsString) != 0) {
    bytes = layout.ascii_size + length_of(object, Family::tuple) + 1;
  } else if (type.family == Family::integer) {
    bytes += type.item_size;
  } else if (type.family != Family::generator && type.family != Family::frame) {
    bytes += type.item_size * length_of(object, Family::tuple);
  }
  return (bytes + kGrain - 1) / kGrain * kGrain;
}

uint64_t PythonObjects::bound_of_deque(Address deque) {
  return std::max<int64_t>(memory_.read<int64_t>(deque + header + 6 * kWord), 0);
}

// In an lru_cache wrapper, the dict and the maximum length follow the head of a linked list and a
// few other fields.
std::pair<Address, uint64_t> PythonObjects::contents_of_cache(Address cache) {
  return {memory_.read(cache + header + 7 * kWord),
          std::max<int64_t>(memory_.read<int64_t>(cache + header + 10 * kWord), 0)};
}

uint32_t PythonObjects::descriptor_of(Address object, Family family) {
  return memory_.read<uint32_t>(object + header +
                                (family != Family::mapping ? 0
                                 : layout.minor == 8       ? 36
                                                           : 40));
}

PythonObjects::ClassParts PythonObjects::parts_of_class(Address type) {
  return {memory_.read_text(memory_.read(in_type(type, kTypeName)), 200),
          memory_.read(in_type(type, kTypeBase)), memory_.read(in_type(type, kTypeDict))};
}

PythonObjects::FunctionParts PythonObjects::parts_of_function(Address function) {
  const Address code = function + header + (layout.minor <= 9 ? 0 : 4 * kWord);
  const Address defaults = code + (layout.minor <= 9 ? 2 : 1) * kWord;
  return {memory_.read(code), memory_.read(defaults), memory_.read(defaults + kWord),
          memory_.read(defaults + 2 * kWord)};
}

PythonObjects::ArrayParts PythonObjects::parts_of_array(Address array) {
  struct Fields {
    Address data;
    uint32_t rank;
    Address shape, strides, base, element_type;
  };
  constexpr uint32_t kMostAxes = 64;
  const auto fields = memory_.read<Fields>(array + header);
  double elements = 1;
  double bytes = kWord;
  for (uint32_t axis = 0; axis < std::min(fields.rank, kMostAxes); ++axis) {
    const auto length = static_cast<double>(memory_.read(fields.shape + axis * kWord));
    elements *= length;
    bytes = std::max(
        bytes, length * static_cast<double>(memory_.read<int64_t>(fields.strides + axis * kWord)));
  }
  // A dtype has its class, and then a letter for objects or for records.
  const char sort = memory_.read<char>(fields.element_type + header + kWord);
  return {{fields.data, bytes < kLargestData && elements > 0 ? static_cast<uint64_t>(bytes) : 0},
          fields.base,
          elements,
          sort == 'O' || sort == 'V'};
}

// After its header a bytearray has its length, its capacity and the pointer to its bytes.
Extent PythonObjects::data_of_byte_array(Address array) {
  const auto [length, capacity, bytes] = memory_.read<std::array<uint64_t, 3>>(array + header);
  return {bytes, capacity < kLargestData ? capacity : 0};
}

// A module has its globals, its definition and its state. The definition has the state's size,
// after an object's header, three other fields and two texts.
std::pair<Address, Extent> PythonObjects::parts_of_module(Address module) {
  constexpr uint64_t kLargestState = 1 << 14;
  const auto [globals, definition, state] = memory_.read<std::array<Address, 3>>(module + header);
  const uint64_t bytes = state == 0 ? 0 : memory_.read(definition + header + 5 * kWord);
  return {globals, {state, bytes <= kLargestState ? bytes : 0}};
}

// The fields of the interpreter's state move from one patch release to the next, so callers
// recognise them by what they point to.
std::vector<Address> PythonObjects::words_of_interpreter() {
  return memory_.read_array<Address>(interpreter_, interpreter_ == 0    ? 0
                                                   : layout.minor <= 11 ? 128
                                                                        : 1200);
}

// A thread's state starts with its two neighbours and its interpreter.
std::vector<Address> PythonObjects::thread_states() {
  constexpr size_t kMostThreads = 1 << 14;
  const auto is_state = [&](Address state) {
    return state != 0 && memory_.read(state + 2 * kWord) == interpreter_;
  };
  const std::vector<Address> words = words_of_interpreter();
  std::set<Address> states;
  const auto first = std::ranges::find_if(words, is_state);
  for (const size_t link : {size_t{0}, kWord}) {
    Address state = first == words.end() ? 0 : *first;
    for (size_t count = 0; count < kMostThreads && is_state(state);
         ++count, state = memory_.read(state + link))
      states.insert(state);
  }
  return {states.begin(), states.end()};
}

Address PythonObjects::modules() {
  for (const Address word : words_of_interpreter()) {
    if (entry(word, "__main__") != 0 && entry(word, "builtins") != 0) return word;
  }
  return 0;
}

}  // namespace leakline
