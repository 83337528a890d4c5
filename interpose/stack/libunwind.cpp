#include "interpose/stack/libunwind.h"

#include <libunwind.h>

#include "interpose/loader/linking.h"
#include "interpose/loader/private_library.h"
#include "interpose/sys/memory.h"

// libunwind's names are macros that add the processor's prefix.
#define SPELLED(name) #name
#define SYMBOL_OF(name) SPELLED(name)

extern "C" [[gnu::visibility("hidden")]] const char leakline_libunwind_begin[];
extern "C" [[gnu::visibility("hidden")]] const char leakline_libunwind_end[];

namespace leakline::stack {
namespace {

using SearchTable = int(unw_addr_space_t, unw_word_t, unw_dyn_info_t*, unw_proc_info_t*, int,
                        void*);

struct Copy {
  std::atomic<bool> busy;
  unw_addr_space_t space;
  decltype(unw_init_remote)* init;
  decltype(unw_step)* step;
  decltype(unw_get_reg)* get_register;
  SearchTable* search_table;
};
constinit std::array<Copy, 64> copies{};

// To derive a rule we step through a made-up frame. Each register holds a marked value that no
// address can equal, and a load from such a value returns it with kLoaded set, or from that
// with kLoadedTwice. The caller's registers then spell out how they were computed.
constexpr uintptr_t kLoadedTwice = uintptr_t{1} << 59;
constexpr uintptr_t kLoaded = uintptr_t{1} << 60;
constexpr uintptr_t kMarked = uintptr_t{1} << 62;
constexpr uintptr_t marked(int number) {
  return kMarked | static_cast<uintptr_t>(number) << 52 | uintptr_t{1} << 40;
}

struct Walk {
  const Copy& copy;
  arch::Registers registers;
  bool made_up = false;
  bool found_table = false;
  uintptr_t readable_page = 0;
  uintptr_t first_made_up_load = 0;
};

int find_procedure(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t* info,
                   int need_unwind_info, void* context) {
  // The only layout of .eh_frame_hdr that linkers write: four-byte fields and a sorted table.
  constexpr std::array<uint8_t, 4> kUsualLayout = {1, 0x1b, 0x03, 0x3b};
  auto& walk = *static_cast<Walk*>(context);
  const loader::LoadedObject object = loader::object_at(pc);
  const uintptr_t index = object.unwind_index;
  if (index == 0) return -UNW_ENOINFO;
  if (peek<std::array<uint8_t, 4>>(index) != kUsualLayout) return -UNW_ENOINFO;
  unw_dyn_info_t table{};
  table.start_ip = object.span.begin;
  table.end_ip = object.span.end;
  table.format = UNW_INFO_FORMAT_REMOTE_TABLE;
  table.u.rti.segbase = index;
  table.u.rti.table_data = index + 12;
  table.u.rti.table_len = peek<uint32_t>(index + 8);           // in words, and an entry is one word
  const bool was_made_up = std::exchange(walk.made_up, true);  // the tables need no checks
  const int result = walk.copy.search_table(space, pc, &table, info, need_unwind_info, context);
  walk.made_up = was_made_up;
  walk.found_table = result >= 0;
  return result;
}

int access_memory(unw_addr_space_t, unw_word_t address, unw_word_t* value, int write,
                  void* context) {
  auto& walk = *static_cast<Walk*>(context);
  if (write != 0) return -UNW_EINVAL;
  if (address >> arch::kAddressBits != 0) {
    if (walk.first_made_up_load == 0) walk.first_made_up_load = address;
    const uintptr_t mark = (address & kLoaded) != 0 ? kLoadedTwice : kLoaded;
    *value = (address & kLoadedTwice) != 0 ? ~uintptr_t{0} : address | mark;
    return walk.made_up ? 0 : -UNW_EINVAL;
  }
  if (!walk.made_up && page_of(address + 7) != walk.readable_page) {
    if (!sys::is_readable({address, address + sizeof *value})) return -UNW_EINVAL;
    walk.readable_page = page_of(address);
  }
  *value = peek(address);
  return 0;
}

int access_register(unw_addr_space_t, unw_regnum_t number, unw_word_t* value, int write,
                    void* context) {
  const auto& registers = static_cast<Walk*>(context)->registers;
  if (write != 0 || static_cast<size_t>(number) >= registers.size()) return -UNW_EBADREG;
  *value = registers[number];
  return 0;
}

long succeed() { return 0; }
long fail() { return -1; }
void* map_zeroed(size_t bytes) { return sys::map_region(bytes, sys::Lifetime::inherited); }
void* map_array(size_t count, size_t bytes) { return map_zeroed(count * bytes); }
void* map_like_mmap(void* /*hint*/, size_t bytes) {
  void* region = map_zeroed(bytes);
  return region == nullptr ? pointer_to(~uintptr_t{0}) : region;
}

uintptr_t import(std::string_view name) {
  const auto as_address = [](auto* function) { return reinterpret_cast<uintptr_t>(function); };
  if (name == "malloc") return as_address(map_zeroed);
  if (name == "calloc") return as_address(map_array);
  if (name == "mmap") return as_address(map_like_mmap);
  if (name.starts_with("pthread_mutex") || name == "sigprocmask" || name == "free" ||
      name == "munmap") {
    return as_address(succeed);
  }
  // Only the features that we leave alone call these: local unwinding and compressed debug data.
  if (name.starts_with("pipe") || name == "open" || name == "close" || name == "read" ||
      name.ends_with("stat") || name.starts_with("__isoc") || name.starts_with("lzma_") ||
      name == "uncompress" || name.ends_with("_setcontext") || name == "__tls_get_addr") {
    return as_address(fail);
  }
  return loader::landmarks.libc_symbols.address(name);
}

bool load(Copy& copy) {
  const auto library =
      loader::load_privately({leakline_libunwind_begin, leakline_libunwind_end}, import);
  if (!library) return false;
  copy.init = library->function<decltype(unw_init_remote)>(SYMBOL_OF(unw_init_remote));
  copy.step = library->function<decltype(unw_step)>(SYMBOL_OF(unw_step));
  copy.get_register = library->function<decltype(unw_get_reg)>(SYMBOL_OF(unw_get_reg));
  copy.search_table = library->function<SearchTable>(SYMBOL_OF(UNW_OBJ(dwarf_search_unwind_table)));
  auto* create =
      library->function<decltype(unw_create_addr_space)>(SYMBOL_OF(unw_create_addr_space));
  auto* set_caching =
      library->function<decltype(unw_set_caching_policy)>(SYMBOL_OF(unw_set_caching_policy));
  if (copy.init == nullptr || copy.step == nullptr || copy.get_register == nullptr ||
      copy.search_table == nullptr || create == nullptr || set_caching == nullptr)
    return false;
  unw_accessors_t accessors{};
  accessors.find_proc_info = find_procedure;
  accessors.put_unwind_info = [](unw_addr_space_t, unw_proc_info_t*, void*) {};
  accessors.get_dyn_info_list_addr = [](unw_addr_space_t, unw_word_t*, void*) {
    return -int{UNW_ENOINFO};
  };
  accessors.access_mem = access_memory;
  accessors.access_reg = access_register;
  copy.space = create(&accessors, 0);
  if (copy.space != nullptr) set_caching(copy.space, UNW_CACHE_NONE);
  return copy.space != nullptr;
}

// Runs `work(copy)` on a copy that nobody else is using. False if none can be had.
template <class Work>
bool with_copy(Work work) {
  if (copies[0].space == nullptr) return false;
  const auto try_each = [&] {
    for (Copy& copy : copies) {
      // Pairs with the release below.
      if (copy.busy.load(kRelaxed) || copy.busy.exchange(true, kAcquire)) continue;
      const bool usable = copy.space != nullptr || load(copy);
      if (usable) work(copy);
      copy.busy.store(false, kRelease);
      return usable;
    }
    return false;
  };
  return sys::wait_until(try_each, 20'000'000);
}

Rule read_rule(uintptr_t sp, uintptr_t pc, uintptr_t fp) {
  Rule rule;
  const auto offset_from = [&](int number) { return static_cast<int64_t>(sp - marked(number)); };
  const auto is_near = [](int64_t offset) { return offset == static_cast<int32_t>(offset); };
  const bool uses_sp = is_near(offset_from(arch::kStackPointer));
  const int64_t offset = offset_from(uses_sp ? arch::kStackPointer : arch::kFramePointer);
  const auto fp_offset =
      fp == marked(arch::kFramePointer) ? 0 : static_cast<int64_t>((fp ^ kLoaded) - sp);
  if (!is_near(offset) || pc != (arch::return_address_slot(sp) | kLoaded) ||
      fp_offset != static_cast<int16_t>(fp_offset)) {
    rule.kind = Rule::complex;
    return rule;
  }
  return {static_cast<int32_t>(offset), static_cast<int16_t>(fp_offset),
          uses_sp ? Rule::from_sp : Rule::from_fp};
}

// What GCC makes of a function that aligns its stack for vectors and also has to reach its
// arguments or call alloca. `slot` is the first address that the step loaded from.
std::optional<Rule> read_realigned_rule(arch::CallSite caller, uintptr_t slot) {
  const uintptr_t fp = marked(arch::kFramePointer);
  const uintptr_t depth = fp - slot;
  if (caller.sp != (slot | kLoaded) ||
      caller.pc != (arch::return_address_slot(caller.sp) | kLoadedTwice) ||
      caller.fp != (fp | kLoaded) || depth == 0 || depth > UINT8_MAX) {
    return std::nullopt;
  }
  return Rule{-static_cast<int32_t>(depth), 0, Rule::realigned};
}

bool is_signal_return(uintptr_t pc) {
  const auto& code = arch::kSignalReturn;
  return sys::is_readable({pc, pc + code.size()}) &&
         std::equal(code.begin(), code.end(), pointer_to<uint8_t>(pc));
}

}  // namespace

bool load_libunwind() { return load(copies[0]); }

Rule derive_rule(uintptr_t pc) {
  if (is_signal_return(pc)) return {.kind = Rule::signal};
  Rule rule;
  with_copy([&](const Copy& copy) {
    Walk walk{copy, {}, true};
    for (size_t number = 0; number < walk.registers.size(); ++number) {
      walk.registers[number] = marked(static_cast<int>(number));
    }
    walk.registers[arch::kProgramCounter] = pc - 1;  // the call, which may end its function
    unw_cursor_t cursor;
    const int stepped = copy.init(&cursor, copy.space, &walk) == 0 ? copy.step(&cursor) : -1;
    arch::CallSite caller{};
    if (!walk.found_table) {
      rule = kFramePointerRule;
    } else if (stepped <= 0) {
      rule.kind = stepped == 0 ? Rule::outermost : Rule::complex;
    } else {
      copy.get_register(&cursor, UNW_REG_SP, &caller.sp);
      copy.get_register(&cursor, UNW_REG_IP, &caller.pc);
      copy.get_register(&cursor, arch::kFramePointer, &caller.fp);
      rule = read_realigned_rule(caller, walk.first_made_up_load)
                 .value_or(read_rule(caller.sp, caller.pc, caller.fp));
    }
  });
  return rule;
}

std::optional<arch::Registers> unwind_past(const arch::Registers& registers, Span pcs,
                                           uintptr_t sp) {
  constexpr int kMostSteps = 2048;
  std::optional<arch::Registers> result;
  with_copy([&](const Copy& copy) {
    Walk walk{copy, registers};
    arch::Registers frame = registers;
    --walk.registers[arch::kProgramCounter];
    unw_cursor_t cursor;
    if (copy.init(&cursor, copy.space, &walk) != 0) return;
    for (int steps = 0; steps < kMostSteps && copy.step(&cursor) > 0; ++steps) {
      const bool found = pcs.contains(frame[arch::kProgramCounter] - 1) &&
                         (sp == 0 || frame[arch::kStackPointer] == sp);
      frame = {};
      copy.get_register(&cursor, UNW_REG_IP, &frame[arch::kProgramCounter]);
      copy.get_register(&cursor, UNW_REG_SP, &frame[arch::kStackPointer]);
      if (!found) continue;
      for (const int number : arch::kCalleeSaved)
        copy.get_register(&cursor, number, &frame[number]);
      result = frame;
      return;
    }
  });
  return result;
}

std::optional<arch::CallSite> find_caller(arch::CallSite frame, const arch::Registers& here) {
  // Most such frames need only these three. The marks make a use of any other register fail.
  arch::Registers known;
  known.fill(kMarked);
  known[arch::kProgramCounter] = frame.pc;
  known[arch::kStackPointer] = frame.sp;
  known[arch::kFramePointer] = frame.fp;
  const Span call = {frame.pc - 1, frame.pc};
  auto caller = unwind_past(known, call, frame.sp);
  if (!caller) caller = unwind_past(here, call, frame.sp);
  if (!caller) return std::nullopt;
  return arch::CallSite{(*caller)[arch::kProgramCounter], (*caller)[arch::kStackPointer],
                        (*caller)[arch::kFramePointer]};
}

}  // namespace leakline::stack
