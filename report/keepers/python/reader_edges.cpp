// The edges of each family of CPython's objects.
#include <algorithm>
#include <utility>

#include "report/keepers/python/reader.h"

namespace leakline {

void PythonReader::expand_container(Address object, const PythonType& type, Edges& out) {
  constexpr uint64_t kFewestThatMove = 4;
  constexpr size_t kMostBytesPerItem = 64;
  // A growing container may have moved to a new buffer since we cached its page, and the cached
  // page of that buffer may still show its earlier owner. So both are read again. A census does
  // that only if the length has changed, since it is short of time and will be repeated anyway.
  if (type.family != Family::tuple && python.length_of(object, type.family) >= kFewestThatMove &&
      (guide_.version != 0 || memory_.has_changed(python.length_slot(object, type.family)))) {
    memory_.forget(object, type.family_size);
    memory_.forget(memory_.read(python.buffer_slot(object, type.family)),
                   kMostBytesPerItem * python.length_of(object, type.family));
  }
  const Stretch chosen = out.choose_items(python.slots_of(object, type.family));
  if (type.family == Family::deque) {
    uint64_t left = (chosen.end - std::min(chosen.begin, chosen.end)) / chosen.stride / 64 + 1;
    python.for_each_block(object, [&](Address block) {
      out.add_storage(block);
      return --left != 0 && out.goes_on();
    });
  } else if (type.family != Family::tuple) {
    out.add_storage(memory_.read(python.buffer_slot(object, type.family)));
  }
  const unsigned price = bound_of(object, type.family) != 0 ? cost::kBounded : cost::kTyped;
  if (type.family != Family::dict) {
    return python.for_each_item(
        object, type,
        [&](Address item) {
          link(item, {EdgeKind::item, 0, price}, out);
          return out.goes_on();
        },
        chosen);
  }
  const bool has_names = attribute_stores_.contains(object);
  python.for_each_entry(
      object,
      [&](Address key, Address value) {
        link(value,
             {EdgeKind::value, has_names && python.is_interned(key) ? name_of(key) : 0, price},
             out);
        link(key, {EdgeKind::key, 0, price}, out);
        return out.goes_on();
      },
      chosen);
}

void PythonReader::expand_attributes(Address object, const PythonType& type, Edges& out) {
  const std::array<Address, 3> storage =
      python.for_each_attribute(object, type, [&](Address name, Address value) {
        link_named(name, value, EdgeKind::attribute, out);
        // A class with __getattr__ keeps further attributes in a private dict, as Starlette's State
        // and PyTorch's Module do.
        if (python.family_of(value) == Family::dict && type.family != Family::type &&
            names_[name_of(name)].starts_with('_') && python.has_getattr(object))
          attribute_stores_.insert(value);
        return out.goes_on();
      });
  for (const Address buffer : storage) out.add_storage(buffer);
  if (type.name == "WeakSet" || type.name == "WeakValueDictionary")
    weak_.insert(python.attribute(object, "data"));
  if (!type.name.ends_with("Queue")) return;
  for (const auto& [items, bound] :
       {std::pair("queue", "maxsize"), std::pair("_queue", "_maxsize")})
    bounds_[python.attribute(object, items)] =
        python.value_of(python.attribute(object, bound)).value_or(0);
}

void PythonReader::expand_fields(Address object, const PythonType& type, size_t from, Edges& out) {
  for (size_t offset = from; offset + kWord <= type.size && out.goes_on(); offset += kWord) {
    if (std::cmp_equal(offset, type.dict_offset) || std::cmp_equal(offset, type.weak_list_offset))
      continue;
    const Address word = memory_.read(object + offset);
    const auto member = type.members.find(offset);
    if (member == type.members.end()) {
      out.add_pointer(word, {EdgeKind::field, static_cast<uint32_t>(offset), cost::kScanned});
    } else {
      // The code does not spell out the step from a generator to its variables.
      link(word,
           {EdgeKind::attribute,
            member->second.ends_with("_frame") && type.family == Family::generator
                ? 0
                : names_.intern(member->second)},
           out);
    }
  }
}

void PythonReader::expand_function(Address function, Edges& out) {
  const PythonObjects::FunctionParts parts = python.parts_of_function(function);
  if (parts.defaults != 0)
    out.add_object(parts.defaults, {EdgeKind::attribute, names_.intern("__defaults__")});
  if (parts.keyword_defaults != 0)
    out.add_object(parts.keyword_defaults, {EdgeKind::attribute, names_.intern("__kwdefaults__")});
  const PythonType* type = python.type_of(parts.closure);
  if (type == nullptr || type->family != Family::tuple) return;
  const std::vector<Address> names = frames_.variables_of(parts.code, true);
  size_t index = names.size() - python.length_of(parts.closure, Family::tuple);
  python.for_each_item(parts.closure, *type, [&](Address cell) {
    if (index < names.size()) link_named(names[index], cell, EdgeKind::variable, out);
    return ++index < names.size();
  });
}

void PythonReader::expand_frame(Address frame, bool is_running, Edges& out) {
  // What a line is still building, as a comprehension does, has no name yet.
  constexpr size_t kTemporaries = 4;
  const Address code = frames_.code_of(frame);
  if (code == 0) return;
  if (!is_running && is_own(frames_.file_of(code))) {
    Scope scope = frames_.scope_of(frame, code);
    scope.is_users = true;
    out.set_scope(std::move(scope));
  }
  const std::vector<Address> names = frames_.variables_of(code, false);
  for (size_t index = 0; index < names.size() + (is_running ? kTemporaries : 0); ++index) {
    const Address value = frames_.variable_of(frame, index);
    index < names.size()
        ? link_named(names[index], value, EdgeKind::variable, out)
        : link(value, {EdgeKind::variable, names_.intern("(a temporary)"), cost::kIntoRuntime},
               out);
  }
}

// One of its fields is a dict, with a dict of attributes for each thread.
void PythonReader::expand_thread_local(Address object, const PythonType& type, Edges& out) {
  for (size_t offset = python.header; offset < type.family_size; offset += kWord) {
    const Address field = memory_.read(object + offset);
    if (python.family_of(field) != Family::dict) continue;
    python.for_each_entry(field, [&](Address /*thread*/, Address attributes) {
      if (python.family_of(attributes) != Family::dict) return out.goes_on();
      python.for_each_entry(attributes, [&](Address name, Address value) {
        link_named(name, value, EdgeKind::attribute, out);
        return out.goes_on();
      });
      return out.goes_on();
    });
  }
}

void PythonReader::expand_array(Address array, Edges& out) {
  const PythonObjects::ArrayParts parts = python.parts_of_array(array);
  if (parts.base == 0) {
    return parts.may_hold_objects ? out.add_pointer(parts.data.begin, {EdgeKind::unnamed})
                                  : out.add_data(parts.data, Kind::heap);
  }
  const bool is_small_part = python.family_of(parts.base) == Family::array &&
                             4 * parts.elements <= python.parts_of_array(parts.base).elements;
  out.add_object(parts.base, {is_small_part ? EdgeKind::whole_base : EdgeKind::unnamed});
}

void PythonReader::expand_object(Address object, Edges& out) {
  const PythonType* type = python.type_of(object);
  // PyTorch's weak reference to a tensor's storage holds the address as an int.
  if (type == nullptr || type->name.ends_with("StorageWeakRef")) return;
  const Address first_field = object + python.header;
  size_t unread = type->family_size;
  switch (type->family) {
    case Family::leaf:
    case Family::integer:
      return;
    case Family::cell:
      return link(memory_.read(first_field), {EdgeKind::attribute, 0, cost::kScanned}, out);
    case Family::generator:
      return python.layout.minor <= 10
                 ? expand_fields(object, *type, python.header, out)
                 : expand_frame(frames_.of_generator(object, *type), false, out);
    case Family::frame: {
      const auto [frame, caller] = frames_.of_frame_object(object);
      out.add_object(caller, {EdgeKind::attribute, names_.intern("f_back"), cost::kInterior});
      return expand_frame(frame, false, out);
    }
    case Family::function:
      expand_function(object, out);
      break;
    case Family::cache: {
      const auto [dict, bound] = python.contents_of_cache(object);
      bounds_[dict] = bound;
      out.add_object(dict, {EdgeKind::variable, names_.intern("(its cache)")});
      break;
    }
    case Family::array:
      expand_array(object, out);
      break;
    case Family::byte_array:
      out.add_data(python.data_of_byte_array(object), Kind::heap);
      break;
    case Family::thread_local_data:
      expand_thread_local(object, *type, out);
      break;
    case Family::mapping:
      out.add_pointer(memory_.read(first_field), {EdgeKind::unnamed});
      [[fallthrough]];
    case Family::file:
      out.add_descriptor(python.descriptor_of(object, type->family), {EdgeKind::unnamed});
      break;
    case Family::type:
      unread = type->size;
      break;
    case Family::other:
      break;
    default:
      expand_container(object, *type, out);
  }
  expand_attributes(object, *type, out);
  if (type->family != Family::tuple) expand_fields(object, *type, unread, out);
  if (type->family != Family::other || type->item_size != kWord) return;
  for (uint64_t index = 0; index < std::min<uint64_t>(python.length_of(object, Family::tuple), 64);
       ++index)
    link(memory_.read(object + type->size + index * kWord), {EdgeKind::unnamed, 0, cost::kScanned},
         out);
}

}  // namespace leakline
