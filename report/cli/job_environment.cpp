#include "report/cli/job_environment.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <nlohmann/json.hpp>
#include <sstream>

#include "interpose/format/ownership.h"
#include "interpose/format/settings.h"
#include "report/base/embedded.h"
#include "report/cli/ray_plugin.h"

namespace leakline::cli {
namespace {

constexpr std::string_view kLibrary = "libleakline.so";

std::map<std::string, std::string> hidden_variables;

void set(const char* name, const std::string& value) { setenv(name, value.c_str(), 1); }

void prepend(const char* name, const std::string& value, char separator) {
  set(name, variable(name).empty() ? value : value + separator + variable(name));
}

// Ours goes first, so that an allocator in the list cannot hide the heap.
void preload(const fs::path& library) {
  std::string list = library;
  // The loader splits its list at spaces and colons, but its search path only at colons.
  if (list.find(':') != std::string::npos)
    throw std::runtime_error("cannot preload " + list + ", because its path has a colon");
  if (list.find(' ') != std::string::npos) {
    prepend("LD_LIBRARY_PATH", library.parent_path(), ':');
    list = kLibrary;
  }
  std::string others = variable("LD_PRELOAD");
  std::ranges::replace(others, ':', ' ');
  std::istringstream words(others);
  for (std::string word; words >> word;) {
    if (fs::path(word).filename() != kLibrary) list += ':' + word;
  }
  set("LD_PRELOAD", list);
}

void add_pytest_plugin(const fs::path& folder, uint64_t job, const std::string& ownership_rules) {
  nlohmann::json kinds;
  for (const Kind kind : kKinds)
    kinds.push_back({name_of(kind), has_only_bytes(kind), weighed_in_bytes(kind)});
  const nlohmann::json settings = {{"kinds", kinds},
                                   {"results_ending", name_for_job("", job, kTestResultsSuffix)},
                                   {"outer_test", variable("PYTEST_CURRENT_TEST")}};
  const fs::path package =
      add_python_package("pytest", folder, job,
                         settings.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  write_whole_file(package / "ownership.txt", ownership_rules);
  prepend("PYTEST_PLUGINS", package.filename(), ',');
}

}  // namespace

fs::path find_library() {
  const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path();
  for (const char* way : {"../" LEAKLINE_LIBDIR, "../lib", "."}) {
    if (fs::exists(folder / way / kLibrary)) return fs::canonical(folder / way / kLibrary);
  }
  throw std::runtime_error("cannot find " + std::string(kLibrary) + " in " +
                           (folder / "../" LEAKLINE_LIBDIR).lexically_normal().string());
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool is_quiet() { return format::parse_switch(variable(format::kQuietVariable)).value_or(false); }

void hide_from_ourselves(const std::string& name) {
  if (const char* value = std::getenv(name.c_str())) hidden_variables[name] = value;
  unsetenv(name.c_str());
}

void restore_hidden_variables() {
  for (const auto& [name, value] : hidden_variables) set(name.c_str(), value);
}

fs::path add_python_package(const std::string& name, const fs::path& folder, uint64_t job,
                            const std::string& settings) {
  fs::path package = folder / ('.' + name + '-' + std::to_string(job)) / ("leakline_" + name);
  fs::create_directories(package);
  fs::permissions(package.parent_path(), fs::perms::owner_all);
  fs::permissions(package, fs::perms::owner_all);
  for (const auto& [path, contents] : embedded_files()) {
    if (path.starts_with(name + '/'))
      write_whole_file(package / fs::path(path).filename(), contents);
  }
  write_whole_file(package / "settings.json", settings);
  prepend("PYTHONPATH", package.parent_path(), ':');
  return package;
}

bool is_folder_chosen(const std::string& requested) {
  // Inside a traced job the variable names the outer job's folder, which this job must not use.
  return !requested.empty() ||
         (!variable(format::kOutVariable).empty() && variable(format::kJobVariable).empty());
}

fs::path make_trace_folder(const std::string& requested) {
  const std::string wanted = requested.empty() ? variable(format::kOutVariable) : requested;
  const bool is_new = !is_folder_chosen(requested);
  const std::string stem = "leakline-" + std::to_string(getpid());
  const auto cannot_write = [](const std::string& place, int error) {
    return std::runtime_error("cannot write a trace in " + place + ": " + std::strerror(error) +
                              "; name another folder with -o");
  };
  std::error_code error;
  fs::path folder = fs::absolute(is_new ? stem : wanted, error).lexically_normal();
  if (error) throw cannot_write("the current folder", error.value());
  if (!folder.has_filename()) folder = folder.parent_path();
  fs::create_directories(folder.parent_path(), error);
  for (int attempt = 2; mkdir(folder.c_str(), 0700) != 0; ++attempt) {
    if (errno == EEXIST && is_new) {
      folder.replace_filename(stem + "-" + std::to_string(attempt));
    } else if (errno == EEXIST && access((folder / ".").c_str(), W_OK | X_OK) == 0) {
      break;
    } else {
      throw cannot_write(folder, errno);
    }
  }
  return folder;
}

void export_job(const LaunchOptions& options, const Session& session, const fs::path& folder,
                uint64_t job) {
  preload(find_library());
  set(format::kOutVariable, folder);
  set(format::kJobVariable,
      std::to_string(job) + ":0:" + std::to_string(format::hash_text(folder.native())));
  if (!options.mode.empty()) set(format::kModeVariable, options.mode);
  if (options.python_objects) set(format::kPythonObjectsVariable, "1");
  if (session.shows_values()) set(format::kArgumentsVariable, "1");
  std::string rules = session.ownership_rules() + format::kLauncher + std::to_string(getpid());
  for (const std::string& pattern : session.judging().only)
    rules.append({'\n', format::kOnly}).append(pattern);
  set(format::kRulesVariable, rules);
  if (options.pytest) add_pytest_plugin(folder, job, session.ownership_rules());
  if (options.ray) add_ray_plugin(options, session, folder, job);
}

}  // namespace leakline::cli
