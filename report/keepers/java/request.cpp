#include "report/keepers/java/request.h"

#include <thread>
#include <unordered_set>

namespace leakline {
namespace {

using format::JavaPaths;

format::JavaRequest request_in(const WatchedLedger& ledger) {
  return ledger.guide().value_or(format::Guide{}).java_request;
}

Address wait_for_answer(const WatchedLedger& ledger, uint64_t number,
                        const std::function<bool()>& is_called_off) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 20s;
  format::JavaRequest request = request_in(ledger);
  for (; request.answered != number; request = request_in(ledger)) {
    if (request.asked != number) throw Unreadable("another leakline asked for a walk meanwhile");
    if (is_called_off() || std::chrono::steady_clock::now() > deadline)
      throw Unreadable("the JVM did not finish its walk");
    std::this_thread::sleep_for(10ms);
  }
  if (request.paths == 0) throw Unreadable("the JVM had no room for a walk");
  return request.paths;
}

template <class Array>
auto read_start_of(ProcessMemory& memory, Address array, Address count) {
  return memory.read_array<typename Array::value_type>(
      array, std::min<size_t>(memory.read<uint32_t>(count), std::tuple_size_v<Array>));
}

JavaWalk fetch_walk(ProcessMemory& memory, Address paths) {
  memory.refresh();
  const auto names = read_start_of<decltype(JavaPaths::names)>(
      memory, paths + offsetof(JavaPaths, names), paths + offsetof(JavaPaths, name_bytes));
  return {.steps = read_start_of<decltype(JavaPaths::steps)>(
              memory, paths + offsetof(JavaPaths, steps), paths + offsetof(JavaPaths, step_count)),
          .finds = read_start_of<decltype(JavaPaths::finds)>(
              memory, paths + offsetof(JavaPaths, finds), paths + offsetof(JavaPaths, find_count)),
          .names = {names.begin(), names.end()},
          .widest_stride = memory.read<uint32_t>(paths + offsetof(JavaPaths, widest_stride)),
          .is_cut_short = memory.read<uint8_t>(paths + offsetof(JavaPaths, is_cut_short)) != 0};
}

// Lines that are slight beside the largest do not count.
bool explains_large_lines(const JavaWalk& walk, std::span<const Target> targets) {
  std::unordered_map<Address, double> scales;
  for (const JavaWalk::Find& find : walk.finds) scales[find.address] = find.stands_for;
  std::map<size_t, std::pair<double, double>> lines;
  double largest = 0;
  for (const Target& target : targets) {
    if (target.form == Target::Form::pool) continue;
    auto& [found, whole] = lines[target.line];
    found += target.weight * scales[target.begin];
    largest = std::max(largest, whole += target.weight);
  }
  return std::ranges::all_of(lines, [&](const auto& line) {
    const auto [found, whole] = line.second;
    return found >= 0.8 * whole || whole < largest / 8;
  });
}

}  // namespace

JavaWalk walk_java_heap(const WatchedLedger& ledger, ProcessMemory& memory,
                        std::span<const Target> targets,
                        const std::function<bool()>& is_called_off) {
  if (targets.empty() || ledger.guide().value_or(format::Guide{}).has_java_walker == 0) return {};
  const bool seeks_native = std::ranges::any_of(
      targets, [](const Target& target) { return target.form != Target::Form::object; });
  const auto walk_once = [&](bool with_locals) {
    const uint64_t number = ledger.ask_for_java_walk(with_locals, seeks_native);
    JavaWalk walk = fetch_walk(memory, wait_for_answer(ledger, number, is_called_off));
    if (request_in(ledger).asked != number)
      throw Unreadable("another leakline asked for a walk meanwhile");
    walk.has_locals = with_locals;
    std::unordered_set<Address> wanted;
    for (const Target& target : targets) wanted.insert(target.begin);
    // A collection's array tells which line fills it, and so is kept although it is no target.
    std::erase_if(walk.finds, [&](const JavaWalk::Find& find) {
      return (wanted.erase(find.address) == 0 && !find.is_storage) ||
             find.step >= walk.steps.size();
    });
    return walk;
  };
  JavaWalk walk = walk_once(false);
  return explains_large_lines(walk, targets) ? walk : walk_once(true);
}

}  // namespace leakline
