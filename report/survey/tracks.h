// The sizes of a process's containers and buffers, from one census to the next. An address is
// reused and a path changes as functions return, so a holder is known by both.
#pragma once

#include "report/model/report.h"
#include "report/survey/census.h"

namespace leakline {

// The holders at one path, such as a variable in each thread, or the lists in a dict of lists.
struct Track {
  struct Member {
    Node node;
    double stands_for = 1;
    double amount = 0;
    double first_amount = 0;
  };
  struct Name {
    PathKey path = 0;
    int votes = 0;
    Naming naming;
    std::vector<PathKey> within;  // the tracks of the containers on its path
  };

  std::vector<Point> amounts;  // their sum, at each reading that saw them
  std::vector<Member> members;
  std::vector<Name> names;  // only once it is of interest
  Kind kind = Kind::heap;
  bool is_buffer = false;
  uint32_t turn = 0;      // the latest at which a walk has found it
  int last_reading = -1;  // that saw it
  int last_recorded = -1;
  double first_walked = 0;  // its amount when a walk first found it, and when one last did
  double last_walked = 0;

  // The path by which it was found most often. Null if it has none.
  [[nodiscard]] const Name* name() const;
};

class Tracks {
 public:
  // `is_whole` if the census had all the roots. Returns the tracks that it has added an amount to.
  std::vector<PathKey> add(Census& census, int reading, double seconds, bool is_whole);

  // After a short census, reads the length of every container that it did not get to.
  void sweep(const HeapWalk& walk, int reading, double seconds, std::vector<PathKey>& seen);
  // Their tracks.
  std::vector<PathKey> containers_above(Census& census, NodeId node) const;

  std::unordered_map<PathKey, Track> all;
  int last_import = -1;  // the latest reading before which a module was loaded

 private:
  struct Known {
    PathKey track = 0;
    NameId type = 0;
    uint32_t first_length = 0;
    uint32_t length = 0;
  };

  PathKey track_of(const Census& census, const Counted& holder) const;
  void record(Track& track, int reading, double seconds) const;
  bool read_by_address(const HeapWalk& walk, PathKey key, int reading, double seconds);
  void vote(Census& census, Track& track, NodeId member) const;
  void choose_followed(Census& census, const std::vector<PathKey>& seen,
                       const std::unordered_map<PathKey, const Counted*>& largest);

  std::unordered_map<Address, Known> known_;
  // Those that a short walk does not get to are read at their addresses.
  std::vector<PathKey> followed_;
};

}  // namespace leakline
