// string_view mentions this function on paths that our calls never take. libstdc++'s own would
// bring its exception machinery into the library, with a pool that it mallocs at start.
#include <string_view>

void std::__throw_out_of_range_fmt(const char* /*format*/, ...) { __builtin_trap(); }
