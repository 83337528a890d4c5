// The offsets and flags of CPython's type objects.
#pragma once

#include <cstddef>
#include <cstdint>

namespace leakline {

// Offsets within a type object, in a build whose object header has 16 bytes.
inline constexpr size_t kTypeName = 24;
inline constexpr size_t kTypeSize = 32;
inline constexpr size_t kTypeItemSize = 40;
inline constexpr size_t kTypeBufferMethods = 160;
inline constexpr size_t kTypeFlags = 168;
inline constexpr size_t kTypeWeakList = 208;
inline constexpr size_t kTypeMembers = 240;
inline constexpr size_t kTypeBase = 256;
inline constexpr size_t kTypeDict = 264;
inline constexpr size_t kTypeDictOffset = 288;

inline constexpr uint64_t kHasInlineValues = 1 << 2;
inline constexpr uint64_t kHasManagedDict = 1 << 4;
inline constexpr uint64_t kIsHeapType = 1 << 9;
inline constexpr uint64_t kIsCollected = 1 << 14;
inline constexpr uint64_t kIsString = 1 << 28;
inline constexpr uint64_t kIsMetaclass = 1U << 31;

}  // namespace leakline
