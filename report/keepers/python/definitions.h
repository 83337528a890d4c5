// Which file defines a type, a function or a module of a running CPython.
#pragma once

#include "report/keepers/python/frames.h"

namespace leakline {

class PythonDefinitions {
 public:
  using IsOwnFile = std::function<bool(const std::string& path)>;
  PythonDefinitions(ProcessMemory& memory, PythonObjects& python, IsOwnFile is_own_file);

  [[nodiscard]] Address type_of(Address object) const {
    return memory_.read(object + python_.layout.object_type);
  }
  // With its module, as "numpy.ndarray", unless it is built in.
  std::string name_of_type(Address type);
  // These are empty for what is built in.
  std::string file_of_type(Address type);
  // Of a class or a function itself, and of the type of anything else.
  std::string file_of(Address object);
  [[nodiscard]] bool is_users(const std::string& file) const {
    return !file.empty() && is_own_file_(file);
  }

  // The file whose code runs when the dotted `attributes` of that object are called. `object` may
  // be 0 if only its type is known.
  std::string file_of_callee(Address object, Address type, std::string_view attributes);

  // 0 if the module has no such variable, or no module has that file.
  Address global_of_file(const std::string& file, std::string_view name);

  // Such as "3.12.4".
  std::string version();

 private:
  std::string module_of_type(Address type);
  std::string file_of_module(std::string name);
  Address attribute_of_class(Address type, std::string_view name);
  std::string file_of_library_base(Address type);

  ProcessMemory& memory_;
  PythonObjects& python_;
  PythonFrames frames_;
  IsOwnFile is_own_file_;
  std::unordered_map<std::string, Address> globals_;  // by the module's name
  std::unordered_map<Address, std::string> files_of_types_;
};

}  // namespace leakline
