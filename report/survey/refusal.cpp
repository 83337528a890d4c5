#include "report/survey/refusal.h"

#include <sys/stat.h>
#include <unistd.h>

#include "report/trace/kernel.h"

namespace leakline {

Access read_access(int pid) {
  Access access = {
      .pid = pid,
      .our_user = geteuid(),
      .its_user = field_of(kernel_file(proc_folder(pid) / "status"), "\nUid:").value_or(0),
      .ptrace_scope = field_of(kernel_file("/proc/sys/kernel/yama/ptrace_scope"), "").value_or(0)};
  // The kernel makes root the owner of the /proc files of a process that is not dumpable.
  struct stat memory {};
  if (stat((proc_folder(pid) / "mem").c_str(), &memory) == 0)
    access.is_dumpable = memory.st_uid == access.its_user;
  return access;
}

std::string explain_refusal(const Access& access) {
  const std::string as_root = "`sudo leakline why " + std::to_string(access.pid) + '`';
  if (access.ptrace_scope >= 3)
    return "kernel.yama.ptrace_scope is 3, which admits nobody until the machine restarts. A job "
           "that "
           "is started under `leakline run` still gets its leaking lines named";
  if (access.our_user == 0)
    return "even root needs the capability CAP_SYS_PTRACE for that, which a container lacks by "
           "default. Run leakline on the host, or by `docker exec --privileged` or `kubectl debug "
           "--profile=general`. If it has that capability, a security module such as AppArmor "
           "refuses";
  if (access.its_user != access.our_user)
    return "it belongs to user " + std::to_string(access.its_user) + ". Run " + as_root;
  if (!access.is_dumpable)
    return "it is not dumpable, as after setuid or prctl(PR_SET_DUMPABLE, 0). Run " + as_root;
  if (access.ptrace_scope > 0)
    return "kernel.yama.ptrace_scope is " + std::to_string(access.ptrace_scope) +
           ", which admits only " + (access.ptrace_scope == 1 ? "its ancestors and " : "") +
           "CAP_SYS_PTRACE. Run " + as_root +
           ", or have root set `sysctl kernel.yama.ptrace_scope=0`";
  return "it has groups or capabilities that we lack, or a security module such as AppArmor "
         "refuses. Run " +
         as_root;
}

}  // namespace leakline
