// The ledger is a sparse memory file in which translated processes count, and which `stat` reads.
// `stat` owns it, so the counts survive a crash or SIGKILL of the program.
//
// The file holds a Ledger, followed by Settings::chunks chunks. A chunk is one of two things. A
// *counter page* is one thread's uint64_t[slot_count], with a counter for each block. A *table* is
// one address space's BlockEvents[slot_count], and each entry is written before its block first
// runs. A thread's counts are the sum of counter[i] * table[i]. The exception is the first
// `event_count` counters, each of which counts one Event directly.
//
// Translated processes claim chunks, and mark counter pages as ended. Only `stat` frees chunks. It
// adds up a counter page that has ended or whose thread has died, and punches a hole in its place.
// It frees a table together with the last counter page that uses it. Until then, a new thread that
// has the same table may reopen an ended page, and add to its counts.
#pragma once

#include <atomic>

#include "translator/abi/entries.hpp"
#include "translator/abi/geometry.hpp"
#include "translator/abi/mapped_files.hpp"
#include "translator/abi/saved_code.hpp"
#include "translator/abi/tally.hpp"

namespace perftally::translator {

/// Why some code ran natively, and so was not counted.
enum class NativeReason : std::uint8_t {
  not_64_bit,       ///< A program for another architecture, i386 and x32 included.
  privileged,       ///< setuid, setgid or file capabilities.
  unreadable,       ///< May be executed but not read.
  unknown_format,   ///< Neither ELF nor `#!`; binfmt_misc may know it.
  traced,           ///< Under a debugger or strace.
  out_of_reach,     ///< The process could no longer open the RuntimeFiles.
  odd_instruction,  ///< A far transfer, single-stepping, or an encoding that Zydis does not know.
  ledger_full,      ///< There was no free chunk for a thread.
  no_code,          ///< A jump did not fault, though we saw no code at its target.
  no_memory,        ///< The translator was refused memory, or the right to generate code.
  no_decoder,       ///< Zydis cannot be loaded.
  filtered,         ///< A seccomp filter forbids calls that the translator makes.
};
inline constexpr std::size_t native_reason_count = 12;

/// The files that a process opens at each exec, to start the next translator. See also
/// sandbox_files.hpp.
struct RuntimeFiles {
  struct File {
    char path[256];
    std::uint64_t device;  ///< With `inode`, detects that the path now names another file.
    std::uint64_t inode;
  };
  File image;    ///< /proc/PID/fd/N of a memory file in `stat`, which holds the translator.
  File ledger;   ///< The ledger, by the same kind of path.
  File decoder;  ///< Zydis's shared library.
  File regions;  ///< The tool's table of named regions, if any, for a library in a sandbox.
};

struct Chunk {
  enum State : std::uint8_t {
    free,
    claimed,
    table,
    live_counter_page,
    ended_counter_page,
    reopened_counter_page,  ///< About to be live again. Its `tid` is still the ended thread's.
  };
  static constexpr std::uint64_t one_claim = 0x100;

  /// The State in the low byte, and above it the number of claims. A compare-and-swap with an old
  /// tag therefore cannot change a chunk that has been reused.
  std::atomic<std::uint64_t> tag;
  /// How many counter pages use this table. It never rises again after dropping to zero.
  std::atomic<std::uint32_t> users;

  // The other fields describe a counter page. Only `tid` and `name` change once it is live.
  std::uint32_t table_chunk;
  /// Identifies the thread, counting from 1. A thread gets a new counter page, with the same
  /// serial, at each exec and each flush of the code cache.
  std::uint64_t serial;
  std::atomic<std::int32_t> tid;  ///< 0 until the thread runs.
  bool foreign_tid;  ///< `tid` is from another PID namespace, so `stat` cannot look it up.
  char name[16];

  static State state_of(std::uint64_t tag) { return static_cast<State>(tag & 0xff); }
  static std::uint64_t with(std::uint64_t tag, State state) { return (tag & ~0xffULL) | state; }
};

/// The options of a run, set by `stat` before the launch. A sandboxed process can write to the
/// ledger, so no process reads them from there: each exec passes on a private copy.
struct Settings {
  RuntimeFiles link;
  std::uint32_t chunks;  ///< How many chunks the file has room for.
  /// How often a block runs before it is made part of a hot trace. 0 turns hot traces off.
  std::uint32_t hot_passes;
  bool repeatable;         ///< AT_RANDOM and getrandom give the same bytes in every run.
  bool names_wanted;       ///< A process that exits looks up the names of its other threads.
  bool by_function;        ///< See block_description.hpp.
  bool first_thread_only;  ///< Other threads do not add to the instruction counters.
  bool only_in;            ///< See entries.hpp. Needs `by_function`.
  std::uint32_t models;    ///< A bit for each modelled Event that is asked for.
  Geometry geometry;
  bool portable_models;  ///< The models use no optional instruction of the CPU.
  bool emulates_pmu;     ///< For `run`. See pmu_table.hpp.

  /// Where to find saved translations. See saved_code.hpp.
  struct Reuse {
    std::uint32_t slots;    ///< How many the store has. 0 if nothing is to be saved or restored.
    std::uint32_t user;     ///< The owner of the cache directory.
    std::uint64_t version;  ///< A hash of the translator, of Zydis, and of the other settings.
    RuntimeFiles::File store;
    char directory[64];  ///< /proc/PID/fd/N of the cache directory, or empty.
  } reuse;
};

struct Ledger : Settings {
  static constexpr std::uint32_t most_chunks = 1 << 15;
  static constexpr std::uint64_t chunk_size = std::uint64_t{slot_count} * 8;
  static constexpr std::uint32_t most_written_files = 1024;
  /// An entry of `written_files`: some process can write to others' memory, by ptrace or /proc.
  static constexpr std::uint64_t any_code = ~std::uint64_t{0};
  static constexpr std::uint32_t ended_per_wake = 16;
  static constexpr std::uint32_t usual_hot_passes = 8192;

  static constexpr std::uint64_t offset_of(std::uint32_t index) { return (index + 1) * chunk_size; }

  std::atomic<bool> closed;   ///< `stat` has stopped reading, so no process may wait for it.
  std::atomic<bool> tracing;  ///< A translated process has attached with ptrace.
  std::atomic<std::uint32_t> chunks_used;  ///< No chunk from here on has ever been claimed.
  std::atomic<std::uint64_t> last_serial;
  /// A futex that goes up when a counter page ends. `stat` is woken every `ended_per_wake` times,
  /// and whenever no chunk is free.
  std::atomic<std::uint32_t> ended;
  /// How many entries were ever added to `written_files`.
  std::atomic<std::uint32_t> files_written;

  // The first few entries share a page with the fields above, which every process touches anyway.
  Chunk chunk[most_chunks];
  SymbolQueries symbols;

  /// A ring of hashes of the files last opened for writing. Other processes may be running code
  /// from those files.
  std::atomic<std::uint64_t> written_files[most_written_files];

  struct NativeCode {
    /// Goes up just before a native exec, and down again if that fails.
    std::atomic<std::int32_t> count;
    char program[256];  ///< One such program. Any text here may be torn or unterminated.
  };
  NativeCode native_code[native_reason_count];

  /// Names a program that may have run outdated code, or is empty. See stale_code.hpp.
  char stale_code[256];
  /// A translated process has written to memory with ptrace or through /proc.
  std::atomic<bool> has_patches;
  /// How many processes are running, or were killed, with code that such a patch would not reach.
  std::atomic<std::int32_t> unverified_processes;

  /// Why the translator gave up and killed its process, or empty.
  char failure[256];

  StoreIndex store_index;
  MappedFiles mapped_files;
};
static_assert(sizeof(Ledger) <= Ledger::chunk_size &&
              sizeof(AddressMap) <= address_map_chunks * Ledger::chunk_size &&
              sizeof(BlockDescriptions) <= (chunks_per_claim - 1) * Ledger::chunk_size);

}  // namespace perftally::translator
