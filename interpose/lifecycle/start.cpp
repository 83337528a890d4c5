// Start-up, of a new program and of a forked child. It happens at the first hook or in our
// constructor, whichever comes first.
#include <sys/mman.h>
#include <sys/utsname.h>

#include "interpose/format/command_line.h"
#include "interpose/format/hash.h"
#include "interpose/format/job.h"
#include "interpose/kinds/child/children.h"
#include "interpose/kinds/fd/descriptors.h"
#include "interpose/kinds/file/temporary_files.h"
#include "interpose/kinds/heap/heap.h"
#include "interpose/kinds/mmap/mappings.h"
#include "interpose/kinds/thread/threads.h"
#include "interpose/ledger/folder.h"
#include "interpose/ledger/peaks.h"
#include "interpose/ledger/roster.h"
#include "interpose/lifecycle/environment.h"
#include "interpose/lifecycle/exit.h"
#include "interpose/lifecycle/rank.h"
#include "interpose/lifecycle/tools.h"
#include "interpose/loader/events.h"
#include "interpose/loader/linking.h"
#include "interpose/monitor/pulse.h"
#include "interpose/monitor/snapshot_signal.h"
#include "interpose/record/budget_divisor.h"
#include "interpose/record/lifecycle_calls.h"
#include "interpose/stack/libunwind.h"
#include "interpose/sys/console.h"
#include "interpose/sys/files.h"
#include "interpose/sys/memory.h"

extern "C" char leakline_per_process_begin[], leakline_per_process_end[];

namespace leakline {
namespace {

// All of this is what a forked child inherits.
constinit environment::Settings settings;
constinit format::Identity identity{};
constinit format::Job job;
constinit format::Header* own_header = nullptr;
constinit uint32_t lasting_troubles = 0;
constinit bool program_started = false;
constinit bool starts_job = false;
constinit bool locks_are_sound = true;
constinit Text<format::kMaxCommand> command = Text<format::kMaxCommand>::zeroed();
constinit Path own_path = Path::zeroed();

void advise_on_per_process_state(int advice) {
  sys::call(SYS_madvise, leakline_per_process_begin,
            leakline_per_process_end - leakline_per_process_begin, advice);
}

void identify_process() {
  identity.forked_from = identity.id;
  identity.pid = sys::process_id();
  identity.parent_pid = static_cast<int32_t>(sys::call(SYS_getppid));
  identity.start_unix_ns = sys::now_ns(CLOCK_REALTIME);
  identity.start_monotonic_ns = sys::now_ns();
  struct stat pid_namespace {};
  sys::status_at(AT_FDCWD, "/proc/self/ns/pid", pid_namespace);
  identity.pid_namespace = format::pid_namespace_of(identity.boot, pid_namespace.st_ino);
  utsname system{};
  sys::call(SYS_uname, &system);
  std::ranges::copy(system.nodename, identity.host.begin());
  identity.id =
      mix(mix(identity.boot, identity.pid), identity.pid_namespace, identity.start_unix_ns) | 1;
}

// Identifies the process rather than the program, so it is the same before and after exec.
uint64_t place_of_process() {
  return mix(mix(identity.boot, identity.pid), identity.pid_namespace) | 1;
}

int join_or_start_job() {
  const std::string_view folder = environment::variable(format::kOutVariable);
  const auto inherited = format::parse_job(environment::variable(format::kJobVariable));
  starts_job = !inherited || inherited->folder != format::hash_text(folder);
  // On another machine of the job, the folder may not exist yet.
  const int error = folder.empty() ? ledger::make_new_folder() : ledger::use_folder(folder, true);
  job = starts_job ? format::Job{identity.id, place_of_process(),
                                 format::hash_text(ledger::folders().trace)}
                   : *inherited;
  identity.job = job.id;
  if (job.first_process == 0) ledger::leave_deleted_folder_to_command();
  ledger::choose_live_folder(environment::variable(format::kLocalVariable),
                             environment::variable("TMPDIR"));
  return error;
}

int open_ledger() {
  identity.rank = rank::current().number;
  if (const int error = ledger::create(identity)) return error;
  own_header = &ledger::header();
  own_header->troubles = lasting_troubles;
  if (identity.forked_from == 0) own_header->world_size = rank::current().world_size;
  if (job.first_process == place_of_process()) ledger::add_trait(format::kFirstProcess);
  ledger::add_trait(format::kShortIntervals);
  if (settings.mode == format::Mode::exact) ledger::add_trait(format::kExactMode);
  if (settings.keeps_values) ledger::add_trait(format::kKeepsValues);
  if (tools::may_be_one()) ledger::add_trait(format::kMayBeTool);
  if (rank::current().is_of_task) ledger::add_trait(format::kRankOfTask);
  ledger::make_overflow_cells();
  ledger::make_peaks();
  own_header->command = ledger::add_text(command);
  if (const int error = ledger::folders().copies_out() ? ledger::copy_out() : 0) return error;
  const auto arguments = environment::arguments();
  if (identity.forked_from == 0) roster::open();
  const bool is_shell =
      identity.forked_from == 0 && arguments.size() > 2 && std::string_view(arguments[1]) == "-c";
  roster::check_in(is_shell ? roster::hash_of_command(arguments.back()) : 0);
  return 0;
}

void note_command() {
  format::CommandReader reader;
  for (const std::string_view word : environment::arguments()) {
    const auto [kept, is_cut] = reader.next(word);
    settings.keeps_values || !is_cut ? command << word : command << kept << format::kHiddenValue;
    command << '\0';
  }
}

int prepare_program() {
  Text<64> boot;
  sys::read_file("/proc/sys/kernel/random/boot_id", boot);
  identity.boot = format::hash_text(boot);
  rank::read_environment();
  identify_process();
  roster::make_key(boot);
  const int error = join_or_start_job();
  settings = environment::read_settings(starts_job || job.first_process == 0);
  note_command();
  tools::prepare(command, job.first_process == place_of_process());
  sys::make_absolute(loader::landmarks.own_path, own_path);
  loader::landmarks.own_path = own_path.c_str();
  segments::find_shm_device();
  temporary_files::find_directories(environment::variable("TMPDIR"));
  if (!stack::load_libunwind()) lasting_troubles |= format::kNoUnwinder;
  if (loader::is_shadowed("malloc")) lasting_troubles |= format::kHeapHidden;
  if (!loader::rebind_symbols()) lasting_troubles |= format::kLibcUnpatched;
  return error != 0 ? error : open_ledger();
}

// Valgrind takes every call to malloc for itself, and would report our probes of memory as the
// program's errors.
bool runs_under_valgrind() {
  return contains(environment::variable("LD_PRELOAD"), "/vgpreload_core-");
}

bool has_proc() {
  struct stat status {};
  return sys::status_at(AT_FDCWD, "/proc/self/maps", status) != -ENOENT;
}

bool start_program() {
  const std::string_view obstacle = !loader::find_landmarks()
                                        ? "this loader is not one that we know"
                                    : !has_proc() ? "/proc is not mounted"
                                                  : "";
  if (!obstacle.empty() || runs_under_valgrind()) {
    environment::read_settings(false);
    if (!obstacle.empty()) console::say(console::Line(obstacle, "; the program runs untraced"));
    settings.signal = 0;
    return false;
  }
  advise_on_per_process_state(MADV_NOHUGEPAGE);
  advise_on_per_process_state(MADV_WIPEONFORK);
  int error = ENOMEM;
  sys::with_private_descriptors([&] { error = prepare_program(); });
  if (error != 0) {
    if (!starts_job) return false;
    console::say(console::Line("cannot write a trace in ", ledger::folders().trace, ": ",
                               console::describe_error(error), "; the program runs untraced"));
    return false;
  }
  threads::prepare();
  loader::listen_for_unloads({stack::detach_runtimes_in, stack::forget_unloaded});
  for (const link_map* object = _r_debug.r_map; object != nullptr; object = object->l_next) {
    stack::recognise_runtime(*object);
  }
  stack::make_runtimes_permanent();
  return true;
}

bool start_child() {
  if (ledger::folders().live.empty()) return false;
  this_thread = {};
  children::vfork_launch = 0;
  locks_are_sound = false;
  format::Header* parent = std::exchange(own_header, nullptr);
  if (parent != nullptr && (parent->traits & format::kSampled) != 0)
    budget_divisor = kWorkersBudgetDivisor;
  sys::release_parent_regions(parent);
  identify_process();
  int error = ENOMEM;
  sys::with_private_descriptors([&] { error = open_ledger(); });
  if (parent != nullptr) {
    if (error != 0) atomically(parent->troubles).fetch_or(format::kLostChild);
    sys::unmap_region(parent);
  }
  if (error == 0) stack::record_runtimes();
  return error == 0;
}

void publish_job() {
  static constinit auto folder = Text<PATH_MAX + 16>::zeroed();
  static constinit auto membership = Text<96>::zeroed();
  folder << format::kOutVariable << '=' << ledger::folders().trace.view();
  membership << format::kJobVariable << '=' << job.id << ':' << job.first_process << ':'
             << job.folder;
  environment::publish(std::array{folder.c_str(), membership.c_str()});
}

// The part of start-up that needs libc to be initialised.
[[gnu::constructor]] void construct() {
  const sys::ErrnoKept errno_kept;
  const bool on = is_tracing();
  const stack::Muted muted;
  if (starts_job) publish_job();
  // Even without a trace, a signal that was meant for us must not kill the job.
  take_over_signal(settings.signal);
  if (!on) return;
  sys::read_clock = loader::landmarks.libc_symbols.function<sys::ReadClock>("clock_gettime");
  register_exit_handlers();
  if (settings.python_objects) stack::expose_small_objects();
}

}  // namespace

[[gnu::noinline]] bool start_tracing() {
  Tracing state = Tracing::unstarted;
  if (!tracing.compare_exchange_strong(state, Tracing::starting)) return false;
  next_pulse.store(UINT32_MAX, kRelaxed);
  bool started = false;
  const bool is_child = std::exchange(program_started, true);
  sys::on_side_stack([&] {
    started = is_child ? start_child() : start_program();
    if (!started) return;
    heap::configure(settings.mode, settings.interval);
    descriptors::note_inherited();
    if (is_child) mappings::note_inherited();
    schedule_first_pulse();
  });
  tracing.store(started ? Tracing::on : Tracing::off, kRelease);
  // Before any other library's constructor can start a thread that inherits the signal mask.
  if (!is_child) take_over_signal(settings.signal);
  return started;
}

void before_fork() {
  if (is_tracing()) atomically(ledger::header().forks).fetch_add(1, kRelaxed);
}

void start_forked_child(bool locks_were_reset) {
  // Wipes the per-process state on kernels that ignore MADV_WIPEONFORK. The pid is checked since a
  // hook in an atfork handler may have started this child's tracing already.
  if (identity.pid != sys::process_id() && tracing.load(kRelaxed) != Tracing::unstarted) {
    advise_on_per_process_state(MADV_DONTNEED);
  }
  is_tracing();
  locks_are_sound = locks_were_reset;
}

bool allocator_locks_are_sound() { return locks_are_sound; }

}  // namespace leakline
