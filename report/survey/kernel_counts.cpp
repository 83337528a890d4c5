#include "report/survey/kernel_counts.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <set>
#include <sstream>

#include "report/trace/address_space.h"
#include "report/trace/kernel.h"

namespace leakline {
namespace {

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error))
    entries.push_back(entry->path());
  return entries;
}

// The fields of /proc/PID/stat, from the state onwards. Empty if there is no such process.
std::vector<std::string> stat_fields_of(int pid) {
  const std::string line = kernel_file(proc_folder(pid) / "stat");
  std::istringstream rest(line.substr(line.rfind(')') + 1));
  return {std::istream_iterator<std::string>(rest), {}};
}

// The process's start time and the address of its arguments. The first changes if the pid is
// reused, and the second if the process calls exec.
std::vector<std::string> identity_of(int pid) {
  constexpr size_t kStart = 19;
  constexpr size_t kArguments = 45;
  const std::vector<std::string> fields = stat_fields_of(pid);
  if (fields.size() <= kArguments) return {};
  return {fields[kStart], fields[kArguments]};
}

std::string name_of_task(const fs::path& folder) {
  const std::string name = kernel_file(folder / "comm");
  return name.substr(0, name.find('\n'));
}

std::string name_of_child(int pid) {
  const std::vector<std::string> fields = stat_fields_of(pid);
  const bool is_zombie = !fields.empty() && fields[0] == "Z";
  return name_of_task(proc_folder(pid)) + (is_zombie ? " (ended, and not waited for)" : "");
}

bool is_segment(std::string_view name) {
  return name.starts_with("/dev/shm/") || name.starts_with("/memfd:") || name.starts_with("/SYSV");
}

}  // namespace

std::vector<std::string> files_in_shm_of(int pid) {
  const auto user = field_of(kernel_file(proc_folder(pid) / "status"), "\nUid:");
  std::vector<std::string> names;
  for (const fs::path& path : entries_of(proc_folder(pid) / "root/dev/shm")) {
    if (struct stat status{}; lstat(path.c_str(), &status) == 0 && status.st_uid == user)
      names.push_back("/dev/shm/" + path.filename().string());
  }
  return names;
}

void NamedCounts::add(double seconds, std::vector<std::string> names) {
  counts.push_back({seconds, static_cast<double>(names.size())});
  if (counts.size() > 1 && names.size() < at_most_.size()) return;
  std::ranges::sort(names);
  if (counts.size() == 1) first_ = names;
  at_most_ = std::move(names);
}

std::vector<NameGroup> NamedCounts::new_names() const {
  std::vector<std::string> names;
  std::ranges::set_difference(at_most_, first_, std::back_inserter(names));
  return group_names(names);
}

KernelCounts::KernelCounts(int its_pid) : pid(its_pid), identity_(identity_of(pid)) {
  std::istringstream words(kernel_file(proc_folder(pid) / "cmdline"));
  for (std::string word; std::getline(words, word, '\0');) command.push_back(word);
}

KernelCounts::Fate KernelCounts::read(double seconds) {
  const auto status = read_kernel_status(pid);
  std::map<Kind, std::vector<std::string>> names = {
      {Kind::fd, {}}, {Kind::mmap, {}}, {Kind::thread, {}}, {Kind::child, {}}};
  std::set<std::string> segments;
  for (const fs::path& link : entries_of(proc_folder(pid) / "fd")) {
    std::error_code error;
    std::string target = fs::read_symlink(link, error);
    if (error) continue;
    if (is_segment(target)) segments.insert(target);
    // The number of a socket's or a pipe's inode says nothing.
    if (const size_t number = target.find(":[");
        !target.starts_with('/') && !target.starts_with("anon_inode"))
      target = target.substr(0, number);
    names[Kind::fd].push_back(std::move(target));
  }
  for (Mapping& mapping : read_mappings(pid)) {
    if (is_segment(mapping.name)) {
      segments.insert(std::move(mapping.name));
    } else if (mapping.name.starts_with('/') && mapping.name.find(".so") == std::string::npos) {
      names[Kind::mmap].push_back(std::move(mapping.name));
    }
  }
  names[Kind::shm] = {segments.begin(), segments.end()};
  std::vector<int> found;
  for (const fs::path& task : entries_of(proc_folder(pid) / "task")) {
    names[Kind::thread].push_back(name_of_task(task));
    std::ifstream list(task / "children");
    std::copy_if(std::istream_iterator<int>(list), {}, std::back_inserter(found),
                 [](int child) { return child != getpid(); });
  }
  for (const int child : found) names[Kind::child].push_back(name_of_child(child));
  // The identity is checked last, to be sure that all the counts above came from one program, which
  // had not begun to exit.
  const std::vector<std::string> identity = identity_of(pid);
  if (!status || !read_kernel_status(pid) || identity.empty() || identity_.empty() ||
      identity[0] != identity_[0])
    return Fate::ended;
  if (identity != identity_) return Fate::replaced;
  children = std::move(found);
  resident.push_back({seconds, double{status->memory.anonymous} + status->memory.shared});
  shared.push_back({seconds, status->memory.shared});
  for (auto& [kind, its] : names) named[kind].add(seconds, std::move(its));
  return Fate::running;
}

void KernelCounts::trim() {
  while (resident.size() > 2 && resident.back().value <= resident.end()[-2].value)
    resident.pop_back();
  shared.resize(resident.size());
  for (auto& [kind, its] : named) its.counts.resize(resident.size());
}

}  // namespace leakline
