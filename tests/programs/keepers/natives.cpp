// Leaks into a global, and into fields of objects that globals hold, until its input ends.
#include <poll.h>

#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace acme {

struct Cache {
  int hits = 0;
  std::map<int, std::string> entries;
};

struct Server {
  std::string name;
  std::list<std::vector<char>> sessions;
};

std::vector<std::unique_ptr<char[]>> buffers;
Cache cache;
std::unique_ptr<Server> server;

}  // namespace acme

int main() {
  acme::server = std::make_unique<acme::Server>();
  pollfd input = {0, POLLIN, 0};
  for (int step = 0; step < 6000 && poll(&input, 1, 10) == 0; ++step) {
    acme::buffers.push_back(std::make_unique<char[]>(30'000));  // @vector
    acme::cache.entries[step].assign(30'000, 'x');              // @map
    acme::server->sessions.emplace_back(30'000, 'x');           // @list
  }
}
