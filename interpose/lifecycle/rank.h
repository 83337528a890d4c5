// The process's place in a job of many, by what its launchers have put in the environment.
#pragma once

namespace leakline::rank {

struct Rank {
  int number = -1;          // if it is unknown
  bool is_of_task = false;  // it is MPI's or Slurm's
  int world_size = 0;       // 0 unless each of that many processes would know its number too
};

// Call at start. From then on the hooks follow what the program sets.
void read_environment();
Rank current();

}  // namespace leakline::rank
