// Finds out which file, if any, each part of the program's code was mapped from.

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/stat.h>

#include <cerrno>
#include <ctime>

#include "translator/core/dispatch.hpp"
#include "translator/support/line_reader.hpp"
#include "translator/support/range_table.hpp"
#include "translator/tools/counting/ledger_writer.hpp"
#include "translator/tools/functions/address_map_writer.hpp"
#include "translator/tools/functions/functions.hpp"
#include "translator/tools/functions/generated_code.hpp"

namespace perftally::translator {
namespace {

struct MappingOrigin {
  /// The module of a file or the vDSO. For other memory it holds only the path.
  std::uint32_t module;
  bool is_file;
  Word bias;  ///< Subtracted from an address, gives the offset in the file.
};

constinit RangeTable<MappingOrigin> origins;

/// Caches the last answer of location_of().
struct {
  Range range;
  std::uint32_t module;
  bool is_generated;
  Word bias;
} latest;

MappingOrigin origin_of_mapping(const Locked& lock, Range range, const char* path, Word offset) {
  note_if_jitdump(lock, path);
  struct stat status {};
  if (*path == '/' && sys(SYS_newfstatat, AT_FDCWD, path, &status, 0) == 0 &&
      S_ISREG(status.st_mode))
    return {add_module({.stamp = Module::Stamp::of(status)}, path), true, range.start - offset};
  return {add_module({}, path), same(path, "[vdso]"), range.start};
}

const char* next_field(const char* text) {
  while (*text != ' ' && *text != 0) ++text;
  while (*text == ' ') ++text;
  return text;
}

/// Records the mapping that contains `pc`, and those likely to be needed next: other executable
/// mappings, and the rest of a reservation that is made executable piece by piece. It reads twice
/// as many lines as it must, so that a series of calls takes linear time.
void read_mappings(const Locked& lock, Address pc) {
  long lines_left = 1;
  Address found_end = 0;
  // "START-END MODE OFFSET DEVICE INODE PATH"
  for_each_line<path_size + 128>("/proc/thread-self/maps", [&](const char* line) {
    Range range{.start = take_number(line, 16)};
    range.end = take_number(++line, 16);
    const bool executable = line[3] == 'x';
    line = next_field(next_field(line));
    const Word offset = take_number(line, 16);
    const char* path = next_field(next_field(next_field(line)));
    if (range.contains(pc) && *path == 0) found_end = range.end;
    const bool is_reserve = *path == 0 && range.start == found_end;
    if (range.contains(pc) || ((executable || is_reserve) && !origins.overlaps(range)))
      origins.assign(lock, range, origin_of_mapping(lock, range, path, offset));
    lines_left += range.start <= pc ? 1 : -1;
    return lines_left > 0;
  });
  if (origins.find(pc) == nullptr)
    origins.assign(lock, {page_floor(pc), page_floor(pc) + page_size}, {0, true, page_floor(pc)});
}

/// Asks `stat` about a module, and waits. It gives up after a minute, in case `stat` was killed.
SymbolQueries::State answer_about(std::uint32_t module) {
  static int waits_left = 600;
  constexpr timespec wait{.tv_nsec = 100'000'000};
  SymbolQueries& entries = process.ledger->symbols;
  std::atomic<SymbolQueries::State>& state = entries.modules[module];
  while (state <= SymbolQueries::asked && !process.ledger->closed) {
    if (waits_left == 0) {
      if (process.settings.only_in) report_native(NativeReason::ledger_full, process.executable);
      break;
    }
    const std::uint32_t seen = entries.answers;
    if (auto unasked = SymbolQueries::unasked;
        state.compare_exchange_strong(unasked, SymbolQueries::asked)) {
      ++entries.questions;
      wake_reader();
    }
    if (state > SymbolQueries::asked) break;
    if (sys(SYS_futex, &entries.answers, FUTEX_WAIT, seen, &wait) == -ETIMEDOUT) --waits_left;
  }
  return state;
}

/// Whether the file is also mapped elsewhere. Node remaps its own code, and lists it as generated.
bool is_second_view(const MappingOrigin& origin, Address pc) {
  static Address first_views[64];
  Address& first = first_views[origin.module % 64];
  const auto* other = origins.find(first);
  if (other != nullptr && other->value.module == origin.module)
    return other->value.bias != origin.bias;
  first = pc;
  return false;
}

bool holds_generated_code(const Locked& lock, const MappingOrigin& origin, Address pc) {
  if (origin.module == 0) {
    process.ledger->symbols.ran_unsearched = true;
    return false;
  }
  if (!origin.is_file || answer_about(origin.module) == SymbolQueries::not_elf) return true;
  return !process.settings.only_in && is_second_view(origin, pc) && names_its_code(lock);
}

void find_module(const Locked& lock, Address pc) {
  if (origins.find(pc) == nullptr) read_mappings(lock, pc);
  const auto [range, origin] = *origins.find(pc);
  latest = {range, origin.module, holds_generated_code(lock, origin, pc), origin.bias};
  if (!latest.is_generated) return;
  const Module module{.bias = origin.is_file ? origin.bias : 0,
                      .file = origin.is_file ? origin.module : 0,
                      .jit_process = own_jit_process(lock),
                      .inherited = inherited_code(lock).holds(pc, latest.range)};
  latest.module = module.jit_process == 0 ? 0 : add_module(module, path_of(origin.module));
}

}  // namespace

CodeLocation location_of(const Locked& lock, Address pc) {
  if (!latest.range.contains(pc)) find_module(lock, pc);
  const Word position = latest.is_generated ? generated_position(lock, pc) : pc - latest.bias;
  return CodeLocation{latest.module} << position_bits | position_at(position);
}

void forget_last_location() { latest = {}; }

bool FunctionsTool::tracks_memory(const Locked& lock, Range range) {
  return origins.overlaps(range) || inherited_code(lock).overlaps(range);
}

void FunctionsTool::on_unmap(const Locked& lock, Range range) {
  latest = {};
  origins.remove(range);
  inherited_code(lock).remove(range);
}

/// Saves a read of /proc/self/maps, which takes time in proportion to the number of mappings.
void FunctionsTool::on_map_code(const Locked& lock, Range range, int descriptor, Word offset) {
  char path[path_size] = {};
  if (descriptor != -1) {
    char link[48];
    TextWriter{link} << "/proc/thread-self/fd/" << long{descriptor};
    if (sys(SYS_readlinkat, AT_FDCWD, link, path, sizeof path - 1) <= 0) return;
  }
  origins.assign(lock, range, origin_of_mapping(lock, range, path, offset));
}

}  // namespace perftally::translator
