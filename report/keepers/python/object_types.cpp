// Reads CPython's types, and tells which addresses are objects of them.
#include <algorithm>

#include "report/keepers/python/objects.h"
#include "report/keepers/python/type_layout.h"

namespace leakline {
namespace {

Family family_named(std::string_view name) {
  static const std::map<std::string_view, Family> kFamilies = {
      {"str", Family::leaf},
      {"bytes", Family::leaf},
      {"float", Family::leaf},
      {"complex", Family::leaf},
      {"numpy.number", Family::leaf},
      {"numpy.bool", Family::leaf},
      {"numpy.bool_", Family::leaf},
      {"code", Family::leaf},
      {"NoneType", Family::leaf},
      {"module", Family::leaf},
      {"weakref", Family::leaf},
      {"weakproxy", Family::leaf},
      {"weakcallableproxy", Family::leaf},
      {"weakref.ReferenceType", Family::leaf},
      {"weakref.ProxyType", Family::leaf},
      {"weakref.CallableProxyType", Family::leaf},
      {"wrapper_descriptor", Family::leaf},
      {"method_descriptor", Family::leaf},
      {"getset_descriptor", Family::leaf},
      {"member_descriptor", Family::leaf},
      {"int", Family::integer},
      {"list", Family::list},
      {"tuple", Family::tuple},
      {"dict", Family::dict},
      {"collections.OrderedDict", Family::dict},
      {"set", Family::set},
      {"frozenset", Family::set},
      {"collections.deque", Family::deque},
      {"type", Family::type},
      {"cell", Family::cell},
      {"function", Family::function},
      {"frame", Family::frame},
      {"generator", Family::generator},
      {"coroutine", Family::generator},
      {"async_generator", Family::generator},
      {"functools._lru_cache_wrapper", Family::cache},
      {"numpy.ndarray", Family::array},
      {"bytearray", Family::byte_array},
      {"_io.FileIO", Family::file},
      {"_socket.socket", Family::file},
      {"select.epoll", Family::file},
      {"mmap.mmap", Family::mapping},
      {"_thread._local", Family::thread_local_data}};
  const auto found = kFamilies.find(name);
  return found == kFamilies.end() ? Family::other : found->second;
}

}  // namespace

bool PythonObjects::is_type(Address object) {
  constexpr int kMostMetaclasses = 3;
  for (int depth = 0;
       depth < kMostMetaclasses && object % kWord == 0 && memory_.is_writable(object); ++depth) {
    object = memory_.read(object + layout.object_type);
    if (object == type_type_) return true;
    if ((memory_.read(in_type(object, kTypeFlags)) & kIsMetaclass) == 0) break;
  }
  return false;
}

void PythonObjects::read_members(Address type, PythonType& into) {
  struct Member {
    Address name;
    int32_t sort;
    int64_t offset;
    std::array<uint64_t, 2> rest;
  };
  constexpr int32_t kObject = 6;
  constexpr int32_t kRequiredObject = 16;
  constexpr size_t kMostMembers = 128;
  const Address first = memory_.read(in_type(type, kTypeMembers));
  for (size_t index = 0; first != 0 && index < kMostMembers; ++index) {
    const auto member = memory_.read<Member>(first + index * sizeof(Member));
    if (member.name == 0) return;
    if (member.sort == kObject || member.sort == kRequiredObject)
      into.members.try_emplace(member.offset, memory_.read_text(member.name, 100));
  }
}

std::optional<PythonType> PythonObjects::read_type(Address type) {
  constexpr int kDeepestBase = 32;
  constexpr size_t kLargestObject = 1 << 16;
  if (!is_type(type)) return std::nullopt;
  PythonType read{.name = memory_.read_text(memory_.read(in_type(type, kTypeName)), 200),
                  .flags = memory_.read(in_type(type, kTypeFlags)),
                  .size = memory_.read(in_type(type, kTypeSize)),
                  .family_size = header,
                  .item_size = memory_.read(in_type(type, kTypeItemSize)),
                  .dict_offset = memory_.read<int64_t>(in_type(type, kTypeDictOffset)),
                  .weak_list_offset = memory_.read<int64_t>(in_type(type, kTypeWeakList))};
  if (read.name.empty() || read.size < header || read.size > kLargestObject) return std::nullopt;
  // A class ends with its buffer methods, three other fields and the keys that its instances share.
  if ((read.flags & kIsHeapType) != 0)
    read.shared_keys = memory_.read(memory_.read(in_type(type, kTypeBufferMethods)) + 5 * kWord);
  Address base = type;
  for (int depth = 0; base != 0 && depth < kDeepestBase;
       ++depth, base = memory_.read(in_type(base, kTypeBase))) {
    read_members(base, read);
    const std::string name = memory_.read_text(memory_.read(in_type(base, kTypeName)), 200);
    // A class of the user's may have any name, but none with a dot.
    const bool is_class = (memory_.read(in_type(base, kTypeFlags)) & kIsHeapType) != 0 &&
                          name.find('.') == std::string::npos;
    if (read.family != Family::other || is_class || family_named(name) == Family::other) continue;
    read.family = family_named(name);
    read.family_size = std::clamp(memory_.read(in_type(base, kTypeSize)), header, read.size);
  }
  read.name_id = names_.intern(read.name);
  return read;
}

bool PythonObjects::has_getattr(Address object) {
  constexpr int kDeepestBase = 32;
  Address type = memory_.read(object + layout.object_type);
  const auto [known, is_new] = has_getattr_.try_emplace(type);
  bool& has = known->second;
  for (int depth = 0; is_new && !has && depth < kDeepestBase &&
                      (memory_.read(in_type(type, kTypeFlags)) & kIsHeapType) != 0;
       ++depth, type = memory_.read(in_type(type, kTypeBase)))
    has = entry(memory_.read(in_type(type, kTypeDict)), "__getattr__") != 0;
  return has;
}

const PythonType* PythonObjects::type_of(Address object) {
  constexpr size_t kMostTypes = 1 << 16;
  if (interpreter_ == 0 || object == 0 || object % kWord != 0) return nullptr;
  const Address type = memory_.read(object + layout.object_type);
  auto known = types_.find(type);
  if (known == types_.end()) {
    auto read = types_.size() < kMostTypes ? read_type(type) : std::nullopt;
    if (!read) return nullptr;
    known = types_.emplace(type, std::move(*read)).first;
  }
  // A dead object has no references, or the allocator's link in their place.
  const uint64_t first = memory_.read(object);
  const bool is_dead =
      layout.free_threaded
          ? memory_.read<uint32_t>(object + 12) == 0 && memory_.read(object + 16) >> 2 == 0
          : static_cast<uint32_t>(first) == 0 ||
                (first >> 12 == object >> 12 || first >> 14 == object >> 14);
  return is_dead ? nullptr : &known->second;
}

}  // namespace leakline
