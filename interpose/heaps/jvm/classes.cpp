#include "interpose/heaps/jvm/classes.h"

#include "interpose/format/hash.h"
#include "interpose/format/ownership.h"
#include "interpose/format/settings.h"
#include "interpose/runtimes/jvm/methods.h"

namespace leakline::jvm {
namespace {

using Form = Field::Form;

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

bool is_of_collections(std::string_view name) {
  return format::starts_with_any(name, {"java.util.", "scala.collection."});
}

uint8_t traits_by_name(std::string_view name) {
  if (name.ends_with("[]")) {
    const std::string_view element = before(name, name.size() - 2);
    return element == "long" ? ClassInfo::kLongArray
           : is_one_of(element, {"boolean", "byte", "char", "short", "int", "float", "double"})
               ? 0
               : ClassInfo::kObjectArray;
  }
  if (name == "java.lang.ThreadLocal") return ClassInfo::kThreadLocal;
  if (is_one_of(name, {"java.lang.ref.PhantomReference", "java.lang.ref.FinalReference"}))
    return ClassInfo::kFinalization;
  if (name == "scala.collection.immutable.Vector") return ClassInfo::kNestsArrays;
  const bool is_part =
      is_of_collections(name) && !contains(name, "AbstractMap$") &&
      (name.ends_with("Node") || name.ends_with("Entry") || name.ends_with("Bin") ||
       name.ends_with("$Index") || name.ends_with("$Tree"));
  return is_part ? ClassInfo::kCollectionPart : 0;
}

// Nothing for a field that a walk does not read.
std::optional<Form> form_of(std::string_view owner, uint8_t traits, std::string_view name,
                            char type) {
  // Scala puts the name of a trait or class before some private fields.
  name = from(name, contains(name, "$$") ? name.rfind("$$") + 2 : 0);
  const bool is_reference = type == 'L' || type == '[';
  if (owner == "java.lang.ref.Reference")
    return name == "referent" ? std::optional(Form::referent) : std::nullopt;
  if (owner == "java.io.FileDescriptor" && name == "fd") return Form::descriptor;
  if ((traits & (ClassInfo::kCollection | ClassInfo::kCollectionPart)) != 0 &&
      is_of_collections(owner)) {
    // A linked map's table leads to all its entries too, and can be sampled.
    if (contains(owner, "LinkedHashMap") && is_one_of(name, {"head", "tail", "before", "after"}))
      return std::nullopt;
    if (name == "counterCells") return Form::length_is_partial;
    if (is_reference && is_one_of(name, {"key", "value", "val", "item", "_key", "_value"}))
      return Form::item;
    if ((type == 'I' || type == 'J') && (traits & ClassInfo::kCollection) != 0 &&
        is_one_of(name, {"size", "size0", "baseCount", "count", "elementCount", "contentSize",
                         "tableSize", "len", "length0"}))
      return type == 'I' ? Form::int_length : Form::long_length;
  }
  return is_reference  ? std::optional(Form::reference)
         : type == 'J' ? std::optional(Form::number)
                       : std::nullopt;
}

}  // namespace

Name add_name(format::JavaPaths& paths, std::string_view text) {
  const Name name = std::max(paths.name_bytes, 1U);
  if (name + text.size() >= paths.names.size()) return 0;
  *std::ranges::copy(text, &paths.names[name]).out = '\0';
  paths.name_bytes = name + text.size() + 1;
  return name;
}

void Classes::start(Interface<Tool> tool, Interface<Native> env, format::JavaPaths& paths) {
  tool_ = tool;
  env_ = env;
  paths_ = &paths;
}

const ClassInfo* Classes::of_object(Handle object) {
  return of_class(Local(env_, env_.call<Handle>(Native::get_object_class, object)));
}

const ClassInfo* Classes::of_class(Handle type) {
  const auto is_it = [&](const ClassInfo* info) {
    return env_.call<bool>(Native::is_same_object, info->type, type);
  };
  const ClassInfo*& cached = by_address_[hash_of(present_address(type)) % by_address_.size()];
  if (cached != nullptr && is_it(cached)) return cached;
  const ClassName name(tool_, type);
  // describe() adds the superclasses, so the free slot is looked for only afterwards.
  const auto slot = [&]() -> const ClassInfo*& {
    size_t index = format::hash_text(name.text) % by_name_.size();
    while (by_name_[index] != nullptr && !is_it(by_name_[index]))
      index = (index + 1) % by_name_.size();
    return by_name_[index];
  };
  if (const ClassInfo* known = slot()) return cached = known;
  const ClassInfo* made = describe(type, name.text);
  return cached = slot() = made;
}

const ClassInfo* Classes::describe(Handle type, std::string_view name) {
  const Local superclass(env_, env_.call<Handle>(Native::get_superclass, type));
  const ClassInfo* base = superclass == nullptr ? nullptr : of_class(superclass);
  if (class_count_ == classes_.size() || (superclass != nullptr && base == nullptr)) return nullptr;
  uint8_t traits = traits_by_name(name) | (base == nullptr ? 0 : base->traits);
  if (is_of_collections(name) && implements_collection(type)) traits |= ClassInfo::kCollection;
  const size_t first = field_count_;
  const auto add = [&](Field field) {
    if (field_count_ < fields_.size()) fields_[field_count_++] = field;
  };
  if (base != nullptr) std::ranges::for_each(base->fields, add);
  for_each_field(type, false, [&](Handle id, std::string_view field, std::string_view signature) {
    if (const auto form = form_of(name, traits, field, signature.front()))
      add({id, add_name(*paths_, field), *form});
  });
  if (field_count_ == fields_.size()) return nullptr;
  // The name of an anonymous class, such as Cache$1, tells less than that of the collection that it
  // extends.
  const bool is_anonymous = base != nullptr && base->traits != 0 &&
                            name[name.find_last_not_of("0123456789")] == '$' &&
                            !name.ends_with('$');
  return &(classes_[class_count_++] = {env_.call<Handle>(Native::new_local_ref, type),
                                       is_anonymous ? base->name : add_name(*paths_, name), traits,
                                       std::span(fields_).subspan(first, field_count_ - first)});
}

bool Classes::implements_collection(Handle type) const {
  Owned<Handle> interfaces(tool_);
  if (tool_.call(Tool::get_implemented_interfaces, type, &interfaces.count, &interfaces.data) != 0)
    return false;
  bool found = false;
  for (Handle each : interfaces.items()) {
    const Local held(env_, each);
    found = found ||
            is_one_of(ClassName(tool_, each).text,
                      {"java.util.Collection", "java.util.Map", "scala.collection.Iterable"}) ||
            implements_collection(each);
  }
  return found;
}

void Classes::for_each_field(Handle type, bool are_static,
                             Callback<Handle, std::string_view, std::string_view> visit) const {
  constexpr int32_t kStatic = 8;
  Owned<Handle> ids(tool_);
  if (tool_.call(Tool::get_class_fields, type, &ids.count, &ids.data) != 0) return;
  for (Handle id : ids.items()) {
    int32_t modifiers = 0;
    Owned<char> name(tool_);
    Owned<char> signature(tool_);
    if (tool_.call(Tool::get_field_modifiers, type, id, &modifiers) == 0 &&
        ((modifiers & kStatic) != 0) == are_static &&
        tool_.call(Tool::get_field_name, type, id, &name.data, &signature.data, nullptr) == 0)
      visit(id, name.text(), signature.text());
  }
}

Handle Classes::field_named(const ClassInfo& info, std::string_view name) const {
  const auto found = std::ranges::find_if(
      info.fields, [&](const Field& field) { return name == &paths_->names[field.name]; });
  return found == info.fields.end() ? nullptr : found->id;
}

void Classes::for_each_static(Handle type, Callback<std::string_view, Field> visit) const {
  for_each_field(type, true, [&](Handle id, std::string_view name, std::string_view signature) {
    if (const auto form = form_of("", 0, name, signature.front())) visit(name, {id, 0, *form});
  });
}

}  // namespace leakline::jvm
