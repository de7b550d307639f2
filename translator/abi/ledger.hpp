// The ledger: one sparse memory file, in which translated processes count and `stat` reads.
// It belongs to `stat`, so counts outlive a crash or SIGKILL of the program.
//
// The file is a Ledger and then `chunks` chunks. A chunk is either a *counter page*, one thread's
// uint64_t[slot_count], or a *table*, one address space's BlockEvents[slot_count]. A counter page
// is worth the sum of counter page[i] times table[i], but that its first slots each count one
// Event. A weight is written before its counter first moves.
//
// Translated processes claim chunks and end counter pages. Only `stat` frees them: it adds up a
// counter page that has ended or whose thread is gone, punches it out of the file, and does the
// same to the table once its last counter page has gone.
#pragma once

#include <atomic>

#include "translator/abi/entries.hpp"
#include "translator/abi/geometry.hpp"
#include "translator/abi/mapped_files.hpp"
#include "translator/abi/tally.hpp"

namespace perftally::translator {

/// Why some code ran natively, and so was not counted.
enum class NativeReason : std::uint8_t {
  not_64_bit,       ///< A program for another architecture, i386 and x32 included.
  privileged,       ///< setuid, setgid or file capabilities.
  unreadable,       ///< May be executed but not read.
  unknown_format,   ///< Neither ELF nor `#!`; binfmt_misc may know it.
  traced,           ///< Under a debugger or strace.
  out_of_reach,     ///< The process could no longer open the files of its RuntimeFiles.
  odd_instruction,  ///< A far transfer, single-stepping, or an encoding that Zydis does not know.
  ledger_full,      ///< There was no free chunk for a thread.
  no_code,          ///< A jump to where we saw no code, and no fault that we could catch.
  no_memory,        ///< The translator was refused memory, or the right to generate code.
  no_decoder,       ///< Zydis cannot be loaded.
  filtered,         ///< A seccomp filter forbids calls that the translator makes.
};
inline constexpr std::size_t escape_count = 12;

/// How a process finds the translator again at each exec. See also sandbox_files.hpp.
struct RuntimeFiles {
  struct File {
    char path[256];
    std::uint64_t device;  ///< With `inode`, guards against a path that has changed its meaning.
    std::uint64_t inode;
  };
  File image;    ///< /proc/PID/fd/N of a memory file in `stat`, which holds the translator.
  File ledger;   ///< Likewise.
  File decoder;  ///< Zydis's shared library.
  File regions;  ///< The tool's table of named regions, if it has one. For a sandboxed library.
};

struct Chunk {
  enum State : std::uint8_t { free, claimed, table, live_counter_page, ended_counter_page };

  /// The State in the low byte. The rest goes up with each claim, so a late change misses.
  std::atomic<std::uint64_t> tag;
  /// Of a table: how many counter pages use it. Once that has dropped to zero it stays there.
  std::atomic<std::uint32_t> users;

  // The rest describes a counter page. It is written while `claimed`, but for `tid` and `name`.
  std::uint32_t table_chunk;
  /// Tells threads apart, counting from 1. One thread has a new counter page after each exec and
  /// each time that the code cache is emptied.
  std::uint64_t serial;
  std::atomic<std::int32_t> tid;  ///< 0 until the thread runs.
  bool foreign_tid;               ///< From another PID namespace: says nothing about who lives.
  char name[16];

  static State state_of(std::uint64_t tag) { return static_cast<State>(tag & 0xff); }
  static std::uint64_t with(std::uint64_t tag, State state) { return (tag & ~0xffULL) | state; }
};

/// Set by `stat` before the launch. A process in a sandbox can write to the ledger, so the others
/// must not take orders from it: each exec hands on a private copy of these.
struct Settings {
  RuntimeFiles link;
  std::uint32_t chunks;         ///< How many the file has room for.
  std::uint32_t large_program;  ///< How many blocks make one. See returns.hpp.
  bool repeatable;              ///< AT_RANDOM and getrandom give the same bytes in every run.
  bool names_wanted;            ///< A process that exits looks up the names of its other threads.
  bool by_function;             ///< See block description.hpp.
  bool first_thread_only;       ///< Others leave the AddressMap's singles alone.
  bool only_in;                 ///< See entries.hpp. Needs `by_function`.
  std::uint32_t models;         ///< A bit for each modelled Event that is asked for.
  Geometry geometry;
  bool emulates_pmu;  ///< For `run`. See pmu/table.hpp.
};

struct Ledger : Settings {
  static constexpr std::uint32_t most_chunks = 1 << 15;
  static constexpr std::uint64_t chunk_size = std::uint64_t{slot_count} * 8;
  static constexpr std::uint32_t most_written_files = 1024;
  /// In `written_files`: a process can write to the memory of others, by ptrace or through /proc.
  static constexpr std::uint64_t any_code = ~std::uint64_t{0};
  static constexpr std::uint32_t ended_per_wake = 16;
  static constexpr std::uint32_t usual_large_program = 160 << 10;

  static constexpr std::uint64_t offset_of(std::uint32_t index) { return (index + 1) * chunk_size; }

  std::atomic<bool> closed;   ///< Set by `stat` when it stops reading: nobody waits for a chunk.
  std::atomic<bool> tracing;  ///< A translated process has attached with ptrace.
  std::atomic<std::uint32_t> chunks_used;  ///< No chunk from here on has ever been claimed.
  std::atomic<std::uint64_t> last_serial;
  /// Goes up when a counter page ends. A futex, woken each `ended_per_wake` and when no chunk is
  /// free.
  std::atomic<std::uint32_t> ended;
  std::atomic<std::uint32_t> files_written;  ///< Ever. See `written_files`.

  // The first of these share a page with the above, which every process touches.
  Chunk chunk[most_chunks];
  SymbolQueries entries;

  /// Hashes of the latest files that were opened for writing. Others may be running their code.
  std::atomic<std::uint64_t> written_files[most_written_files];

  struct Escapes {
    /// Goes up just before a native exec, and down again if that fails.
    std::atomic<std::int32_t> count;
    char program[256];  ///< One of them. Like all here it may be torn, and lack its terminator.
  };
  Escapes escapes[escape_count];

  /// A program that may have run code which had since changed. Else empty. See stale_code.hpp.
  char stale_code[256];

  /// Why the translator itself gave up, just before it killed its process. Else empty.
  char failure[256];

  MappedFiles mapped_files;
};
static_assert(sizeof(Ledger) <= Ledger::chunk_size &&
              sizeof(AddressMap) <= address_map_chunks * Ledger::chunk_size &&
              sizeof(BlockDescriptions) <= (chunks_per_claim - 1) * Ledger::chunk_size);

}  // namespace perftally::translator
