// The record of open descriptors. Lock-free but for shared memory; may run in a signal handler.
#pragma once

#include "interpose/record/event.h"

namespace leakline::descriptors {

inline bool is_recording() { return leakline::is_recording() && !this_thread.in_vfork_child; }

// Each of these takes a call's result, ignores a failure, and returns it.

// How a file was asked for. Made before the real call.
struct Request {
  // For a call that always makes a new file, or never does.
  constexpr explicit Request(bool creates = false) : makes_file(creates) {}
  static constexpr Request of_mkstemp() {
    Request request(true);
    request.is_exclusive = request.is_mkstemp = true;
    return request;
  }
  Request(int open_flags, const char* path, int folder = AT_FDCWD);
  bool makes_file;
  bool is_exclusive = false;  // by O_EXCL, as libraries make temporary files
  bool is_mkstemp = false;
  bool may_race = false;  // with another process that makes the same file
};
// A relative or empty `path` is looked up.
int opened_file(int fd, const char* path, Request request, CallSite caller);
int opened(int fd, std::string_view description, CallSite caller);
int duplicated(int fd, int original, CallSite caller);

// Brackets a call that closes `fd`. Another thread can get the number the moment it is free, so
// the record is picked before the call and removed after it only if it is still there. If the
// thread is cancelled in between, the record rightly stays.
class Closing {
 public:
  explicit Closing(int fd);
  void done() const;

 private:
  int fd_;
  uint64_t entry_ = 0;
};

// Call before closing a whole range, which cannot fail half-way.
void closing_range(unsigned first, unsigned last);

// The live record, or 0.
Ref record_of(int fd);
// Picks up a change of a segment's size.
void refresh_size(int fd);

// Notes the descriptors that the process started with, which belong to no site.
void note_inherited();
// Compares the record with /proc, to catch calls that bypassed the hooks and files that were
// deleted.
void reconcile();

}  // namespace leakline::descriptors
