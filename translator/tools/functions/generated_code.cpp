#include "translator/tools/functions/generated_code.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <ctime>

#include "translator/support/line_reader.hpp"
#include "translator/tools/functions/address_map_writer.hpp"
#include "translator/tools/functions/functions.hpp"

namespace perftally::translator {
namespace {

struct GeneratorState {
  std::uint32_t index;  ///< 0 until it is needed.
  JitProcess origin;    ///< Only its `parent` and `fork` are set.
  JitProcess child;     ///< Likewise, for the child of the fork that is being made.
  bool has_jitdump;     ///< Its own, or one whose descriptor it may have inherited.
  JitTime moment;
  Word moment_block;  ///< The block that `moment` was taken for.
  struct {
    JitWindow sighting;
    std::uint32_t index;
  } recent[64];
} generating;

std::int32_t visible_pid() {
  return process.in_foreign_namespace ? -1 : static_cast<std::int32_t>(sys(SYS_getpid));
}

/// The time is left out where nothing could use it, so that more moments are equal.
JitTime moment_now() {
  JitTime moment{.map_size = JitTime::no_map};
  char path[32];
  TextWriter{path} << "/tmp/perf-" << long{visible_pid()} << ".map";
  if (struct stat status{}; sys(SYS_newfstatat, AT_FDCWD, path, &status, 0) == 0)
    moment.map_size = static_cast<std::uint32_t>(status.st_size);
  if (timespec now{}; generating.has_jitdump && sys(SYS_clock_gettime, CLOCK_MONOTONIC, &now) == 0)
    moment.time_ns = static_cast<Word>(now.tv_sec * 1'000'000'000 + now.tv_nsec);
  return moment;
}

bool has_names_at(JitTime moment) {
  return moment.map_size != JitTime::no_map || generating.has_jitdump ||
         generating.origin.parent != 0;
}

bool is_jitdump(const char* path) {
  const char* name = after(base_name(path), "jit-");
  const std::size_t size = name != nullptr ? __builtin_strlen(name) : 0;
  return size > 5 && same(name + size - 5, ".dump");
}

}  // namespace

std::uint32_t own_generator(const Locked& /*lock*/) {
  if (generating.index == 0) {
    generating.origin.pid = visible_pid();
    generating.index = add_generator(generating.origin);
  }
  return generating.index;
}

void note_if_jitdump(const Locked& lock, const char* path) {
  if (!is_jitdump(path) || own_generator(lock) == 0) return;
  generating.has_jitdump = true;
  for (std::uint32_t& slot : address_map->generators[generating.index].jitdumps) {
    if (slot == 0) slot = add_text(path);
    if (same(address_map->text + slot % AddressMap::text_size, path)) return;
  }
}

bool names_its_code(const Locked& /*lock*/) { return has_names_at(moment_now()); }

Word generated_position(const Locked& lock, Address pc) {
  const CodeCache& cache = code_cache(lock);
  const Word block = cache.generation() << 32 | cache.block_count();
  if (generating.moment_block != block) {
    generating.moment_block = block;
    generating.moment = moment_now();
  }
  if (!has_names_at(generating.moment)) return pc % JitWindow::flag;
  const JitWindow sighting{generating.moment, pc >> JitWindow::window_bits};
  auto& recent = generating.recent[sighting.window % 64];
  if (recent.index == 0 || recent.sighting != sighting) recent = {sighting, add_sighting(sighting)};
  return recent.index == 0 ? pc % JitWindow::flag : JitWindow::position(recent.index, pc);
}

RangeSet& inherited_code(const Locked& /*lock*/) {
  static constinit RangeSet ranges;
  return ranges;
}

/// The time must be taken before the parent can go on generating code.
void FunctionsTool::before_fork(const Locked& lock) {
  const JitTime moment = moment_now();
  generating.child = {.fork = moment, .parent = has_names_at(moment) ? own_generator(lock) : 0};
}

void become_own_generator(const Locked& lock) {
  generating = {.origin = generating.child, .has_jitdump = generating.has_jitdump};
  RangeSet& inherited = inherited_code(lock);
  inherited.clear();
  if (generating.origin.parent == 0) return;
  for_each_line("/proc/thread-self/maps", [&inherited](const char* line) {
    Range range{.start = take_number(line, 16)};
    range.end = take_number(++line, 16);
    if (line[3] == 'x') inherited.add(range);
    return true;
  });
}

}  // namespace perftally::translator
