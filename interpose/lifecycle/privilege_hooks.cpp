// After these calls the process may be unable to open its ledger, and so to make it longer.
#include <unistd.h>

#include "interpose/loader/linking.h"
#include "interpose/record/event.h"

namespace leakline {
namespace {

void reserve_if(bool loses_access) {
  constexpr size_t kRoom = size_t{8} << 20;
  if (loses_access && !this_thread.in_vfork_child && is_tracing()) ledger::reserve_ahead(kRoom);
}

bool is_another(uid_t user) {
  return user != static_cast<uid_t>(-1) && user != sys::call(SYS_geteuid);
}

}  // namespace

#define LOSES_ACCESS(condition, name, parameters, ...) \
  LEAKLINE_EXPORT int name parameters noexcept {       \
    reserve_if(condition);                             \
    return REAL(name)(__VA_ARGS__);                    \
  }
LOSES_ACCESS(is_another(user), setuid, (uid_t user), user)
LOSES_ACCESS(is_another(user), seteuid, (uid_t user), user)
LOSES_ACCESS(is_another(user), setreuid, (uid_t real, uid_t user), real, user)
LOSES_ACCESS(is_another(user), setresuid, (uid_t real, uid_t user, uid_t saved), real, user, saved)
LOSES_ACCESS(true, chroot, (const char* path), path)

}  // namespace leakline
