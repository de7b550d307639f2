// Client requests: how the library asks the translator to count, read or pause the calling thread.
#pragma once

// A request is this nop, with the address of a ClientRequest in rdi. A CPU ignores it. The
// translator serves it, changes no register or flag, and does not count it.
#define PERFTALLY_REQUEST_NOP .byte 0x0f, 0x1f, 0x80, 0x70, 0x74, 0x6c, 0x79

// The library starts translation by calling `attach`, which lies this far after the entry point of
// the image that it has mapped. rdi points to a ClientRequest whose `decoder` is set. The call
// changes no register but the flags. If it leaves `error` 0, the thread is now translated.
#define PERFTALLY_ATTACH_OFFSET 16

#ifndef __ASSEMBLER__

#include "translator/abi/code_log.hpp"
#include "translator/abi/tally.hpp"

namespace perftally::translator {

/// Lies in the library's thread-local storage, and starts as zeros. Only the translator uses it.
struct Parking {
  void* thread;
  std::uint64_t fork_depth;
  std::uint64_t signals_seen;
};

/// A program's library and the perftally that launches it may be of different versions. So fields
/// never move, new fields go at the end, and each side states the size that it knows.
struct ClientRequest {
  enum Kind : std::uint32_t {
    read_thread,
    read_process,  ///< Needs `launched`. Omits threads that ended before the first such read.
    hold,          ///< Used instead of `attach` by a thread that is already translated.
    release,       ///< Undoes an `attach` or `hold`. After the last, the thread runs natively.
    nothing,       ///< The request only pauses or resumes counting.
    open_regions,  ///< Gives the region table of `stat` to a process that is in a sandbox.
  };
  /// The work of a paused thread is not counted, neither in reads nor in the totals of `stat`.
  /// Signals wait until the thread resumes. A fault, a new thread or process, an exec and the last
  /// `release` also end the pause.
  enum Pausing : std::uint32_t { unchanged, pause, resume };

  static constexpr std::size_t first_event_count = 10;

  Kind kind;
  const char* decoder;  ///< The path of Zydis's shared library.

  /// Points to 0 if the process has had other threads. Needed by `attach` and by reads.
  const char* single_threaded;

  /// Set to 1 by whatever serves the request. If it stays 0, the thread is running natively.
  std::uint32_t served;
  std::uint32_t launched;  ///< 1 if `stat` launched the process: all of it is always translated.
  std::uint32_t models;    ///< A bit for each modelled Event that a read wants.
  std::uint32_t size = sizeof(ClientRequest);  ///< 0 for a request that ends before `served_size`.

  // The answers to a read. Only the differences between two reads mean anything, and only if the
  // thread was translated all the time between them.
  std::uint64_t first_events[first_event_count];
  std::uint64_t threads_born;    ///< Threads started by this thread (read_process: by any).
  std::uint64_t processes_born;  ///< The same for child processes.
  /// Set by read_thread. Rises when the thread's work may have continued in another thread or
  /// process (see hand_offs.hpp), or in a signal handler that the translator had not wrapped.
  std::uint64_t work_elsewhere;
  /// Changes when some work may have been missed. For read_process it starts at 0.
  std::uint64_t count_gaps;

  std::uint32_t served_size;  ///< The size of the translator's own ClientRequest.
  Pausing pausing;  ///< Works with any kind of request, and does not affect a read's answer.
  std::uint32_t was_paused;  ///< 1 if the thread was paused when it made the request.
  /// The result of `open_regions`, which the caller must close. Negative if none.
  std::int32_t descriptor = -1;

  // These are used by `attach`, which the library's own translator serves.
  std::int32_t error;          ///< An errno.
  const void* libc_sigaction;  ///< libc's own sigaction, not an interposed one.
  void* rseq_area;             ///< The rseq area that libc has registered, or null.
  CodeLog* code_log;           ///< May be null.

  // More answers to a read.
  std::uint64_t later_events[event_count - first_event_count];

  // A translator that knows the fields from here on also serves Snapshots.

  /// A bit for each exact Event that a read wants. 0 asks for all, and says that such reads are
  /// too few to be worth making faster.
  std::uint32_t exact_events = (1 << exact_count) - 1;
  std::uint32_t ends_region;  ///< 1 for the second read of a pair.

  // More for `attach`.
  Parking* parking;
  std::uint64_t loader_code;   ///< An address in the dynamic loader's code.
  std::uint64_t cpu_features;  ///< AT_HWCAP2.
  /// If `attach` sets this, it has done nothing else. Another copy of the library has hooked libc,
  /// and the caller must use that copy's `attach`.
  std::uint64_t other_attach;

  [[nodiscard]] std::uint64_t count(std::size_t event) const {
    return event < first_event_count ? first_events[event]
                                     : later_events[event - first_event_count];
  }
  void set_counts(const EventCounts& tally) {
    __builtin_memcpy(first_events, tally.of, sizeof first_events);
    __builtin_memcpy(later_events, tally.of + first_event_count, sizeof later_events);
  }
};

/// A shorter and faster form of `read_thread`, for a launched process that has made such a read
/// before. It takes the place of the ClientRequest.
struct Snapshot {
  /// The last two differ from every ClientRequest::Kind.
  enum Kind : std::uint32_t { not_sent = 0, wanted = 0x100, served = 0x200 };

  Kind kind;
  /// As in a ClientRequest. In a pause, 0 also asks for the counts of the paused work, so that the
  /// library can calibrate itself there.
  std::uint32_t exact_events;

  std::uint64_t counts[exact_count];
  std::uint64_t work_elsewhere;
};

}  // namespace perftally::translator

#endif
