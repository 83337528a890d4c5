#include "report/symbolize/ownership.h"

#include <set>

#include "report/base/words.h"

namespace leakline {
namespace {

using Words = std::initializer_list<std::string_view>;

bool starts_with_any(std::string_view text, Words words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return text.starts_with(word); });
}

bool contains_any(std::string_view text, Words words) {
  return std::ranges::any_of(
      words, [&](std::string_view word) { return text.find(word) != std::string_view::npos; });
}

// python, python3 or python3.14t, but not python_embedder.
bool is_python_program(std::string_view name) {
  return name.starts_with("python") &&
         name.find_first_not_of("0123456789.dt", 6) == std::string_view::npos;
}

// The JVM does not tell which jar a class came from.
bool is_library_class(std::string_view function) {
  return starts_with_any(function,
                         {"java.",           "javax.",         "jdk.",        "sun.",
                          "com.sun.",        "scala.",         "dotty.",      "kotlin.",
                          "kotlinx.",        "clojure.",       "groovy.",     "akka.",
                          "org.apache.",     "org.bytedeco.",  "org.nd4j.",   "org.deeplearning4j.",
                          "org.tensorflow.", "org.pytorch.",   "ai.djl.",     "ai.onnxruntime.",
                          "ml.dmlc.",        "io.netty.",      "io.grpc.",    "com.google.",
                          "org.junit.",      "org.scalatest.", "org.gradle.", "sbt."});
}

// Julia compiles packages, the user's too, into shared objects in its depot.
bool is_julia_package_image(std::string_view path) {
  return contains_any(path, {"/compiled/v1."}) && !contains_any(path, {"/share/julia/"});
}

}  // namespace

Part part_of(const Source& source) {
  if (source.language != Language::native) return Part::none;
  const std::string_view name = file_name(source.path);
  if (name == "libc.so.6") return Part::libc;
  if (name.starts_with("ld-linux")) return Part::loader;
  if (starts_with_any(name, {"libstdc++.so", "libc++.so", "libc++abi.so"}))
    return Part::cpp_library;
  if (name.starts_with("libpython3") || is_python_program(name)) return Part::python;
  if (name == "libjvm.so") return Part::jvm;
  if (starts_with_any(name, {"libjava.so", "libjimage.so", "libjli.so", "libverify.so"}))
    return Part::jdk;
  if (starts_with_any(name, {"libjulia-codegen", "libLLVM"})) return Part::julia_compiler;
  return Part::none;
}

Ownership::Ownership(const std::vector<Source>& sources) {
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
  for (const fs::path& prefix : prefixes) {
    for (const char* part : {"bin/", "lib/", "lib64/", "libexec/", "include/", "share/"})
      runtime_folders_.push_back(prefix / part);
  }
}

bool Ownership::is_installed(std::string_view path) const {
  const std::string normal = fs::path(path).lexically_normal();
  return starts_with_any(normal, {"/lib/", "/lib64/", "/bin/", "/sbin/", "/usr/lib", "/usr/bin/",
                                  "/usr/sbin/", "/usr/include/", "/usr/share/", "/usr/local/lib",
                                  "/usr/local/include/", "/usr/local/cuda", "/opt/intel/",
                                  "/opt/rocm", "/opt/nvidia/", "/nix/store/", "/rustc/"}) ||
         contains_any(normal,
                      {"/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3",
                       "/include/c++/", "/share/julia/", "/.julia/packages/", "/.julia/artifacts/",
                       "/.cargo/registry/", "/opt/spack/", "/leakline_pytest/"}) ||
         std::ranges::any_of(runtime_folders_,
                             [&](const std::string& folder) { return normal.starts_with(folder); });
}

bool Ownership::may_be_own(const Source& binary) const {
  return is_julia_package_image(binary.path) ||
         (binary.path.starts_with('/') && part_of(binary) == Part::none &&
          !is_installed(binary.path));
}

bool Ownership::is_own(const Frame& frame) const {
  switch (frame.language) {
    case Language::python:
      return !frame.file.starts_with("<frozen") && !is_installed(frame.file);
    case Language::jvm:
      return !is_library_class(frame.function) && !frame.file.empty();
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
