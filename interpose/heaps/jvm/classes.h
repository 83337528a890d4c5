// What a walk needs to know of each Java class. It calls no Java method, and initialises no class.
#pragma once

#include "interpose/format/runtime_heaps.h"
#include "interpose/runtimes/jvm/interface.h"
#include "interpose/sys/callback.h"

namespace leakline::jvm {

using Name = format::JavaPaths::Name;

struct Field {
  enum class Form : uint8_t {
    reference,
    item,      // a reference from a collection's insides to what it holds
    referent,  // of a java.lang.ref.Reference
    number,    // a long, which may be an address
    descriptor,
    int_length,
    long_length,
    length_is_partial,  // unless this reference is null
  };
  Handle id;
  Name name;
  Form form;
};

struct ClassInfo {
  enum Trait : uint8_t {
    kObjectArray = 1 << 0,
    kLongArray = 1 << 1,
    kCollection = 1 << 2,      // of the JDK or of Scala's library
    kCollectionPart = 1 << 3,  // a node or an entry of one
    kThreadLocal = 1 << 4,
    kFinalization = 1 << 5,  // a phantom or final reference
    kNestsArrays = 1 << 6,   // a collection whose arrays hold further arrays of its own
  };
  Handle type;
  Name name;
  uint8_t traits;
  std::span<const Field> fields;  // with those that it inherits

  [[nodiscard]] bool has(Trait trait) const { return (traits & trait) != 0; }
};

// Appends to the names. Gives the empty name if there is no room.
Name add_name(format::JavaPaths& paths, std::string_view text);

// Valid when zeroed, for the length of one walk.
class Classes {
 public:
  void start(Interface<Tool> tool, Interface<Native> env, format::JavaPaths& paths);

  // Null if there is no room.
  const ClassInfo* of_object(Handle object);
  // Null if the class has no such field.
  [[nodiscard]] Handle field_named(const ClassInfo& info, std::string_view name) const;
  // Calls visit(name, field) for each static reference or long of a class that has been prepared.
  void for_each_static(Handle type, Callback<std::string_view, Field> visit) const;

 private:
  const ClassInfo* of_class(Handle type);
  const ClassInfo* describe(Handle type, std::string_view name);
  void for_each_field(Handle type, bool are_static,
                      Callback<Handle, std::string_view, std::string_view> visit) const;
  [[nodiscard]] bool implements_collection(Handle type) const;

  static constexpr size_t kMostClasses = 8192;

  Interface<Tool> tool_;
  Interface<Native> env_;
  format::JavaPaths* paths_;
  size_t class_count_;
  size_t field_count_;
  std::array<const ClassInfo*, 4096> by_address_;  // a cache, since the collector moves classes too
  std::array<const ClassInfo*, 2 * kMostClasses> by_name_;
  std::array<ClassInfo, kMostClasses> classes_;
  std::array<Field, 1 << 17> fields_;
};

}  // namespace leakline::jvm
