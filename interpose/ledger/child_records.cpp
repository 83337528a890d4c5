#include "interpose/ledger/child_records.h"

namespace leakline::ledger {

LEAKLINE_PER_PROCESS ChildIndex<kRefBits> attachments;

void attach(Ref owner, uint64_t hash, Ref ref) {
  if (!attachments.attach(owner, hash, ref)) note_trouble(format::kNoMemory, ENOMEM);
}

}  // namespace leakline::ledger
