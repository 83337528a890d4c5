// Follows the heap of one Python process through a survey's readings, from outside.
#pragma once

#include "report/keepers/native/reader.h"
#include "report/keepers/python/locate.h"
#include "report/keepers/python/reader.h"
#include "report/model/survey.h"
#include "report/survey/chain.h"
#include "report/survey/tracks.h"
#include "report/symbolize/ownership.h"

namespace leakline {

// A holder that has grown.
struct Grower {
  PathKey key = 0;
  std::vector<PathKey> within;  // the containers on its path
  Naming naming;
  std::vector<Point> amounts;  // of items, or else of bytes
  Contents unit;               // for each of those
  uint32_t turn = 0;           // lower if it is nearer to the user's code
  bool has_items = false;
  bool is_size_known = true;
  bool is_confirmed = false;  // two walks from the roots have found it, and longer the second time
  bool is_released = false;   // the last readings did not find it
};

class HeapFollower {
 public:
  // `memory` is that in which `python` was found. `rules` are those of --own and --not-own.
  HeapFollower(std::unique_ptr<ProcessMemory> memory, const FoundPython& python,
               const std::string& rules);

  enum class Depth : uint8_t {
    short_census,
    thorough,  // a whole census if that is cheap, and else the length of every known container
    last,      // as `thorough`, for the survey's last reading
  };
  // False once the program has ended, or has replaced itself. `rise_per_second` is the kernel's, or
  // 0 if that is slight.
  bool read(double seconds, Depth depth, double rise_per_second, size_t most_bytes);
  bool is_importing();

  [[nodiscard]] std::vector<Grower> growers() const;
  [[nodiscard]] std::vector<BusyLine> busy_lines() const;
  std::vector<LargeHolder> largest;
  int64_t modules_imported = 0;
  bool saw_only_a_part = false;  // a whole census reached its budget

 private:
  struct Weighed {
    Contents item;
    double amount = 0;  // of its track just then
    std::optional<Frame> filler;
    Address member = 0;  // that has gained most bytes
    int64_t copies = 1;
  };
  struct FollowedChain {
    Naming naming;
    std::vector<PathKey> within;
    std::vector<Node> heads;
    uint32_t turn = 0;
    Chain chain;
    int last_reading = 0;
  };

  [[nodiscard]] bool needs_whole_census(bool is_last, double rise_per_second) const;
  void note_imports();
  void note_roots(const Census& census, bool is_whole);
  void weigh_growers(const std::vector<PathKey>& seen, bool is_last);
  void weigh(const Track& track, Weighed& weighed);
  void weigh_the_largest();
  void find_chains(Census& census);
  void follow_chains(Census& census, double seconds);
  [[nodiscard]] std::string absolute(const std::string& file) const;

  std::unique_ptr<ProcessMemory> memory_;
  format::Guide guide_;
  Ownership ownership_;
  fs::path working_folder_;
  Names names_;
  PythonReader python_;
  NativeReader native_;
  Readers readers_ = {&python_, &native_};

  int reading_ = -1;
  uint32_t turn_reached_ = 0;  // by its census
  int whole_censuses_ = 0;
  double seconds_on_whole_ = 0;
  double seconds_on_last_whole_ = 0;
  double seconds_on_weighing_ = 0;
  double seconds_on_chains_ = 0;
  std::vector<std::pair<Node, Scope>> users_globals_;
  std::set<std::string> sources_;
  Address modules_ = 0;
  int64_t module_count_ = 0;
  Tracks tracks_;
  std::map<PathKey, Weighed> weighed_;
  std::map<PathKey, FollowedChain> chains_;
  std::map<std::pair<std::string, int>, BusyLine> lines_;
};

}  // namespace leakline
