// Notices when a thread may be handing work to another, or waiting for such work.
//
// A library region and --only-in count one side of that exchange, so their counts are then partial.
// The signs are waking or waiting on a futex that is no plain mutex, yielding, sleeping, spinning,
// signalling a thread, and writing to a pipe, an eventfd or a Unix socket.
#pragma once

#include "translator/linux/system_calls.hpp"
#include "translator/x86_64/decoding/instruction.hpp"

namespace perftally::translator {

/// For Thread::shows_hand_off. Spinning counts as giving: a worker that spins needs no waking.
enum HandOffSign : std::uint8_t { no_sign, gives_work, waits_for_work };

/// Whether the block has a `pause`, or is a loop that only another thread's store can end.
/// Translated code then sets Thread::shows_hand_off.
bool is_spin_wait(const Instruction* first, const Instruction* end);

/// Looks at a system call of the calling thread. Returns true if it has made the call.
bool watch_for_hand_off(Thread& thread, const SystemCall& call, long& result);

/// Takes note of Thread::shows_hand_off: before a read, and before --only-in changes sides.
void collect_hand_off(Thread& thread);

}  // namespace perftally::translator
