// The snapshot signal. Our handler stays installed under the program's, which it then calls, and
// the program reads back only what it set itself. Its hooks are in snapshot_signal.cpp.
#pragma once

namespace leakline {

// 0 for none. May be repeated.
void take_over_signal(int number);

}  // namespace leakline
