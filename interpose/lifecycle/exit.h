// The end of a process. Its hooks are in exit.cpp. Blocks; may run in a signal handler.
#pragma once

namespace leakline {

// Called before main, so that ours run after the program's handlers and destructors.
void register_exit_handlers();

}  // namespace leakline
