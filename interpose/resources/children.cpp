#include "interpose/resources/children.h"

#include <sys/wait.h>
#include <unistd.h>

#include "interpose/ledger/resources.h"
#include "interpose/sys/linking.h"
#include "interpose/sys/side_stack.h"
#include "interpose/sys/text.h"
#include "interpose/tables/sparse_array.h"

namespace leakline::children {
namespace {

using ledger::resource;

// From pid to a record, which keeps its launch in `origin_cell`.
LEAKLINE_PER_PROCESS SparseArray<std::atomic<Ref>, 22, 8, 7> by_pid;

bool is_our_child(int pid) {
  siginfo_t info{};
  return sys::call(SYS_waitid, P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL, nullptr) !=
         -ECHILD;
}

void release(Ref ref) {
  if (ref == 0) return;
  Event().remove(resource(ref).cell, {1, 0});
  ledger::retire(ref);
}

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

// The lists are the host's, and a call with a bad pointer must fail rather than crash.
template <class Visit>
void for_each_string(const char* const* list, Visit visit) {
  PageCheck pointers;
  PageCheck strings;
  for (; pointers.is_readable(list) && strings.is_readable(*list); ++list)
    visit(std::string_view(*list));
}

bool carries_preload(const char* const* environment) {
  bool preloads = false;
  bool has_folder = false;
  for_each_string(environment, [&](std::string_view entry) {
    preloads = preloads || (entry.starts_with("LD_PRELOAD=") &&
                            contains(entry, base_name(sys::landmarks.own_path)));
    has_folder = has_folder || entry.starts_with("LEAKLINE_OUT=");
  });
  return preloads && has_folder;
}

}  // namespace

Ref site(CallSite caller) {
  return is_recording() && !this_thread.in_vfork_child ? Event().site(Kind::child, caller) : 0;
}

void started(int pid, Ref cell, Ref launch) {
  auto* entry = pid <= 0 || cell == 0 ? nullptr : by_pid.make(pid);
  const Ref ref = entry == nullptr ? 0 : ledger::new_resource(format::Role::child, "");
  if (ref == 0) return;
  resource(ref).cell = cell;
  resource(ref).number = pid;
  resource(ref).origin_cell = launch;
  ledger::publish(ref);
  Event().add(cell, {1, 0});
  release(entry->exchange(ref));
  // A SIGCHLD handler or another thread may have waited for it already.
  if (!is_our_child(pid)) reaped(pid, 0);
}

void reaped(int pid, int killing_signal) {
  auto* entry = pid <= 0 || this_thread.in_vfork_child ? nullptr : by_pid.find(pid);
  const Ref ref = entry == nullptr ? 0 : entry->exchange(0);
  if (ref == 0) return;
  if (const Ref launch = resource(ref).origin_cell) resource(launch).bytes = killing_signal;
  release(ref);
}

void reconcile() {
  if (process_totals()[index_of(Kind::child)].count == 0) return;
  by_pid.for_each([](uint64_t pid, const std::atomic<Ref>& entry) {
    if (entry.load(kRelaxed) != 0 && !is_our_child(static_cast<int>(pid)))
      reaped(static_cast<int>(pid), 0);
  });
}

Ref note_launch(int pid, const char* path, const char* const* arguments,
                const char* const* environment) {
  Ref ref = 0;
  if (!is_tracing()) return ref;
  sys::on_side_stack([&] {
    Text<1024> command;
    const std::array<const char*, 2> program = {path, nullptr};
    for_each_string(program.data(), [&](std::string_view text) { command << text; });
    for_each_string(arguments,
                    [&](std::string_view text) { command << format::kArgumentSeparator << text; });
    ref = ledger::new_resource(format::Role::launch, command);
    if (ref == 0) return;
    resource(ref).number = pid;
    resource(ref).tick = ledger::now();
    ledger::publish(ref, carries_preload(environment) ? 0 : format::kNoPreload);
  });
  return ref;
}

void ran_shell(const char* command) {
  // With the preload, the shell makes a ledger and answers for its own children.
  if (command == nullptr || !is_tracing() || carries_preload(environ)) return;
  const std::array<const char*, 4> arguments = {"sh", "-c", command, nullptr};
  note_launch(0, "/bin/sh", arguments.data(), environ);
}

}  // namespace leakline::children
