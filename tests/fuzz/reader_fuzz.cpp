// Whatever the bytes, a reader returns or throws Unreadable.
#include <cstring>
#include <random>
#include <string_view>
#include <vector>

#include "interpose/format/ledger.h"
#include "report/trace/ledger_file.h"
#include "report/trace/snapshot_file.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace leakline {
namespace {

using format::kLine;

template <class Parse>
void try_to(Parse parse, std::string_view bytes) {
  try {
    static_cast<void>(parse(bytes));
  } catch (const Unreadable&) {
    return;
  }
}

// Makes a ledger's checksums right again, since the reader looks no further than a wrong one.
void reseal(uint8_t* data, size_t size) {
  format::Header header{};
  if (size < sizeof header) return;
  std::memcpy(&header, data, sizeof header);
  if (header.magic != format::kLedgerMagic) return;
  header.identity_check = format::checksum(&header.identity, sizeof header.identity);
  std::memcpy(data, &header, sizeof header);

  std::vector<format::Head> aligned(size / sizeof(format::Head));
  std::memcpy(aligned.data(), data, aligned.size() * sizeof(format::Head));
  for (size_t at = sizeof header; at + kLine <= size;) {
    format::Head& head = aligned[at / sizeof head];
    if (head.lines != 0 && at + head.lines * kLine <= size && format::is_immutable(head.type)) {
      head.check = format::body_check(&head);
      std::memcpy(data + at, &head, sizeof head);
    }
    at += std::max<size_t>(head.lines, 1) * kLine;
  }
}

}  // namespace
}  // namespace leakline

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  using leakline::format::kLine;
  std::mt19937 random(seed);
  if (size >= kLine && random() % 4 != 0) {
    // Within one line, because an insertion shifts every later record off its place.
    LLVMFuzzerMutate(data + random() % (size / kLine) * kLine, kLine, kLine);
  } else {
    size = LLVMFuzzerMutate(data, size, max_size);
  }
  if (random() % 8 != 0) leakline::reseal(data, size);
  return size;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  leakline::try_to(leakline::parse_ledger, bytes);
  leakline::try_to(leakline::parse_snapshot, bytes);
  return 0;
}
