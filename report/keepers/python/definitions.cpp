#include "report/keepers/python/definitions.h"

#include <climits>

namespace leakline {
namespace {

constexpr size_t kLongestModuleName = 200;
constexpr int kMostBases = 32;

}  // namespace

PythonDefinitions::PythonDefinitions(ProcessMemory& memory, PythonObjects& python,
                                     IsOwnFile is_own_file)
    : memory_(memory),
      python_(python),
      frames_(memory, python),
      is_own_file_(std::move(is_own_file)) {
  size_t left = 1 << 16;
  python_.for_each_entry(python_.modules(), [&](Address name, Address module) {
    if (python_.type_of(module) != nullptr)
      globals_[python_.text_of(name, kLongestModuleName)] = python_.parts_of_module(module).first;
    return --left != 0;
  });
}

// An extension may give its types the name of a submodule that it has not registered.
std::string PythonDefinitions::file_of_module(std::string name) {
  for (;; name.resize(name.rfind('.'))) {
    const auto found = globals_.find(name);
    std::string file = found == globals_.end()
                           ? ""
                           : python_.text_of(python_.entry(found->second, "__file__"), PATH_MAX);
    if (!file.empty() || name.find('.') == std::string::npos) return file;
  }
}

std::string PythonDefinitions::module_of_type(Address type) {
  const PythonObjects::ClassParts parts = python_.parts_of_class(type);
  const size_t dot = parts.name.rfind('.');
  return dot != std::string::npos
             ? parts.name.substr(0, dot)
             : python_.text_of(python_.entry(parts.dict, "__module__"), kLongestModuleName);
}

std::string PythonDefinitions::name_of_type(Address type) {
  const std::string name = python_.parts_of_class(type).name;
  const std::string module = module_of_type(type);
  return name.find('.') != std::string::npos || module.empty() || module == "builtins"
             ? name
             : module + '.' + name;
}

std::string PythonDefinitions::file_of_type(Address type) {
  const auto [entry, is_new] = files_of_types_.try_emplace(type);
  if (is_new) entry->second = file_of_module(module_of_type(type));
  return entry->second;
}

std::string PythonDefinitions::file_of(Address object) {
  const PythonType* type = python_.type_of(object);
  if (type == nullptr) return "";
  if (type->family == Family::type) return file_of_type(object);
  if (type->name == "module")
    return python_.text_of(python_.entry(python_.parts_of_module(object).first, "__file__"),
                           PATH_MAX);
  // functools.wraps gives a wrapper the module of what it wraps. So a function goes by its code
  // only if it wraps nothing.
  if (const Address wrapped = python_.attribute(object, "__wrapped__");
      python_.family_of(wrapped) == Family::function)
    return frames_.file_of(python_.parts_of_function(wrapped).code);
  if (type->family == Family::function)
    return frames_.file_of(python_.parts_of_function(object).code);
  // A function in C or Cython has its definition, its `self`, and then the name of its module.
  const std::string module =
      type->name.ends_with("function_or_method")
          ? python_.text_of(memory_.read(object + python_.header + 2 * kWord), kLongestModuleName)
          : python_.text_of(python_.attribute(object, "__module__"), kLongestModuleName);
  return module.empty() ? file_of_type(type_of(object)) : file_of_module(module);
}

Address PythonDefinitions::attribute_of_class(Address type, std::string_view name) {
  for (int depth = 0; type != 0 && depth < kMostBases; ++depth) {
    const PythonObjects::ClassParts parts = python_.parts_of_class(type);
    if (const Address found = python_.entry(parts.dict, name)) return found;
    type = parts.base;
  }
  return 0;
}

// A class of the user's may leave all the work to its base, as a model of pydantic's does.
std::string PythonDefinitions::file_of_library_base(Address type) {
  for (int depth = 0; type != 0 && depth < kMostBases;
       ++depth, type = python_.parts_of_class(type).base) {
    std::string file = file_of_type(type);
    if (!is_users(file) || !file.ends_with(".py")) return file;
  }
  return "";
}

std::string PythonDefinitions::file_of_callee(Address object, Address type,
                                              std::string_view attributes) {
  while (!attributes.empty()) {
    const std::string_view name = attributes.substr(0, attributes.find('.'));
    attributes.remove_prefix(std::min(name.size() + 1, attributes.size()));
    const PythonType* its = python_.type_of(object);
    const bool is_module = its != nullptr && its->name == "module";
    const bool is_class = its != nullptr && its->family == Family::type;
    // A call through a library's module or object counts as a call of that library.
    std::string file = its == nullptr ? file_of_type(type) : file_of(object);
    if (!is_users(file) || !file.ends_with(".py")) return file;
    const Address next = is_module ? python_.entry(python_.parts_of_module(object).first, name)
                                   : python_.attribute(object, name);
    if (python_.type_of(next) == nullptr) {
      const Address owner = is_class ? object : type;
      std::string of_method = file_of(attribute_of_class(owner, name));
      return is_users(of_method) ? of_method : file_of_library_base(owner);
    }
    object = next;
    type = type_of(object);
  }
  if (python_.family_of(object) == Family::type) return file_of_library_base(object);
  return python_.type_of(object) == nullptr ? file_of_type(type) : file_of(object);
}

Address PythonDefinitions::global_of_file(const std::string& file, std::string_view name) {
  for (const auto& [module, globals] : globals_) {
    const std::string_view last_part = std::string_view(module).substr(module.rfind('.') + 1);
    if ((module == "__main__" || file.find(last_part) != std::string::npos) &&
        python_.text_of(python_.entry(globals, "__file__"), PATH_MAX) == file)
      return python_.entry(globals, name);
  }
  return 0;
}

std::string PythonDefinitions::version() {
  constexpr size_t kLongestVersion = 400;
  const std::string text =
      python_.text_of(python_.entry(globals_["sys"], "version"), kLongestVersion);
  return text.substr(0, text.find(' '));
}

}  // namespace leakline
