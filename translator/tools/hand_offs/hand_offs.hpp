// The tool that notices when a thread may be handing work to another thread, or waiting for such
// work. A library region and --only-in count only one side of that exchange, so their counts are
// then partial.
//
// The signs are: waking or waiting on a futex that is not a plain mutex, yielding, sleeping,
// spinning, signalling a thread, and writing to a pipe, an eventfd or a Unix socket.
#pragma once

#include "translator/core/hooks.hpp"

namespace perftally::translator {

struct HandOffsTool {
  static constexpr bool enabled() { return true; }

  static void on_block_entry(BlockWriter& block);
  static bool before_system_call(Thread& thread, const SystemCall& call, long& result);
  static void on_read_request(const Locked& lock, Thread& thread, ClientRequest& request);
  static void on_thread_end(const Locked& lock, Thread& thread);
};

/// Records a spin-wait as a hand-off. Call it before entering or leaving the --only-in function.
void collect_spins(Thread& thread);

}  // namespace perftally::translator
