#include "interpose/ledger/resources.h"

#include "interpose/sys/text.h"
#include "interpose/tables/free_list.h"

namespace leakline::ledger {
namespace {

constexpr std::array<uint16_t, 7> kResourceLines = {
    1, 2, 3, 5, 9, 17, 2 + format::kMaxName / format::kLine};

LEAKLINE_PER_PROCESS std::array<FreeList, kResourceLines.size()> free_lists{};

uint32_t& next_free_after(Ref ref) { return resource(ref).next; }

size_t size_class(size_t lines) {
  return std::ranges::lower_bound(kResourceLines, lines) - kResourceLines.begin();
}

}  // namespace

Ref new_resource(Role role, std::string_view name) {
  name = before(name, format::kMaxName);
  const size_t size = size_class(1 + (name.empty() ? 0 : name.size() / format::kLine + 1));
  Ref ref = free_lists[size].pop(next_free_after);
  if (ref == 0) ref = claim(kResourceLines[size] * format::kLine);
  if (ref == 0) return 0;
  Resource& record = resource(ref);
  record.cell = record.creator_cell = record.tick = 0;
  record.number = record.bytes = 0;
  record.device = record.inode = record.creator_process = 0;
  if (!name.empty()) *std::ranges::copy(name, format::tail_of<char>(&record)).out = '\0';
  commit(ref, format::Type::resource, static_cast<uint8_t>(role));
  return ref;
}

// The release pairs with a reader in another process.
void publish(Ref ref, uint16_t flags) {
  Resource& record = resource(ref);
  if (record.cell != 0)
    record.head.stack_check = format::stack_check_of(at<format::Cell>(record.cell).stack);
  atomically(record.head.flags).store(flags | format::kLive, kRelease);
}

void retire(Ref ref) {
  if (ref == 0) return;
  atomically(resource(ref).head.flags).store(0, kRelaxed);
  free_lists[size_class(resource(ref).head.lines)].push(ref, next_free_after);
}

std::string_view name_of(const Resource& record) {
  const char* name = format::tail_of<char>(&record);
  return {name, strnlen(name, (record.head.lines - 1) * format::kLine)};
}

}  // namespace leakline::ledger
