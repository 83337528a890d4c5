// Calls that make a folder. Those that make a file are with the descriptors' hooks, and those that
// remove a name are in removal_hooks.cpp.
#include <cstdlib>

#include "interpose/kinds/fd/descriptors.h"
#include "interpose/kinds/file/temporary_files.h"
#include "interpose/ledger/resources.h"
#include "interpose/loader/linking.h"
#include "interpose/sys/files.h"
#include "interpose/sys/side_stack.h"

namespace leakline {
namespace {

void made_folder(int parent, const char* path, bool by_libc, const CallSite& caller) {
  struct stat status {};
  if (!descriptors::is_recording() ||
      sys::status_at(parent, path, status, AT_SYMLINK_NOFOLLOW) != 0)
    return;
  // A Path is too large for the host's stack, but the capture must not run on a side stack. So a
  // temporary record carries the name out of the side stack.
  Ref name = 0;
  sys::on_side_stack([&] {
    Path whole;
    sys::make_absolute(parent, path, whole);
    if (temporary_files::is_in_temporary_directory(whole))
      name = ledger::new_resource(format::Role::descriptor, whole);
  });
  if (name == 0) return;
  Event event;
  temporary_files::made(event, ledger::name_of(ledger::resource(name)), status, by_libc, caller);
  ledger::retire(name);
}

// Libraries make their temporary folders for the owner alone.
int after_mkdir(int result, int parent, const char* path, mode_t mode, const CallSite& caller) {
  if (result == 0 && (mode & (S_IRWXG | S_IRWXO)) == 0) made_folder(parent, path, false, caller);
  return result;
}

}  // namespace

LEAKLINE_EXPORT int mkdir(const char* path, mode_t mode) noexcept {
  return after_mkdir(REAL(mkdir)(path, mode), AT_FDCWD, path, mode, arch::caller());
}

LEAKLINE_EXPORT int mkdirat(int parent, const char* path, mode_t mode) noexcept {
  return after_mkdir(REAL(mkdirat)(parent, path, mode), parent, path, mode, arch::caller());
}

LEAKLINE_EXPORT char* mkdtemp(char* path) noexcept {
  char* made = REAL(mkdtemp)(path);
  if (made != nullptr) made_folder(AT_FDCWD, made, true, arch::caller());
  return made;
}

}  // namespace leakline
