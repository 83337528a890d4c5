#include "interpose/kinds/shm/segments.h"

#include <sys/shm.h>

#include "interpose/kinds/shm/creators.h"
#include "interpose/ledger/resources.h"
#include "interpose/sys/lock.h"
#include "interpose/sys/text.h"
#include "interpose/tables/ordered_map.h"

namespace leakline::segments {
namespace {

using ledger::resource;

struct Held {
  Ref record;
  int descriptors;
  int mappings;
  bool created;
  bool named;
  bool mapped_to_the_end = false;
};
using Table = OrderedMap<Key, Held>;

// A live process that made a segment notices a removed name itself, in check_names(). So only the
// latest removals need to be on record.
constexpr size_t kRemovalsKept = 16384;

LEAKLINE_PER_PROCESS sys::Lock lock;
LEAKLINE_PER_PROCESS Table held;
LEAKLINE_PER_PROCESS Key last_checked{};
LEAKLINE_PER_PROCESS std::array<Ref, kRemovalsKept> removals{};
LEAKLINE_PER_PROCESS size_t removal_count = 0;

constinit uint64_t shm_device = 0;  // 0 if /dev/shm is no mount of its own
constinit std::atomic<bool> ever_mapped = false;

void locked(sys::Task task) {
  if (!lock.run(task)) ledger::note_trouble(format::kNoMemory, ENOMEM);
}

template <class Change>
void change_held(Key key, Change change) {
  locked([&] {
    if (const auto found = held->find(key); found != held->end()) change(found);
  });
}

void publish(const Held& segment) {
  ledger::publish(segment.record, (segment.descriptors > 0 ? format::kOpen : 0) |
                                      (segment.mappings > 0 ? format::kMapped : 0) |
                                      (segment.created ? format::kCreated : 0) |
                                      (segment.named ? format::kNamed : 0) |
                                      (segment.mapped_to_the_end ? format::kMappedToTheEnd : 0));
}

void count_hold(Held& segment, Hold how, int change) {
  if (how == Hold::descriptor) segment.descriptors += change;
  if (how == Hold::mapping) segment.mappings += change;
  if (how == Hold::mapping) ever_mapped.store(true, kRelaxed);
}

void publish_or_forget(Event& event, Table::Map::iterator found) {
  const Held& segment = found->second;
  if (segment.named || segment.descriptors > 0 || segment.mappings > 0) return publish(segment);
  event.remove(resource(segment.record).cell, {1, resource(segment.record).bytes});
  ledger::retire(segment.record);
  held->erase(found);
}

void set_size(Event& event, const Held& segment, int64_t bytes) {
  format::Resource& record = resource(segment.record);
  if (bytes != record.bytes)
    event.add(record.cell, {0, bytes - std::exchange(record.bytes, bytes)});
}

Ref new_record(format::Role role, Key key, std::string_view name, format::Tick now) {
  const Ref ref = ledger::new_resource(role, name);
  if (ref == 0) return 0;
  resource(ref).device = key.device;
  resource(ref).inode = key.inode;
  resource(ref).tick = now;
  return ref;
}

Table::Map::iterator add(Event& event, const Sighting& segment, Ref cell) {
  if (!held.make_room(1)) {
    ledger::note_trouble(format::kNoMemory, ENOMEM);
    return held->end();
  }
  const Ref ref = new_record(format::Role::segment, segment.key, segment.name, event.now());
  if (ref == 0) return held->end();
  Creator origin = {ledger::header().identity.id, cell};
  if (segment.created) {
    announce_creator(segment.key.device, segment.key.inode, origin);
  } else {
    origin = find_creator(segment.key.device, segment.key.inode).value_or(Creator{});
  }
  resource(ref).cell = cell;
  resource(ref).creator_process = origin.process;
  resource(ref).creator_cell = origin.cell;
  event.add(cell, {1, 0});
  return held
      ->emplace(segment.key, Held{ref, 0, 0, segment.created, segment.created && segment.named})
      .first;
}

// A pulse can come upon a new segment's descriptor before the call that makes it has returned.
Table::Map::iterator add_again(Event& event, Table::Map::iterator unseen, const Sighting& segment,
                               Ref cell) {
  const int descriptors = std::exchange(unseen->second.descriptors, 0);
  const int mappings = std::exchange(unseen->second.mappings, 0);
  publish_or_forget(event, unseen);
  const auto added = add(event, segment, cell);
  if (added == held->end()) return added;
  added->second.descriptors = descriptors;
  added->second.mappings = mappings;
  return added;
}

// Nothing if the name is gone. Where we cannot tell, the size on record.
std::optional<int64_t> size_by_name(Key key, const format::Resource& record) {
  if (key.device == format::kSystemVDevice) {
    shmid_ds status{};
    const long result = sys::call(SYS_shmctl, key.inode, IPC_STAT, &status);
    const bool gone =
        result == -EINVAL || result == -EIDRM || (status.shm_perm.mode & SHM_DEST) != 0;
    return gone ? std::nullopt : std::optional(record.bytes);
  }
  struct stat status {};
  const long result =
      sys::status_at(AT_FDCWD, ledger::name_of(record).data(), status, AT_SYMLINK_NOFOLLOW);
  if (result == -ENOENT || (result == 0 && key_of(status) != key)) return std::nullopt;
  return result == 0 ? status.st_size : record.bytes;
}

}  // namespace

void find_shm_device() {
  struct stat shm {};
  struct stat dev {};
  if (sys::status_at(AT_FDCWD, "/dev/shm", shm) == 0 &&
      sys::status_at(AT_FDCWD, "/dev", dev) == 0 && shm.st_dev != dev.st_dev) {
    shm_device = shm.st_dev;
  }
}

bool is_in_shm(uint64_t device, std::string_view path) {
  return (device == shm_device && device != 0) || path.starts_with("/dev/shm/") ||
         path.starts_with("/memfd:");
}

bool is_in_shm(const struct stat& status, std::string_view path) {
  return S_ISREG(status.st_mode) && is_in_shm(status.st_dev, path);
}

bool has_known_maker(Key key) {
  bool known = false;
  locked([&] { known = find_creator(key.device, key.inode).has_value(); });
  return known;
}

Ref hold(Event& event, const Sighting& segment, Hold how, const CallSite* caller) {
  // Outside the lock, since a capture may wait for a runtime.
  const Ref site = caller == nullptr
                       ? event.stackless_site(Kind::shm)
                       : event.site(Kind::shm, *caller, segment.created ? format::kCreates : 0);
  Ref cell = 0;
  locked([&] {
    auto found = held->find(segment.key);
    if (found == held->end()) {
      found = add(event, segment, site);
    } else if (segment.created && !found->second.created) {
      found = add_again(event, found, segment, site);
    }
    if (found == held->end()) return;
    cell = resource(found->second.record).cell;
    count_hold(found->second, how, 1);
    set_size(event, found->second, segment.bytes);
    publish_or_forget(event, found);
  });
  // Each new name checks several older ones, so that names which another process has removed are
  // dropped faster than new ones come, and never look like growth.
  if (segment.created && segment.named) check_names(event, 4);
  return cell;
}

Ref hold_again(Key key, Hold how) {
  Ref cell = 0;
  change_held(key, [&](auto found) {
    cell = resource(found->second.record).cell;
    count_hold(found->second, how, 1);
    publish(found->second);
  });
  return cell;
}

void release(Event& event, Key key, Hold how) {
  change_held(key, [&](auto found) {
    count_hold(found->second, how, -1);
    if (how == Hold::mapping && stack::runtime_phase() == stack::Phase::finalizing)
      found->second.mapped_to_the_end = true;
    publish_or_forget(event, found);
  });
}

void resize(Event& event, Key key, int64_t bytes) {
  change_held(key, [&](auto found) { set_size(event, found->second, bytes); });
}

void name_removed(Event& event, Key key) {
  locked([&] {
    if (const auto found = held->find(key); found != held->end() && found->second.named) {
      found->second.named = false;
      return publish_or_forget(event, found);
    }
    Ref& oldest = removals[removal_count++ % kRemovalsKept];
    ledger::retire(oldest);
    oldest = new_record(format::Role::unlinked, key, "", event.now());
    if (oldest != 0) ledger::publish(oldest);
  });
}

void renamed(Key key, std::string_view path) {
  change_held(key, [&](auto found) {
    const format::Resource old = resource(found->second.record);
    const Ref ref = new_record(format::Role::segment, key, path, old.tick);
    if (ref == 0) return;
    resource(ref).cell = old.cell;
    resource(ref).bytes = old.bytes;
    resource(ref).creator_process = old.creator_process;
    resource(ref).creator_cell = old.creator_cell;
    const Ref previous = std::exchange(found->second.record, ref);
    found->second.named = found->second.created;
    publish(found->second);
    ledger::retire(previous);
  });
}

void check_names(Event& event, size_t most) {
  locked([&] {
    for (size_t left = std::min(most, held->size()); left > 0 && !held->empty(); --left) {
      auto next = held->upper_bound(last_checked);
      if (next == held->end()) next = held->begin();
      last_checked = next->first;
      if (!next->second.named) continue;
      const auto bytes = size_by_name(next->first, resource(next->second.record));
      if (bytes) set_size(event, next->second, *bytes);
      next->second.named = bytes.has_value();
      publish_or_forget(event, next);
    }
  });
}

bool were_ever_mapped() { return ever_mapped.load(kRelaxed); }

}  // namespace leakline::segments
