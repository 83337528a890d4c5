#include "interpose/monitor/snapshot.h"

#include "interpose/format/shell_word.h"
#include "interpose/format/snapshot_rate.h"
#include "interpose/format/v2.h"
#include "interpose/ledger/folder.h"
#include "interpose/ledger/roster.h"
#include "interpose/monitor/pulse.h"
#include "interpose/record/event.h"
#include "interpose/sys/files.h"
#include "interpose/sys/lock.h"

namespace leakline {
namespace {

LEAKLINE_PER_PROCESS sys::Lock one_at_a_time;
LEAKLINE_PER_PROCESS format::SnapshotRate rate;
LEAKLINE_PER_PROCESS bool told_of_rate = false;
LEAKLINE_PER_PROCESS Totals previous_totals{};
LEAKLINE_PER_PROCESS int previous_number = 0;
constinit int highest_number_seen = 0;

class Writer {
 public:
  explicit Writer(const Path& path) : file_(path.c_str(), sys::kCreateNew), error_(file_.error()) {}

  void write(const void* data, size_t bytes) {
    if (used_ + bytes > buffer_.size()) flush();
    std::memcpy(buffer_.data() + used_, data, bytes);
    used_ += bytes;
  }
  int flush() {
    if (error_ == 0) error_ = file_.append(buffer_.data(), used_);
    used_ = 0;
    return error_;
  }

 private:
  sys::File file_;
  int error_;
  size_t used_ = 0;
  std::array<char, 32 << 10> buffer_;
};

int write_state(const Path& path, Totals& totals) {
  Writer writer(path);
  ledger::header().in_snapshot = 1;
  const format::Identity& self = ledger::header().identity;
  const format::SnapshotHeader header = {format::kSnapshotMagic,
                                         format::kVersion,
                                         format::kWasRunning,
                                         self.id,
                                         sys::now_ns() - self.start_monotonic_ns,
                                         atomically(ledger::header().traits).load(kRelaxed),
                                         0};
  writer.write(&header, sizeof header);
  const auto write_count = [&](Ref cell, Amount amount) {
    const format::Count count = format::count_of(cell, amount);
    writer.write(&count, sizeof count);
  };
  ledger::for_each_record([&](Ref ref, format::Head head) {
    if (head.type == format::Type::cell && (head.flags & format::kUncounted) == 0) {
      const Amount amount = ledger::amount_of(ledger::at<ledger::Cell>(ref));
      totals[head.subtype] += amount;
      if (amount.empty()) return;
      atomically(ledger::at<ledger::Cell>(ref).head.cell.in_snapshot).store(1, kRelaxed);
      write_count(ref, amount);
    } else if (head.type == format::Type::resource && (head.flags & format::kLive) != 0) {
      writer.write(&head, sizeof head);
      writer.write(&ledger::at<format::Head>(ref) + 1, head.lines * format::kLine - sizeof head);
    }
  });
  write_count(0, {});
  return writer.flush();
}

// Making its folder claims a number for the whole job.
int claim_number(Path& folder) {
  for (;;) {
    folder = Path(ledger::folders().trace, '/', format::kSnapshotFolder, highest_number_seen + 1);
    const long result = sys::call(SYS_mkdirat, AT_FDCWD, folder.c_str(), 0700);
    if (result != 0 && result != -EEXIST) return static_cast<int>(-result);
    ++highest_number_seen;
    if (result == 0) return 0;
  }
}

int save(Totals& totals) {
  Path folder;
  ledger::copy_out();  // brings back a deleted folder
  if (const int error = claim_number(folder)) return error;
  const Path draft(folder, "/.", ledger::name());
  int error = write_state(draft, totals);
  // The copy must hold every stack that the snapshot refers to.
  if (error == 0 && ledger::folders().copies_out()) error = ledger::copy_out();
  roster::copy_out();
  if (error == 0) {
    const Path path(folder, '/', ledger::name(), format::kSnapshotSuffix);
    error =
        static_cast<int>(-sys::call(SYS_renameat, AT_FDCWD, draft.c_str(), AT_FDCWD, path.c_str()));
  }
  if (error != 0) sys::call(SYS_unlinkat, AT_FDCWD, draft.c_str(), 0);
  return error;
}

void append_amount(console::Line& line, Amount amount, bool with_sign) {
  line << (with_sign && amount.count >= 0 ? "+" : "") << amount.count;
  if (amount.bytes == 0) return;
  line << ", " << (with_sign && amount.bytes > 0 ? "+" : "");
  console::append_bytes(line, amount.bytes);
}

void save_and_announce() {
  Totals totals{};
  int error = ENOMEM;
  sys::with_private_descriptors([&] { error = save(totals); });
  const std::string_view folder = ledger::folders().trace;
  if (error != 0) {
    return console::say(
        console::Line("cannot save a snapshot in ", folder, ": ", console::describe_error(error)));
  }
  console::Line title("snapshot ", highest_number_seen, " of process ", sys::process_id());
  if (previous_number != 0) title << ", with the change since snapshot " << previous_number;
  console::say(title);
  say_totals(totals, previous_number == 0 ? nullptr : &previous_totals);
  console::Line advice("for the stacks: leakline report ");
  format::write_shell_word(folder, [&](char letter) { advice << letter; });
  console::say(advice << " --at " << highest_number_seen);
  previous_totals = totals;
  previous_number = highest_number_seen;
}

}  // namespace

void take_snapshot() {
  if (this_thread.in_vfork_child || !is_tracing()) return;
  bool admitted = false;
  one_at_a_time.run([&] {
    admitted = rate.admits(sys::now_ns());
    if (!admitted && !std::exchange(told_of_rate, true))
      console::say(format::SnapshotRate::kExceeded);
  });
  if (!admitted) return;
  take_pulse_now();
  one_at_a_time.run([] { save_and_announce(); });
}

void say_totals(const Totals& totals, const Totals* previous) {
  for (const Kind kind : kKinds) {
    const Amount amount = totals[index_of(kind)];
    console::Line line("  ", name_of(kind), before("        ", padding_after(kind)));
    if (row_of(kind).is_sampled && ledger::has_trait(format::kSampled)) line << "about ";
    append_amount(line, amount, false);
    if (previous != nullptr) {
      append_amount(line << "  (", amount - (*previous)[index_of(kind)], true);
      line << ')';
    }
    console::say(line);
  }
}

}  // namespace leakline
