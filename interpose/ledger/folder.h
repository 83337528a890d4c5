// Where the job's files go. Blocks on the file system; needs with_private_descriptors().
#pragma once

#include "interpose/sys/callback.h"
#include "interpose/sys/files.h"
#include "interpose/sys/memory.h"

namespace leakline::ledger {

// Absolute, so that chdir does not matter. A forked child keeps them.
struct Folders {
  Path trace = Path::zeroed();
  Path live = Path::zeroed();  // where ledgers are mapped: `trace`, unless that is on a network
  [[nodiscard]] bool copies_out() const { return trace.view() != live.view(); }
};
const Folders& folders();

// Each returns 0 or an errno value, and sets `trace` either way.
int make_new_folder();
int use_folder(std::string_view path, bool may_create);

// A store to a mapped file on a network can stall for as long as the server does.
void choose_live_folder(std::string_view requested, std::string_view temporary);

// Maps a file in the live folder that the job's processes share. Null on failure.
void* map_shared_file(std::string_view name, size_t bytes, bool may_create, sys::Lifetime lifetime);

// Gives a file in `folder` new contents all at once. Returns 0 or an errno value.
int replace_file(std::string_view folder, std::string_view name,
                 Callback<const sys::File&, int&> write);

}  // namespace leakline::ledger
