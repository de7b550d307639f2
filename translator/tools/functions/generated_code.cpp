#include "translator/tools/functions/generated_code.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <ctime>

#include "translator/support/line_reader.hpp"
#include "translator/tools/functions/address_map_writer.hpp"
#include "translator/tools/functions/functions.hpp"

namespace perftally::translator {
namespace {

struct JitState {
  std::uint32_t index;  ///< The index of this process's JitProcess. 0 until it is needed.
  JitProcess origin;    ///< Only its `parent` and `fork` are set.
  JitProcess child;     ///< The `origin` for the child of the fork in progress.
  bool has_jitdump;     ///< The process has a jitdump, or may have inherited an open one.
  JitTime time;
  Word time_block;  ///< The block that `time` was taken for.
  struct {
    JitWindow window;
    std::uint32_t index;
  } recent[64];
} jit;

std::int32_t visible_pid() {
  return process.in_foreign_namespace ? -1 : static_cast<std::int32_t>(sys(SYS_getpid));
}

/// Reads the clock only if there is a jitdump, so that more JitTimes are equal and can be shared.
JitTime time_now() {
  JitTime time{.map_size = JitTime::no_map};
  char path[32];
  TextWriter{path} << "/tmp/perf-" << long{visible_pid()} << ".map";
  if (struct stat status{}; sys(SYS_newfstatat, AT_FDCWD, path, &status, 0) == 0)
    time.map_size = static_cast<std::uint32_t>(status.st_size);
  if (timespec now{}; jit.has_jitdump && sys(SYS_clock_gettime, CLOCK_MONOTONIC, &now) == 0)
    time.time_ns = static_cast<Word>(now.tv_sec * 1'000'000'000 + now.tv_nsec);
  return time;
}

bool has_names_at(JitTime time) {
  return time.map_size != JitTime::no_map || jit.has_jitdump || jit.origin.parent != 0;
}

bool is_jitdump(const char* path) {
  const char* name = after(base_name(path), "jit-");
  const std::size_t size = name != nullptr ? __builtin_strlen(name) : 0;
  return size > 5 && same(name + size - 5, ".dump");
}

}  // namespace

std::uint32_t own_jit_process(const Locked& /*lock*/) {
  if (jit.index == 0) {
    jit.origin.pid = visible_pid();
    jit.index = add_jit_process(jit.origin);
  }
  return jit.index;
}

void note_if_jitdump(const Locked& lock, const char* path) {
  if (!is_jitdump(path) || own_jit_process(lock) == 0) return;
  jit.has_jitdump = true;
  for (std::uint32_t& slot : address_map->jit_processes[jit.index].jitdumps) {
    if (slot == 0) slot = add_text(path);
    if (same(address_map->text + slot % AddressMap::text_size, path)) return;
  }
}

bool names_its_code(const Locked& /*lock*/) { return has_names_at(time_now()); }

Word generated_position(const Locked& lock, Address pc) {
  const CodeCache& cache = code_cache(lock);
  const Word block = cache.generation() << 32 | cache.block_count();
  if (jit.time_block != block) {
    jit.time_block = block;
    jit.time = time_now();
  }
  if (!has_names_at(jit.time)) return pc % JitWindow::flag;
  const JitWindow window{jit.time, pc >> JitWindow::window_bits};
  auto& recent = jit.recent[window.window % 64];
  if (recent.index == 0 || recent.window != window) recent = {window, add_jit_window(window)};
  return recent.index == 0 ? pc % JitWindow::flag : JitWindow::position(recent.index, pc);
}

RangeSet& inherited_code(const Locked& /*lock*/) {
  static constinit RangeSet ranges;
  return ranges;
}

/// The time must be taken before the parent can go on generating code.
void FunctionsTool::before_fork(const Locked& lock) {
  const JitTime time = time_now();
  jit.child = {.fork = time, .parent = has_names_at(time) ? own_jit_process(lock) : 0};
}

void start_jit_process(const Locked& lock) {
  jit = {.origin = jit.child, .has_jitdump = jit.has_jitdump};
  RangeSet& inherited = inherited_code(lock);
  inherited.clear();
  if (jit.origin.parent == 0) return;
  for_each_line("/proc/thread-self/maps", [&inherited](const char* line) {
    Range range{.start = take_number(line, 16)};
    range.end = take_number(++line, 16);
    if (line[3] == 'x') inherited.add(range);
    return true;
  });
}

}  // namespace perftally::translator
