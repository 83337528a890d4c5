// usage: corpus extract TRACE     prints a trace's recording
//        corpus replay FOLDER     prints the verdict's errors on the recordings there
//        corpus errors FOLDER     lists them, for the programs that may be tuned on
//        corpus show FILE [N]     prints the decision on each line, in variation N
#include <cstdio>
#include <iostream>
#include <map>
#include <set>

#include "tests/corpus/variations.h"

namespace leakline::corpus {
namespace {

Run varied(Run run, const Variation& variation) {
  for (Life& life : run.recording) {
    if (!life.lines.empty()) variation.apply(life);
  }
  return run;
}

Decision decide_in(const Run& run, const Growth& growth) {
  for (const auto& [life, line, bound] : run.bounds) {
    const auto whole_of = [&, life = life](size_t index) {
      return run.recording[life].lines[index].whole.value_or(index);
    };
    if (life == growth.life && whole_of(line) == whole_of(growth.line))
      return decide(growth, bound);
  }
  return decide(growth);
}

// As `leakline check` gives it.
int status_of(const Run& run) {
  Outcome worst = run.has_facts ? Outcome::growing : Outcome::level;
  for (const Growth& growth : worst_of_each_line(run.recording, {}))
    worst = std::max(worst, decide_in(run, growth).outcome);
  return worst == Outcome::growing ? 1 : worst == Outcome::undecided ? 3 : 0;
}

template <class Visit>
void replay(const fs::path& folder, Visit visit) {
  for (const fs::path& file : std::set<fs::path>(fs::directory_iterator(folder), {})) {
    const Run run = read_run(file);
    for (const Variation& variation : variations()) {
      if (run.leaks || !variation.is_only_for_leaks)
        visit(file, run, variation, status_of(varied(run, variation)));
    }
  }
}

struct Tally {
  int leaky = 0;
  int missed = 0;
  int healthy = 0;
  int false_alarms = 0;
  int undecided = 0;

  void add(bool leaks, int status) {
    ++(leaks ? leaky : healthy);
    missed += leaks && status == 0 ? 1 : 0;
    false_alarms += !leaks && status == 1 ? 1 : 0;
    undecided += status == 3 ? 1 : 0;
  }
};

void print_errors(const fs::path& folder) {
  std::map<std::tuple<bool, const Variation*, std::string>, Tally> rows;
  replay(folder,
         [&](const fs::path& /*file*/, const Run& run, const Variation& variation, int status) {
           if (&variation == variations().data())
             rows[{run.held_out, &variation, run.family}].add(run.leaks, status);
           rows[{run.held_out, &variation, "(all)"}].add(run.leaks, status);
         });
  std::printf("%-9s %-16s %-11s %12s %14s %12s\n", "programs", "variation", "family", "missed",
              "false alarms", "undecided");
  for (const auto& [key, tally] : rows) {
    const auto& [held_out, variation, family] = key;
    std::printf("%-9s %-16s %-11s %5d of %3d %7d of %3d %5d of %3d\n",
                held_out ? "held out" : "tuned on", variation->name.data(), family.c_str(),
                tally.missed, tally.leaky, tally.false_alarms, tally.healthy, tally.undecided,
                tally.leaky + tally.healthy);
  }
}

void list_errors(const fs::path& folder) {
  replay(folder, [](const fs::path& file, const Run& run, const Variation& variation, int status) {
    if (!run.held_out && status != (run.leaks ? 1 : 0))
      std::printf("%s, %s: exit %d\n", file.filename().c_str(), variation.name.data(), status);
  });
}

void show(const Run& run) {
  for (const Growth& growth : measure_growth(run.recording, {})) {
    if (!growth.is_enough) continue;
    const Life& life = run.recording[growth.life];
    const Line& line = life.lines[growth.line];
    std::printf(
        "life %zu line %zu%s %s: %.1f thresholds from %.1f s for %.1f s, %s, work %d, pause %.1f "
        "s, "
        "loop %+.1f s, teardown %+.1f s: %s\n",
        growth.life, growth.line, line.whole ? " (one stack)" : "", name_of(line.kind).data(),
        growth.size, life.starts[growth.rise.first], growth.lasted,
        growth.rise.is_steady ? "steady" : "unsteady", static_cast<int>(growth.phase.work),
        growth.rise.longest_pause, growth.level_in_loop, growth.then,
        decide_in(run, growth).ground.data());
  }
}

}  // namespace
}  // namespace leakline::corpus

int main(int count, char** arguments) try {
  using namespace leakline::corpus;
  const std::vector<std::string> words(arguments, arguments + count);
  if (words.at(1) == "extract") {
    std::cout << json_of(extract(words.at(2))) << '\n';
  } else if (words.at(1) == "show") {
    show(varied(read_run(words.at(2)),
                variations()[count > 3 ? std::stoul(words[3]) % variations().size() : 0]));
  } else {
    (words.at(1) == "errors" ? list_errors : print_errors)(words.at(2));
  }
} catch (const std::exception& why) {
  std::cerr << "corpus: " << why.what() << '\n';
  return 2;
}
