#include "interpose/lifecycle/tools.h"

#include "interpose/format/command_line.h"
#include "interpose/format/ownership.h"
#include "interpose/format/pattern.h"
#include "interpose/kinds/heap/heap.h"
#include "interpose/ledger/resources.h"
#include "interpose/lifecycle/environment.h"
#include "interpose/record/lifecycle_calls.h"
#include "interpose/sys/side_stack.h"

namespace leakline::tools {
namespace {

using format::kLine;
using format::Role;
using format::Type;

constexpr size_t kLargestKept = 64 << 10;
constexpr size_t kLargestExact = 1 << 20;
constexpr size_t kLargestExactOfSnippet = 8 << 20;  // importing PyTorch takes less

// A copy, since a program may write its title over its environment.
constinit Text<4096> rules = Text<4096>::zeroed();
constinit bool is_candidate = false;
// Code on a command line, as with `python -c`, may be the user's or a library's. So it is judged.
constinit bool is_snippet = false;
LEAKLINE_PER_PROCESS bool has_considered_sampling = false;

size_t ledger_bytes() { return atomically(ledger::header().used).load(kRelaxed) * kLine; }

bool is_in_conda_environment(std::string_view path) {
  return std::ranges::any_of(std::array{"/bin/", "/lib/", "/libexec/"}, [&](const char* folder) {
    struct stat status {};
    const Path mark(before(path, path.rfind(folder)), "/conda-meta");
    return contains(path, folder) && sys::status_at(AT_FDCWD, mark.c_str(), status) == 0;
  });
}

// A server may start its workers by running its own program again.
bool runs_its_parents_program() {
  const Text<48> parents("/proc/", ledger::header().identity.parent_pid, "/exe");
  struct stat ours {};
  struct stat theirs {};
  return sys::status_at(AT_FDCWD, "/proc/self/exe", ours) == 0 &&
         sys::status_at(AT_FDCWD, parents.c_str(), theirs) == 0 && ours.st_dev == theirs.st_dev &&
         ours.st_ino == theirs.st_ino;
}

bool has_run_own_file() {
  bool has = false;
  ledger::for_each_record([&](Ref ref, format::Head head) {
    if (has || head.type != Type::function) return;
    const char* name = format::tail_of<char>(&ledger::at<format::Function>(ref));
    const std::string_view file = name + std::strlen(name) + 1;
    has = !file.starts_with('<') && format::is_own_file(rules, file);
  });
  return has;
}

// Whether something refers to this ledger's cells, such as a snapshot, a refusal, a segment that it
// made or a live child. A summary would drop those cells. An incomplete trace is kept too.
bool has_cells_that_are_needed() {
  const format::Header& header = ledger::header();
  bool is_needed = header.troubles != 0 || header.in_snapshot != 0 ||
                   ledger::at<format::Peaks>(header.peaks).refused_cell != 0;
  ledger::for_each_record([&](Ref /*ref*/, format::Head head) {
    const auto role = static_cast<Role>(head.subtype);
    is_needed =
        is_needed ||
        (head.type == Type::cell && static_cast<Kind>(head.subtype) == Kind::shm &&
         (head.flags & format::kCreates) != 0) ||
        (head.type == Type::resource && (head.flags & format::kLive) != 0 && role == Role::child);
  });
  return is_needed;
}

// The records that stay are those that tell of the process's place in the job, and of its memory.
void write_summary(const sys::File& file, int& error) {
  format::Header header = ledger::header();
  header.traits |= format::kSummarized;
  header.live_path = header.folder = header.oom_counter = header.guide = 0;
  header.used = format::kFirstRecord;
  error = file.append(&header, sizeof header);
  const auto add = [&](const format::Head& record) {
    if (error == 0) error = file.append(&record, record.lines * kLine);
    return std::exchange(header.used, header.used + record.lines);
  };
  for (Ref* ref : {&header.command, &header.pulses, &header.peaks, &header.watch}) {
    if (*ref != 0) *ref = add(ledger::at<format::Head>(*ref));
  }
  ledger::for_each_record([&](Ref ref, format::Head head) {
    if (head.type == Type::resource && (head.flags & format::kLive) != 0 &&
        ledger::resource(ref).cell == 0)
      add(ledger::at<format::Head>(ref));
  });
  for (const Kind kind : kKinds) {
    const format::Cell cell = {
        .head = {sizeof(format::Cell) / kLine, Type::cell, static_cast<uint8_t>(kind)},
        .local = process_total(kind),
        .interval_end = header.last_event + 1};
    if (kind != Kind::shm && !cell.local.empty()) add(cell.head);
  }
  header.reserved = header.used;
  if (error == 0 && sys::call(SYS_pwrite64, file.fd(), &header, sizeof header, 0) != sizeof header)
    error = EIO;
}

}  // namespace

void prepare(std::string_view command, bool is_first_process) {
  rules << environment::variable(format::kRulesVariable);
  format::CommandReader reader;
  Text<format::kMaxName> line;
  while (!command.empty()) {
    const std::string_view word = take_field(command, '\0');
    reader.next(word);
    line << (line.empty() ? "" : " ") << word;
  }
  bool is_wanted = is_first_process || rules.was_cut();
  format::for_each_rule(rules, [&](char sign, std::string_view text) {
    if ((sign == format::kOnly && format::matches_command(text, line)) ||
        (sign == format::kLauncher && text == Text<24>(sys::call(SYS_getppid)).view()))
      is_wanted = true;
  });
  const bool runs_own_script = format::runs_own_script(rules, reader);
  is_candidate = !is_wanted && !runs_own_script;
  is_snippet = !is_wanted && runs_own_script && reader.script().empty() &&
               !contains(line, "--multiprocessing-fork");
}

bool may_be_one() { return is_candidate; }

bool is_own_binary(std::string_view path) {
  return path.starts_with('/') && format::is_own_file(rules, path) &&
         (format::ruling_on_file(rules, path) || !is_in_conda_environment(path));
}

bool is_one() {
  bool is_tool = is_candidate && ledger::header().runtimes == 0;
  if (!is_tool) return false;
  ledger::for_each_record([&](Ref ref, format::Head head) {
    if (is_tool && head.type == Type::module)
      is_tool = !is_own_binary(format::tail_of<char>(&ledger::at<format::Module>(ref)));
  });
  return is_tool && !runs_its_parents_program();
}

bool summarize_at_exit() {
  // Few processes can live this long, so their ledgers do not pile up.
  const bool is_old = ledger::now() * format::kTickSeconds >= format::kWarmUpSeconds;
  return ledger_bytes() > kLargestKept && !is_old && is_one() && !has_cells_that_are_needed() &&
         ledger::replace_with(
             [](const sys::File& file, int& error) { write_summary(file, error); }) == 0;
}

}  // namespace leakline::tools

namespace leakline {

void sample_if_large_tool() {
  const size_t most = tools::is_snippet ? tools::kLargestExactOfSnippet : tools::kLargestExact;
  if (!ledger::has_trait(format::kExactMode) || tools::ledger_bytes() < most ||
      std::exchange(tools::has_considered_sampling, true))
    return;
  bool is_wanted_whole = true;
  sys::on_side_stack(
      [&] { is_wanted_whole = tools::is_snippet ? tools::has_run_own_file() : !tools::is_one(); });
  if (is_wanted_whole) return;
  // The search for lost blocks needs every block.
  atomically(ledger::header().traits).fetch_and(~format::kExactMode, kRelaxed);
  heap::start_sampling();
}

}  // namespace leakline
