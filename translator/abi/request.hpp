// How the library asks the translator to count the calling thread.
#pragma once

// A nop, with the address of a ClientRequest in rdi. A CPU ignores it; the translator serves it,
// changes no register or flag, and does not count it.
#define PERFTALLY_REQUEST_NOP .byte 0x0f, 0x1f, 0x80, 0x70, 0x74, 0x6c, 0x79

// In a translator image that the library has mapped, `attach` lies this far after the ELF entry
// point. Call it with a ClientRequest in rdi whose `decoder` is set. It changes no register but the
// flags. If `error` is then 0, it has returned with the thread translated.
#define PERFTALLY_ATTACH_OFFSET 16

#ifndef __ASSEMBLER__

#include "translator/abi/code_log.hpp"
#include "translator/abi/tally.hpp"

namespace perftally::translator {

/// A program's library and the tool that launches it may be of different versions. So fields keep
/// their places, new ones go at the end, and each side says how much it knows.
struct ClientRequest {
  enum Kind : std::uint32_t {
    read_thread,
    read_process,  ///< Only where `launched`. Threads that ended before the first are left out.
    hold,          ///< In a thread that is translated already, takes the place of `attach`.
    release,       ///< Undoes an `attach` or `hold`. After the last, the thread runs natively.
    nothing,       ///< For a request that only pauses or resumes.
    open_regions,  ///< Gives the region table of `stat` to a process that is in a sandbox.
  };
  /// What a paused thread runs is in no count: not in a read, and not in the totals of `stat`.
  /// Signals wait until it resumes. A fault, a new thread or process, an exec and the last
  /// `release` all end the pause.
  enum Pausing : std::uint32_t { unchanged, pause, resume };

  static constexpr std::size_t first_event_count = 10;

  Kind kind;
  const char* decoder;  ///< The path of Zydis's shared library.

  /// For `attach` and reads: points to 0 if the process has had other threads.
  const char* single_threaded;

  /// Set to 1 by whatever serves the request. If it stays 0, the thread is running natively.
  std::uint32_t served;
  std::uint32_t launched;  ///< 1 if `stat` launched the process: all of it is always translated.
  std::uint32_t models;    ///< For a read: a bit for each modelled Event that is wanted.
  std::uint32_t size = sizeof(ClientRequest);  ///< 0 for a request that ends before `served_size`.

  // The answers to a read. Only the differences between two reads mean anything, and only if the
  // thread was translated all the time between them.
  std::uint64_t first_events[first_event_count];
  std::uint64_t threads_born;    ///< To this thread; for read_process, to any.
  std::uint64_t processes_born;  ///< Likewise.
  /// Of a thread, goes up when its work may have gone on elsewhere: in another thread or process
  /// (see hand_offs.hpp), or in a signal handler that we had not wrapped.
  std::uint64_t work_elsewhere;
  /// Of a process, starts at 0.
  std::uint64_t count_gaps;  ///< Goes up when some of the scope's work may have been missed.

  std::uint32_t served_size;  ///< That of the translator's own ClientRequest.
  Pausing pausing;            ///< Of any kind of request. A read gives the same with or without it.
  std::uint32_t was_paused;   ///< 1 if the thread was paused when it made the request.
  std::int32_t descriptor = -1;  ///< Of `open_regions`, for the caller to close. Negative if none.

  // For `attach`, which the library's own translator serves.
  std::int32_t error;          ///< An errno.
  const void* libc_sigaction;  ///< That function, as libc itself defines it.
  void* rseq_area;             ///< The one that libc has registered, or null.
  CodeLog* code_log;           ///< May be null.

  // More answers to a read.
  std::uint64_t later_events[event_count - first_event_count];

  [[nodiscard]] std::uint64_t count(std::size_t event) const {
    return event < first_event_count ? first_events[event]
                                     : later_events[event - first_event_count];
  }
  void set_counts(const EventCounts& tally) {
    __builtin_memcpy(first_events, tally.of, sizeof first_events);
    __builtin_memcpy(later_events, tally.of + first_event_count, sizeof later_events);
  }
};

}  // namespace perftally::translator

#endif
