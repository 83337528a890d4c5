#include "interpose/ledger/folder.h"

#include <sys/statfs.h>

#include "interpose/sys/files.h"

namespace leakline::ledger {
namespace {

constinit Folders chosen;

int make_folder(const char* path) {
  return static_cast<int>(-sys::call(SYS_mkdirat, AT_FDCWD, path, 0700));
}

int make_folder_and_parents(const Path& path) {
  const int error = make_folder(path.c_str());
  if (error != ENOENT) return error;
  for (size_t end = 1; end < path.size(); ++end) {
    if (path.view()[end] == '/') make_folder(Path(before(path, end)).c_str());
  }
  return make_folder(path.c_str());
}

bool is_on_network(const char* path) {
  constexpr std::array<uint32_t, 14> kTypes = {
      0x6969,      // NFS
      0x517b,      // SMB
      0xfe534d42,  // SMB2
      0xff534d42,  // CIFS
      0x0bd00bd0,  // Lustre
      0x47504653,  // GPFS
      0x19830326,  // BeeGFS
      0x00c36400,  // Ceph
      0x01021997,  // 9P
      0x65735546,  // FUSE, which serves sshfs, object stores and virtiofs
      0x5346414f,  // AFS
      0x6b414653,  // kAFS
      0xaad7aaea,  // PanFS
      0x18031977,  // WekaFS
  };
  struct statfs status {};
  return sys::call(SYS_statfs, path, &status) == 0 &&
         std::ranges::count(kTypes, static_cast<uint32_t>(status.f_type)) != 0;
}

// Anyone can make this name in /tmp, so it counts only if it is a real folder of ours.
bool use_private_folder(std::string_view parent) {
  const auto user = static_cast<uid_t>(sys::call(SYS_geteuid));
  Path path;
  sys::make_absolute(parent, path);
  path << "/leakline-live-" << user;
  make_folder_and_parents(path);
  struct stat status {};
  if (sys::status_at(AT_FDCWD, path.c_str(), status, AT_SYMLINK_NOFOLLOW) != 0 ||
      !S_ISDIR(status.st_mode) || status.st_uid != user || (status.st_mode & 077) != 0) {
    return false;
  }
  chosen.live = path;
  return true;
}

}  // namespace

const Folders& folders() { return chosen; }

int make_new_folder() {
  int error = EEXIST;
  for (int attempt = 1; error == EEXIST && attempt < 100'000; ++attempt) {
    Text<64> name("leakline-", sys::process_id());
    if (attempt > 1) name << '-' << attempt;
    sys::make_absolute(name, chosen.trace);
    error = make_folder(chosen.trace.c_str());
  }
  return error;
}

int use_folder(std::string_view path, bool may_create) {
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  sys::make_absolute(path, chosen.trace);
  if (chosen.trace.was_cut()) return ENAMETOOLONG;
  const int error = may_create ? make_folder_and_parents(chosen.trace) : 0;
  return error == EEXIST ? 0 : error;
}

void choose_live_folder(std::string_view requested, std::string_view temporary) {
  chosen.live = chosen.trace;
  if (!requested.empty() && use_private_folder(requested)) return;
  if (!is_on_network(chosen.trace.c_str())) return;
  for (const std::string_view parent : {temporary, {"/tmp"}, {"/var/tmp"}, {"/dev/shm"}}) {
    if (!parent.empty() && !is_on_network(Path(parent).c_str()) && use_private_folder(parent))
      return;
  }
}

void* map_shared_file(std::string_view name, size_t bytes, bool may_create,
                      sys::Lifetime lifetime) {
  const sys::File file(Path(chosen.live, '/', name).c_str(),
                       O_RDWR | O_NOFOLLOW | O_NONBLOCK | (may_create ? O_CREAT : 0));
  struct stat status {};
  if (!sys::status_of(file.fd(), status) || !S_ISREG(status.st_mode) || status.st_nlink != 1 ||
      status.st_uid != sys::call(SYS_geteuid) ||
      (static_cast<size_t>(status.st_size) < bytes && file.reserve(0, bytes) != 0)) {
    return nullptr;
  }
  return sys::map_file(file.fd(), 0, bytes, lifetime);
}

int replace_file(std::string_view folder, std::string_view name,
                 Callback<const sys::File&, int&> write) {
  const Path draft(folder, "/.", name, '-', sys::thread_id());
  const sys::File file(draft.c_str(), sys::kCreateNew);
  int error = file.error();
  if (error == 0) write(file, error);
  if (error == 0) {
    error = static_cast<int>(-sys::call(SYS_renameat, AT_FDCWD, draft.c_str(), AT_FDCWD,
                                        Path(folder, '/', name).c_str()));
  }
  if (error != 0) sys::call(SYS_unlinkat, AT_FDCWD, draft.c_str(), 0);
  return error;
}

}  // namespace leakline::ledger
