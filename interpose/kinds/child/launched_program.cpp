#include "interpose/kinds/child/launched_program.h"

#include <unistd.h>

#include "interpose/format/job.h"
#include "interpose/loader/linking.h"
#include "interpose/sys/files.h"
#include "interpose/sys/side_stack.h"

namespace leakline::launched {
namespace {

// Asks the kernel only when the page changes.
class PageCheck {
 public:
  bool is_readable(const void* pointer) {
    const uintptr_t page = page_of(address_of(pointer));
    return page != 0 && (page == std::exchange(last_page_, page) || sys::is_readable(page));
  }

 private:
  uintptr_t last_page_ = 0;
};

bool may_access(const char* path, int how) {
  return sys::call(SYS_faccessat, AT_FDCWD, path, how) == 0;
}

// The loader ignores preloads in a program that gains privileges.
bool gains_privileges(const sys::File& file, const struct stat& status) {
  return (status.st_mode & (S_ISUID | S_ISGID)) != 0 ||
         sys::call(SYS_fgetxattr, file.fd(), "security.capability", nullptr, 0) >= 0 ||
         sys::call(SYS_getuid) != sys::call(SYS_geteuid) ||
         sys::call(SYS_getgid) != sys::call(SYS_getegid);
}

bool uses_our_loader(const char* path, bool may_be_script) {
  struct stat status {};
  if (sys::status_at(AT_FDCWD, path, status) != 0 || !S_ISREG(status.st_mode)) return false;
  alignas(ElfW(Ehdr)) std::array<char, arch::kPage> start{};
  {
    const sys::File file(path);
    if (sys::call(SYS_read, file.fd(), start.data(), start.size() - 1) <= 0 ||
        gains_privileges(file, status))
      return false;
  }
  if (std::string_view(start.data()).starts_with("#!")) {
    const std::string_view line = skip_blanks(start.data() + 2);
    return may_be_script &&
           uses_our_loader(Path(before(line, line.find_first_of(" \t\n"))).c_str(), false);
  }
  const auto header = peek<ElfW(Ehdr)>(address_of(start.data()));
  if (header.e_phoff >= start.size() - header.e_phnum * sizeof(ElfW(Phdr)) || header.e_phnum > 64)
    return false;
  return std::ranges::any_of(loader::program_headers(address_of(start.data())),
                             [&](const auto& part) {
                               return part.p_type == PT_INTERP && part.p_offset < start.size() &&
                                      base_name(start.data() + part.p_offset) == arch::kLoaderName;
                             });
}

// The search goes by the caller's own PATH, not the new program's.
bool first_in_path_uses_our_loader(std::string_view name) {
  for (std::string_view folders = variable(environ, "PATH"); !folders.empty();) {
    const std::string_view folder = take_field(folders, ':');
    const Path candidate(folder.empty() ? "." : folder, '/', name);
    if (may_access(candidate.c_str(), X_OK)) return uses_our_loader(candidate.c_str(), true);
  }
  return false;
}

bool names_library(std::string_view preloads) {
  return contains(preloads, base_name(loader::landmarks.own_path));
}

}  // namespace

void for_each_string(const char* const* list, Callback<std::string_view> visit) {
  PageCheck pointers;
  PageCheck strings;
  for (; pointers.is_readable(list) && strings.is_readable(*list); ++list) visit(*list);
}

std::string_view variable(const char* const* environment, std::string_view name) {
  std::string_view value;
  for_each_string(environment, [&](std::string_view entry) {
    if (entry.starts_with(name) && take_field(entry, '=') == name) value = entry;
  });
  return value;
}

bool carries_preload(const char* const* environment) {
  return names_library(variable(environment, "LD_PRELOAD")) &&
         !variable(environment, format::kOutVariable).empty();
}

bool joins_job(const char* const* environment, uint64_t job) {
  const auto named = format::parse_job(variable(environment, format::kJobVariable));
  return named && named->id == job &&
         named->folder == format::hash_text(variable(environment, format::kOutVariable));
}

bool will_load_library(const char* path, bool searches_path, const char* const* environment) {
  // A relative path to the library would fail after chdir.
  const std::string_view preloads = variable(environment, "LD_PRELOAD");
  if (!sys::is_readable(address_of(path)) || !contains(preloads, loader::landmarks.own_path))
    return false;
  bool loads = false;
  sys::with_private_descriptors([&] {
    loads = may_access(loader::landmarks.own_path, R_OK) &&
            (searches_path && !contains(path, "/") ? first_in_path_uses_our_loader(path)
                                                   : uses_our_loader(path, true));
  });
  return loads;
}

}  // namespace leakline::launched
