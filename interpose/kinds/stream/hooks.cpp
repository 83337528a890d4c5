// FILE and DIR. A stream and its descriptor are separate resources: close() leaves the stream.
#include <dirent.h>
#include <mntent.h>
#include <unistd.h>

#include <cstdio>
#include <cwchar>

#include "interpose/kinds/child/children.h"
#include "interpose/kinds/child/signal_shield.h"
#include "interpose/kinds/fd/descriptors.h"
#include "interpose/ledger/resources.h"
#include "interpose/loader/linking.h"
#include "interpose/record/lifecycle_calls.h"
#include "interpose/sys/console.h"
#include "interpose/sys/text.h"
#include "interpose/tables/block_table.h"

namespace leakline {
namespace {

using descriptors::Closing;
using descriptors::Request;
using ledger::resource;

LEAKLINE_PER_PROCESS BlockTable streams;

// fileno() sets errno for a stream that has no descriptor.
int descriptor_of(const FILE* stream) { return stream == nullptr ? -1 : stream->_fileno; }
int descriptor_of(DIR* folder) { return folder == nullptr ? -1 : dirfd(folder); }

Request request_for(const char* path, const char* mode) {
  const std::string_view letters = before(mode, std::string_view(mode).find(','));
  const bool creates = letters.starts_with('w') || letters.starts_with('a');
  return Request(creates ? O_CREAT | (contains(letters, "x") ? O_EXCL : 0) : 0, path);
}

void release(Ref ref) {
  if (ref == 0) return;
  Event event;
  event.remove(resource(ref).cell, {1, 0});
  if (resource(ref).child_cell != 0) event.remove(resource(ref).child_cell, {1, 0});
  ledger::retire(ref);
}

template <class Stream>
Stream* opened(Stream* stream, CallSite caller, bool has_child = false, Ref launch = 0) {
  if (stream == nullptr || !is_recording()) return stream;
  const Ref file = descriptors::record_of(descriptor_of(stream));
  const Ref ref =
      ledger::new_resource(format::Role::stream, file == 0 ? "" : ledger::name_of(resource(file)));
  if (ref == 0) return stream;
  {
    Event event;
    event.add(resource(ref).cell = event.site(Kind::stream, caller), {1, 0});
    if (has_child) event.add(resource(ref).child_cell = event.site(Kind::child, caller), {1, 0});
  }
  resource(ref).shell_launch = launch;
  ledger::publish(ref);
  const uint64_t replaced = streams.insert(address_of(stream), ref);
  if (replaced == BlockTable::kNoMemory) ledger::note_trouble(format::kNoMemory, ENOMEM);
  release(replaced == BlockTable::kNoMemory ? ref : replaced);
  return stream;
}

template <class Stream>
Stream* opened_with_file(Stream* stream, const char* path, Request request, CallSite caller) {
  descriptors::opened_file(descriptor_of(stream), path == nullptr ? "" : path, request, caller);
  return opened(stream, caller);
}

// The stream's record goes first, since its address is free for reuse the moment it is closed.
template <class Stream>
int close_stream(int (*real)(Stream*), Stream* stream, CallSite caller) {
  const int fd = descriptor_of(stream);
  if (fd == STDERR_FILENO) before_stderr_closes(caller);
  const Closing closing(fd);
  const auto record = static_cast<Ref>(streams.take(address_of(stream)));
  const auto launch = static_cast<Ref>(record == 0 ? 0 : resource(record).shell_launch);
  release(record);
  const int result = real(stream);
  closing.done();
  children::shell_ended(launch, result);
  return result;
}

FILE* reopen(decltype(freopen)* real, const char* path, const char* mode, FILE* stream,
             CallSite caller) {
  const Request request = request_for(path, mode);
  const Closing closing(descriptor_of(stream));
  // stdin, stdout and stderr were never acquired, and reopening them acquires nothing.
  const bool standard = stream == stdin || stream == stdout || stream == stderr;
  FILE* result = real(path, mode, stream);
  closing.done();
  if (result == nullptr) release(streams.take(address_of(stream)));
  descriptors::opened_file(descriptor_of(result), path == nullptr ? "" : path, request, caller);
  if (result == stderr) console::set_stderr_is_data(false);
  return standard ? result : opened(result, caller);
}

}  // namespace

#define FILE_HOOKS(suffix)                                                                   \
  LEAKLINE_EXPORT FILE* fopen##suffix(const char* path, const char* mode) {                  \
    const Request request = request_for(path, mode);                                         \
    return opened_with_file(REAL(fopen##suffix)(path, mode), path, request, arch::caller()); \
  }                                                                                          \
  LEAKLINE_EXPORT FILE* freopen##suffix(const char* path, const char* mode, FILE* stream) {  \
    return reopen(REAL(freopen##suffix), path, mode, stream, arch::caller());                \
  }                                                                                          \
  LEAKLINE_EXPORT FILE* tmpfile##suffix() {                                                  \
    return opened_with_file(REAL(tmpfile##suffix)(), "", Request(true), arch::caller());     \
  }
FILE_HOOKS()
FILE_HOOKS(64)

LEAKLINE_EXPORT FILE* setmntent(const char* path, const char* mode) noexcept {
  return opened_with_file(REAL(setmntent)(path, mode), path, Request(), arch::caller());
}

LEAKLINE_EXPORT DIR* opendir(const char* path) {
  return opened_with_file(REAL(opendir)(path), path, Request(), arch::caller());
}

LEAKLINE_EXPORT FILE* fdopen(int fd, const char* mode) noexcept {
  return opened(REAL(fdopen)(fd, mode), arch::caller());
}

LEAKLINE_EXPORT DIR* fdopendir(int fd) { return opened(REAL(fdopendir)(fd), arch::caller()); }

LEAKLINE_EXPORT FILE* fopencookie(void* cookie, const char* mode,
                                  cookie_io_functions_t functions) noexcept {
  return opened(REAL(fopencookie)(cookie, mode, functions), arch::caller());
}

LEAKLINE_EXPORT FILE* open_memstream(char** buffer, size_t* size) noexcept {
  return opened(REAL(open_memstream)(buffer, size), arch::caller());
}

LEAKLINE_EXPORT FILE* open_wmemstream(wchar_t** buffer, size_t* size) noexcept {
  return opened(REAL(open_wmemstream)(buffer, size), arch::caller());
}

#define FMEMOPEN(alias, separator, version)                                               \
  LEAKLINE_VERSIONED(alias, "fmemopen" separator version)                                 \
  FILE* alias(void* buffer, size_t size, const char* mode) {                              \
    return opened(REAL_AS(decltype(::fmemopen), "fmemopen", version)(buffer, size, mode), \
                  arch::caller());                                                        \
  }
FMEMOPEN(versioned_fmemopen, "@@", "GLIBC_2.22")
FMEMOPEN(versioned_old_fmemopen, "@", LEAKLINE_OLD_FMEMOPEN_VERSION)

LEAKLINE_EXPORT FILE* popen(const char* command, const char* mode) {
  const Ref launch = children::offer_shell(command);
  const signal_shield::Raised shield({"/bin/sh", false, environ});
  FILE* stream = REAL(popen)(command, mode);
  if (stream == nullptr) children::cancel_launch(launch);
  descriptors::opened(descriptor_of(stream), "pipe", arch::caller());
  return opened(stream, arch::caller(), true, launch);
}

LEAKLINE_EXPORT int fclose(FILE* stream) {
  return close_stream(REAL(fclose), stream, arch::caller());
}

LEAKLINE_EXPORT int pclose(FILE* stream) {
  return close_stream(REAL(pclose), stream, arch::caller());
}

LEAKLINE_EXPORT int endmntent(FILE* stream) noexcept {
  return close_stream<FILE>(REAL(endmntent), stream, arch::caller());
}

LEAKLINE_EXPORT int closedir(DIR* folder) {
  return close_stream(REAL(closedir), folder, arch::caller());
}

}  // namespace leakline
