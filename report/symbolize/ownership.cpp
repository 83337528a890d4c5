#include "report/symbolize/ownership.h"

#include <set>

#include "interpose/format/ownership.h"
#include "report/base/usage_error.h"
#include "report/base/words.h"
#include "report/knowledge/java_packages.h"

namespace leakline {
namespace {

using format::contains_any;
using format::starts_with_any;

// python, python3 or python3.14t, but not python_embedder.
bool is_python_program(std::string_view name) {
  return name.starts_with("python") &&
         name.find_first_not_of("0123456789.dt", 6) == std::string_view::npos;
}

// Julia compiles packages, the user's too, into shared objects in its depot.
bool is_julia_package_image(std::string_view path) {
  return contains_any(path, {"/compiled/v1."}) && !contains_any(path, {"/share/julia/"});
}

}  // namespace

Part part_of(const Source& source) {
  if (source.language != Language::native) return Part::none;
  const std::string_view name = file_name(source.path);
  if (starts_with_any(name, {"libc.so.6", "libc-2.", "libpthread", "librt.so", "librt-2.",
                             "libdl.so", "libdl-2."}))
    return Part::libc;
  if (starts_with_any(name, {"ld-linux", "ld-2."})) return Part::loader;
  if (starts_with_any(name, {"libstdc++.so", "libc++.so", "libc++abi.so"}))
    return Part::cpp_library;
  if (name.starts_with("libpython3") || is_python_program(name)) return Part::python;
  if (name == "libjvm.so") return Part::jvm;
  if (starts_with_any(name, {"libjava.so", "libjimage.so", "libjli.so", "libverify.so"}))
    return Part::jdk;
  if (starts_with_any(name, {"libjulia-codegen", "libLLVM"})) return Part::julia_compiler;
  if (starts_with_any(name, {"libcuda.so", "libnvidia-", "libcudadebugger."}))
    return Part::cuda_driver;
  return Part::none;
}

std::string rules_for(const std::vector<std::string>& own,
                      const std::vector<std::string>& not_own) {
  std::string rules;
  for (const auto& [sign, patterns] :
       {std::pair(format::kNotOwn, not_own), std::pair(format::kOwn, own)}) {
    for (const std::string& given : patterns) {
      // "org.acme.*" and "src/*" say no more than "org.acme" and "src/" do.
      std::string pattern = given.substr(0, given.find_last_not_of('*') + 1);
      if (pattern.find('/') != std::string::npos || pattern.starts_with('.'))
        pattern = fs::absolute(pattern).lexically_normal();
      pattern.erase(pattern.find_last_not_of("./") + 1);
      if (pattern.empty() || pattern.find_first_of("*\n") != std::string::npos)
        throw UsageError(std::string(sign == format::kOwn ? "--own" : "--not-own") +
                         " takes a folder, a file or a package, with no * inside, and not '" +
                         given + "'");
      rules += sign + pattern + '\n';
    }
  }
  return rules;
}

Ownership::Ownership(const std::vector<Source>& sources, std::string rules)
    : rules_(std::move(rules)) {
  std::set<fs::path> prefixes;
  for (const Source& source : sources) {
    if (source.language != Language::native || !source.path.starts_with('/')) continue;
    const fs::path folder = fs::path(source.path).lexically_normal().parent_path();
    const std::string_view name = file_name(source.path);
    std::error_code ignored;
    if (part_of(source) == Part::jvm || name.starts_with("libjulia-internal")) {
      prefixes.insert(folder.parent_path().parent_path());
    } else if (part_of(source) == Part::python ||
               fs::exists(folder.parent_path() / "conda-meta", ignored)) {
      prefixes.insert(folder.parent_path());
    }
  }
  for (const fs::path& prefix : prefixes) rules_ += format::kRuntimePrefix + prefix.string() + '\n';
}

bool Ownership::is_installed(std::string_view path) const {
  return !format::is_own_file(rules_, fs::path(path).lexically_normal().native());
}

bool Ownership::may_be_own(const Source& binary) const {
  // Programs carry these with them, in folders of any name.
  if (starts_with_any(file_name(binary.path), {"libcudart", "libc10.", "libc10_cuda."}))
    return false;
  // A job may run this very command.
  if (file_name(binary.path) == "leakline") return false;
  return is_julia_package_image(binary.path) ||
         (binary.path.starts_with('/') && part_of(binary) == Part::none &&
          !is_installed(binary.path));
}

bool Ownership::is_own(const Frame& frame) const {
  switch (frame.language) {
    case Language::python:
      return !is_installed(frame.file);
    case Language::jvm:
      return !frame.file.empty() && format::ruling(rules_, [&](std::string_view package) {
                                      return format::leads(package, frame.function, ".$");
                                    }).value_or(!is_library_class(frame.function));
    case Language::julia:
      // Base's files have relative names.
      return (frame.file.starts_with('/') || starts_with_any(frame.file, {"none", "REPL["})) &&
             !is_installed(frame.file);
    default:
      return frame.function != "_start" && !is_installed(frame.file) &&
             !is_julia_package_image(frame.module);
  }
}

}  // namespace leakline
