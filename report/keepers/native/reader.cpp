#include "report/keepers/native/reader.h"

#include <cxxabi.h>
#include <elf.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <utility>

#include "report/base/words.h"
#include "report/keepers/python/pymalloc.h"
#include "report/knowledge/buffers.h"
#include "report/symbolize/ownership.h"

namespace leakline {
namespace {

// A root is given an odd address, which no block has, so that the two cannot clash.
Object root_of(Extent extent, NodeKind kind) {
  return {.address = extent.begin + 1, .size = static_cast<uint32_t>(extent.bytes), .kind = kind};
}

// The variables of Julia's system and package images are objects, which its own reader reads.
bool is_of_julia(const std::string& path) {
  const std::string_view name = file_name(path);
  return name.starts_with("libjulia") || name.starts_with("libLLVM") || name == "sys.so" ||
         path.find("/compiled/v1.") != std::string::npos;
}

}  // namespace

std::optional<Extent> NativeReader::pymalloc_block_at(Address pointer) {
  if (guide_.interpreter == 0) return std::nullopt;
  const uint32_t offset = pointer % pymalloc::pool_bytes(guide_.python.minor);
  const uint32_t bytes = pymalloc::block_bytes(memory_, guide_.python.minor, pointer - offset);
  if (bytes == 0) return std::nullopt;
  return Extent{pointer, (offset - pymalloc::kPoolHeader) % bytes == 0 ? bytes : 0};
}

// glibc keeps a chunk's size before it, and marks it as in use in the size of the next.
std::optional<Extent> NativeReader::chunk_at(Address pointer) {
  constexpr uint64_t kPreviousInUse = 1;
  constexpr uint64_t kMapped = 2;
  constexpr uint64_t kLargest = uint64_t{1} << 36;
  const uint64_t word = pointer % 16 == 0 ? memory_.read(pointer - kWord) : 1;
  const uint64_t size = word & ~uint64_t{7};
  if (size < 32 || size % 16 != 0 || size > kLargest ||
      !memory_.is_writable(pointer + size - 3 * kWord))
    return std::nullopt;
  if ((word & kMapped) != 0)
    return (pointer - 2 * kWord + size) % 4096 == 0
               ? std::optional(Extent{pointer, size - 2 * kWord})
               : std::nullopt;
  const uint64_t next = memory_.read(pointer + size - kWord);
  if ((next & kPreviousInUse) == 0 || next < 16 || next > kLargest) return std::nullopt;
  return Extent{pointer, size - kWord};
}

std::optional<Extent> NativeReader::block_at(Address pointer) {
  const auto after = std::ranges::upper_bound(recorded_, pointer, {}, &RecordedBlock::begin);
  if (after != recorded_.begin() && pointer - after[-1].begin < after[-1].bytes)
    return Extent{after[-1].begin, after[-1].bytes};
  const Region* region = memory_.region_of(pointer);
  if (pointer % kWord != 0 || region == nullptr || !region->is_writable ||
      region->name.starts_with('/') || region->name == "[stack]")
    return std::nullopt;
  std::optional<Extent> found = pymalloc_block_at(pointer);
  // Allocators other than glibc's keep no size beside a block, so this size is assumed.
  constexpr uint64_t kWindow = 128;
  if (!found) found = guide_.has_glibc_heap != 0 ? chunk_at(pointer) : Extent{pointer, kWindow};
  if (!found || found->bytes == 0) return std::nullopt;
  if (after == recorded_.end() || after->begin >= pointer + found->bytes) return found;
  // The block would overlap a recorded one. Under glibc that means that its header is stale, and
  // otherwise the assumed size is cut short.
  return guide_.has_glibc_heap != 0 ? std::nullopt
                                    : std::optional(Extent{pointer, after->begin - pointer});
}

std::optional<Object> NativeReader::object_at(Address pointer) {
  const auto block = block_at(pointer);
  if (!block) return std::nullopt;
  return Object{block->begin, class_of(block->begin),
                static_cast<uint32_t>(std::min<uint64_t>(block->bytes, UINT32_MAX))};
}

NameId NativeReader::class_of(Address block) {
  constexpr size_t kMostClasses = 1 << 15;
  const Address table = memory_.read(block);
  const Region* region = memory_.region_of(table);
  if (region == nullptr || !region->name.starts_with('/') || table % kWord != 0 ||
      classes_.size() >= kMostClasses)
    return 0;
  const auto [entry, added] = classes_.try_emplace(table);
  if (!added || memory_.read(table - 2 * kWord) != 0) return entry->second;
  std::string name = memory_.read_text(memory_.read(memory_.read(table - kWord) + kWord), 300);
  if (name.starts_with('*')) name.erase(0, 1);
  const std::unique_ptr<char, decltype(&free)> text(
      name.size() < 2 ? nullptr : abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr),
      free);
  return entry->second = names_.intern(text ? text.get() : "");
}

bool NativeReader::may_hold_pointers(Extent block) {
  constexpr uint64_t kReadWhole = 16 << 10;
  if (block.bytes <= kReadWhole) return true;
  return std::ranges::any_of(
      std::array{block.begin, block.begin + block.bytes / 3 / kWord * kWord}, [&](Address place) {
        return std::ranges::any_of(memory_.read<std::array<Address, 64>>(place),
                                   [&](Address word) { return memory_.is_writable(word); });
      });
}

// Finds the binary's variables from its ELF headers. /proc/PID/maps would not do, since the kernel
// merges a binary's zeroed variables with neighbouring mappings.
void NativeReader::add_variables(const Region& image, Edges& out) {
  constexpr uint64_t kLargestPiece = 8 << 20;
  constexpr uint64_t kLargestSegment = 256 << 20;
  const auto header = memory_.read<Elf64_Ehdr>(image.begin);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return;
  const bool is_users = is_own_file_(image.name);
  const Address base = header.e_type == ET_DYN ? image.begin : 0;
  for (const Elf64_Phdr& segment : memory_.read_array<Elf64_Phdr>(
           image.begin + header.e_phoff, std::min<size_t>(header.e_phnum, 64))) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0 ||
        segment.p_memsz > kLargestSegment)
      continue;
    const Address end = base + segment.p_vaddr + segment.p_memsz;
    Address begin = (base + segment.p_vaddr) / kWord * kWord;
    for (const Region* part = nullptr;
         (part = memory_.region_of(begin)) != nullptr && !part->is_writable;)
      begin = part->end;
    for (; begin < end && end - begin <= kLargestSegment + kWord;
         begin += std::min(end - begin, kLargestPiece))
      out.add_root(root_of({begin, std::min(end - begin, kLargestPiece)}, NodeKind::data),
                   is_users ? cost::kScanned : cost::kNativeRoot,
                   {.file = image.name, .offset = begin - base, .is_users = is_users});
  }
}

// The kernel tells the stack pointer of a thread that waits. Below it lie only stale pointers.
void NativeReader::add_frames(Edges& out) {
  constexpr uint64_t kDeepest = 256 << 10;
  // A runtime's own frames tell more, and its stacks are full of pointers that keep nothing.
  if (guide_.interpreter != 0 || guide_.has_collected_heap()) return;
  std::error_code error;
  for (fs::directory_iterator task("/proc/" + std::to_string(memory_.pid()) + "/task", error);
       !error && task != fs::directory_iterator(); task.increment(error)) {
    std::ifstream call(task->path() / "syscall");
    const std::vector<std::string> fields(std::istream_iterator<std::string>(call), {});
    const Address id = std::strtoull(task->path().filename().c_str(), nullptr, 10);
    const Address pointer =
        fields.size() < 3 ? 0 : std::strtoull(fields.end()[-2].c_str(), nullptr, 16);
    const auto main_stack = std::ranges::find(memory_.regions(), "[stack]", &Region::name);
    const bool is_main = std::cmp_equal(id, memory_.pid()) && main_stack != memory_.regions().end();
    const Region* region = is_main ? &*main_stack : memory_.region_of(pointer);
    if (region == nullptr) continue;
    const Address begin = memory_.region_of(pointer) == region
                              ? pointer / kWord * kWord
                              : std::max(region->begin, region->end - kDeepest);
    out.add_root(root_of({begin, std::min(region->end - begin, kDeepest)}, NodeKind::stack),
                 cost::kNativeRoot + 1, {});
  }
}

void NativeReader::add_roots(Edges& out) {
  for (const Region& region : memory_.regions()) {
    // The allocator's, the interpreter's and our own tables point to everything, and keep nothing.
    const std::string_view name = file_name(region.name);
    if (region.offset == 0 && region.name.starts_with('/') &&
        part_of({.path = region.name}) != Part::python &&
        part_of({.path = region.name}) != Part::jvm &&
        !(guide_.julia_roots != 0 && is_of_julia(region.name)) &&
        std::ranges::none_of(std::array{"libleakline.", "libc.so", "libc-2.", "libpthread", "ld-",
                                        "libjemalloc", "libtcmalloc", "libmimalloc"},
                             [&](const char* start) { return name.starts_with(start); }))
      add_variables(region, out);
  }
}

bool NativeReader::add_data_of(const Node& block, Edges& out) {
  const auto* row = std::ranges::find(kBufferClasses, names_[block.type], &BufferClass::name);
  if (row == kBufferClasses.end()) return false;
  const Extent data = {memory_.read(block.address + row->data),
                       memory_.read(block.address + row->bytes)};
  const bool is_on_card =
      row->device != 0 && memory_.read<uint8_t>(block.address + row->device) != 0;
  if (data.bytes < kLargestData)
    out.add_data(data, is_on_card                      ? Kind::gpu
                       : memory_.is_shared(data.begin) ? Kind::shm
                                                       : Kind::heap);
  return true;
}

void NativeReader::scan(Extent extent, uint64_t from, Edges& out) {
  for (uint64_t offset = from; offset + kWord <= extent.bytes && out.goes_on(); offset += kWord)
    out.add_pointer(memory_.read(extent.begin + offset),
                    {EdgeKind::field, static_cast<uint32_t>(offset), cost::kScanned});
}

void NativeReader::add_edges(const Node& from, Edges& out) {
  const Extent extent = {from.address - (from.kind == NodeKind::block ? 0 : 1), from.size};
  const bool is_buffer = from.type != 0 && add_data_of(from, out);
  // An untraced process has no targets, whose vote would reject the stale pointers in these blocks.
  if (guide_.version == 0 && is_buffer) return;
  if (guide_.version == 0 && names_[from.type] == kTensorClass)
    return scan({extent.begin, kBytesOfTensorsPointers}, 0, out);
  if (from.kind != NodeKind::data) {
    if (from.kind == NodeKind::stack || may_hold_pointers(extent)) scan(extent, 0, out);
    return;
  }
  // CUDA's libraries have hundreds of megabytes of variables, nearly all untouched.
  for (uint64_t begin = 0, end = 0; begin < extent.bytes && out.goes_on(); begin = end) {
    end = std::min(begin + kPageBytes - (extent.begin + begin) % kPageBytes, extent.bytes);
    if (memory_.may_be_written(extent.begin + begin)) scan({extent.begin, end}, begin, out);
  }
}

}  // namespace leakline
