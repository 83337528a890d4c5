#include "interpose/stack/names.h"

#include <sys/auxv.h>

#include "interpose/format/hash.h"
#include "interpose/format/settings.h"
#include "interpose/ledger/file.h"
#include "interpose/loader/elf.h"
#include "interpose/loader/module_map.h"
#include "interpose/stack/rules.h"
#include "interpose/sys/files.h"
#include "interpose/sys/side_stack.h"
#include "interpose/tables/intern_index.h"
#include "interpose/tables/lossy_cache.h"

namespace leakline::stack {
namespace {

using format::Ref;

LEAKLINE_PER_PROCESS InternIndex records_by_content;
LEAKLINE_PER_PROCESS LossyCache<10> modules_by_load;
LEAKLINE_PER_PROCESS LossyCache<13> locations;

// Stores `fixed` and then each text with a NUL, unless an equal record is there already.
template <class Record>
Ref intern(const Record& fixed, format::Type type, uint8_t subtype,
           std::initializer_list<std::string_view> texts) {
  uint64_t key =
      hash_of(format::checksum(&fixed, sizeof fixed), static_cast<uint64_t>(type), subtype);
  size_t bytes = sizeof fixed;
  for (const std::string_view text : texts) {
    key = mix(key, format::hash_text(text));
    bytes += text.size() + 1;
  }
  if (const auto known = static_cast<Ref>(records_by_content.find(key))) return known;
  const Ref ref = ledger::claim(bytes);
  if (ref == 0) return 0;
  auto& record = ledger::at<Record>(ref);
  std::memcpy(&record.head + 1, &fixed.head + 1, sizeof fixed - sizeof fixed.head);
  char* tail = format::tail_of<char>(&record);
  for (const std::string_view text : texts) tail = std::ranges::copy(text, tail).out + 1;
  ledger::commit(ref, type, subtype);
  records_by_content.insert(key, ref);
  return ref;
}

void read_build_id(std::span<const ElfW(Phdr)> segments, uintptr_t base, format::Module& module) {
  for (const auto& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    const size_t alignment = segment.p_align == 8 ? 8 : 4;
    const uintptr_t end = base + segment.p_vaddr + segment.p_memsz;
    for (uintptr_t at = base + segment.p_vaddr; at + sizeof(ElfW(Nhdr)) <= end;) {
      const auto note = peek<ElfW(Nhdr)>(at);
      const uintptr_t body = round_up(at + sizeof note + note.n_namesz, alignment);
      at = round_up(body + note.n_descsz, alignment);
      if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != 4 || at > end) continue;
      module.build_id_length = std::min<size_t>(note.n_descsz, module.build_id.size());
      std::memcpy(module.build_id.data(), pointer_to(body), module.build_id_length);
    }
  }
}

// The loader's name for it may be empty, or relative to a folder that the program has left.
void find_path(const link_map& object, std::span<const ElfW(Phdr)> segments, Path& path) {
  if (object.l_name[0] == '/') {
    path << object.l_name;
    return;
  }
  for (const auto& segment : segments) {
    if (segment.p_type != PT_LOAD) continue;
    const uintptr_t begin = object.l_addr + segment.p_vaddr;
    Text<64> link("/proc/self/map_files/");
    link.append_digits(page_of(begin), 16) << '-';
    link.append_digits(round_up(begin + segment.p_filesz, arch::kPage), 16);
    if (sys::read_link(link.c_str(), path)) break;
  }
  if (path.empty() && object.l_name[0] == '\0') sys::read_link("/proc/thread-self/exe", path);
  if (path.empty()) sys::make_absolute(object.l_name, path);
  constexpr std::string_view kDeleted = " (deleted)";
  if (path.view().ends_with(kDeleted)) path.resize(path.size() - kDeleted.size());
}

Ref record_module(const loader::LoadedObject& found) {
  const link_map& object = *found.map;
  auto segments = loader::program_headers(found.span.begin);
  if (segments.empty() && &object == _r_debug.r_map) {
    segments = {pointer_to<const ElfW(Phdr)>(getauxval(AT_PHDR)), getauxval(AT_PHNUM)};
  }
  format::Module module{};
  read_build_id(segments, object.l_addr, module);
  Path path;
  find_path(object, segments, path);
  struct stat status {};
  if (module.build_id_length == 0 && sys::status_at(AT_FDCWD, path.c_str(), status) == 0) {
    module.file_size = status.st_size;
    module.modified_ns = sys::nanoseconds(status.st_mtim);
  }
  recognise_runtime(object);
  return intern(module, format::Type::module, 0, {path});
}

ModuleRef module_at(uintptr_t address) {
  const loader::LoadedObject found = loader::object_at(address);
  if (!found) return {};
  const Span span = found.span;
  const uint64_t key = hash_of(unload_count(), address_of(found.map), span.begin, span.end);
  auto ref = static_cast<Ref>(modules_by_load.find(key));
  if (ref == 0) {
    name_aside([&] { ref = record_module(found); });
    if (ref != 0) modules_by_load.insert(key, ref);
  }
  return {span, found.map->l_addr, ref};
}

}  // namespace

void name_aside(Callback<> task) {
  const bool ran = sys::on_side_stack([&] {
    const Muted muted;
    task();
  });
  if (!ran) ledger::note_trouble(format::kNoMemory, ENOMEM);
}

std::optional<Name> FrameNamer::name_of(const NativeFrame& frame) {
  if (!module_.span.contains(frame.pc - 1)) module_ = module_at(frame.pc - 1);
  return Name{module_.ref, frame.pc - module_.base};
}

std::optional<Name> FrameNamer::name_of(const ManagedFrame& frame) {
  auto location =
      std::bit_cast<Location>(uses(Accelerator::locations) ? locations.find(frame.key) : 0);
  if (location.function == 0) {
    location = runtime_of(frame.language).locate(frame);
    if (location.function == 0) return std::nullopt;
    if (uses(Accelerator::locations))
      locations.insert(frame.key, std::bit_cast<uint64_t>(location));
  }
  return Name{location.function, location.line};
}

Ref intern_function(Language language, std::string_view name, std::string_view file) {
  return intern(format::Function{}, format::Type::function, static_cast<uint8_t>(language),
                {before(name, format::kMaxName), before(file, format::kMaxName)});
}

}  // namespace leakline::stack
