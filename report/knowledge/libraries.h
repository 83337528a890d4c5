// What the names of packages, binaries and functions say about who is at fault for a leak.
#pragma once

#include "interpose/format/ownership.h"

namespace leakline {

// Nearly every program makes these packages' objects and passes them back, so a fault in that would
// not have been released. One of them is suspected only if no other package has had the object.
constexpr bool is_foundation(std::string_view package) {
  return package == "cpython" || package == "numpy" || package == "torch";
}

// Through these the user's code calls C functions, and so answers for what those return.
constexpr bool is_foreign_function_interface(std::string_view path) {
  return format::contains_any(path,
                              {"/libffi", "/_ctypes.", "/ctypes/", "/_cffi_backend.", "/cffi/"});
}

// These allocate the data of objects that any other code may then hold.
constexpr bool makes_arrays(std::string_view binary) {
  return format::contains_any(binary, {"/_multiarray_umath.", "/libc10.", "/libarrow."});
}

// Whether the function's purpose is to keep its argument, so that the caller has to undo the call.
constexpr bool asks_to_keep(std::string_view function) {
  return format::starts_with_any(
      function, {"register", "add", "append", "attach", "connect", "insert", "install", "push",
                 "put", "set", "subscribe"});
}

// Such a function hands its caller something to close.
constexpr bool opens_for_the_caller(std::string_view function) {
  return format::contains_any(function, {"open", "Open", "connect", "Connect", "socket", "temp",
                                         "pipe", "handle", "__init__", "__new__"});
}

// Allocators, dispatchers, decorators and generated bindings. Their names tell a reader nothing.
constexpr bool is_plumbing(std::string_view function) {
  // A C++ function's name may start with its return type, and go on with its parameters.
  const size_t scope = function.find("(anonymous namespace)");
  const size_t start =
      scope != function.npos && scope == function.find_first_of("<(") ? scope + 1 : 0;
  const std::string_view name = function.substr(0, function.find_first_of("<(", start));
  return name.empty() || name == "wrapper" || name == "wrapped" || name == "inner" ||
         format::starts_with_any(name, {"Py_", "_Py", "PyObject_", "PyMem_", "PyDataMem_",
                                        "PyArray_New", "PyArray_Empty", "at::native::empty",
                                        "__Pyx_", "operator new", "decorate_", "_wrapped_call_impl",
                                        "_call_impl", "__rust_", "__rdl_", "alloc::", "core::"}) ||
         format::contains_any(name, {"std::", "__gnu_cxx::", "pybind11::", "nanobind::", "pyo3::",
                                     "absl::", "c10::", "at::detail::", "at::_ops::", "Alloc"}) ||
         (name.find("alloc") != name.npos && name.find("dealloc") == name.npos);
}

}  // namespace leakline
