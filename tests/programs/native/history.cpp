// Appends to one vector for as many of its 100 steps as the argument says.
#include <unistd.h>

#include <string>
#include <vector>

int main(int /*argc*/, char** argv) {
  const int filling_steps = std::stoi(argv[1]);
  std::vector<float> history;
  for (int step = 0; step < 100; ++step) {
    for (int sample = 0; step < filling_steps && sample < 36'000; ++sample) {
      history.push_back(1);  // @append
    }
    usleep(30'000);
  }
}
