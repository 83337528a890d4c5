// Looks at a running process again and again, and damages what each look reads from it. It prints
// how many keepers each look has found. The first sees the truth. Given a pid it takes
// surveys instead, and counts their certain keepers.
// usage: walker_fuzz DIR|PID LOOKS
#include <cstring>
#include <iostream>
#include <random>

#include "report/keepers/look.h"
#include "report/survey/survey.h"

namespace leakline {
namespace {

class Damage {
 public:
  explicit Damage(int seed) : random_(seed), words_per_fault_(seed == 0 ? 0 : 64 << seed * 3 % 8) {}

  void operator()(std::span<char> bytes) {
    const size_t words = bytes.size() / sizeof(uint64_t);
    if (words_per_fault_ == 0) return;
    for (size_t at = random_() % words_per_fault_; at < words;
         at += 1 + random_() % words_per_fault_) {
      uint64_t word = 0;
      std::memcpy(&word, &bytes[at * sizeof word], sizeof word);
      // A true word from elsewhere makes rings, and objects of the wrong type.
      const uint64_t other = word == 0 ? 0 : std::exchange(seen_[random_() % seen_.size()], word);
      const std::array<uint64_t, 8> choices = {other,
                                               other,
                                               other,
                                               0,
                                               UINT64_MAX,
                                               random_(),
                                               random_() >> random_() % 64,
                                               word ^ uint64_t{1} << random_() % 64};
      std::memcpy(&bytes[at * sizeof word], &choices[random_() % choices.size()], sizeof word);
    }
  }

 private:
  std::mt19937_64 random_;
  size_t words_per_fault_;
  std::array<uint64_t, 64> seen_{};
};

}  // namespace
}  // namespace leakline

int main(int count, char** arguments) try {
  using namespace leakline;
  if (count != 3) throw std::invalid_argument("usage: walker_fuzz DIR|PID LOOKS");
  if (!fs::is_directory(arguments[1])) {
    const auto never_wait = [](double /*seconds*/, std::optional<double> /*age*/) { return true; };
    for (int seed = 0; seed < std::stoi(arguments[2]); ++seed) {
      const Survey survey =
          take_survey(std::stoi(arguments[1]), {.wait = never_wait, .on_fetch = Damage(seed)});
      std::cout << std::ranges::count_if(survey.growth, [](const Increase& each) {
        return each.keeper && each.keeper->certain;
      }) << '\n';
    }
    return 0;
  }
  const Selection selection = {{arguments[1]}};
  const Suppressions suppressions;
  Binaries binaries;
  const Job job(read_trace(selection), selection, suppressions, binaries);
  WatchedLedger ledger(files_in(arguments[1], format::kLedgerSuffix).at(0));
  for (int seed = 0; seed < std::stoi(arguments[2]); ++seed) {
    const Look look = take_look(job, 0, ledger, {.on_fetch = Damage(seed)});
    save_look(arguments[1], ledger.identity().job, look);
    std::cout << std::ranges::count_if(look.sightings, [](const Sighting& each) {
      return each.keeper.has_value();
    }) << '\n';
  }
  return 0;
} catch (const std::exception& why) {
  std::cerr << why.what() << '\n';
  return 2;
}
