// Passing events over Unix sockets. The receiver may be outside the command, and would read a
// dummy's 0. So it is sent an envelope in the event's place: a socket whose one, empty message
// holds the event. Native code reads end-of-file from that, as from an event that cannot count.
// Translated code gets the event, at its first use of the descriptor.
#pragma once

#include <sys/stat.h>

#include "translator/linux/system_calls.hpp"
#include "translator/tools/pmu/event_table.hpp"

namespace perftally::translator::pmu {

/// For sendmsg and sendmmsg. False if the call has not been made.
bool on_send(Thread& thread, const SystemCall& call, long& result);

/// Whether the msghdr at `message` holds an event that native code would misread.
bool passes_emulated_event(const LockedTable& books, Address message);

/// No other socket has these permissions.
inline constexpr mode_t envelope_permissions = S_ISVTX | S_IXOTH;
inline bool is_envelope(const struct stat& status) {
  return status.st_mode == (S_IFSOCK | envelope_permissions);
}
/// Puts the event in its envelope's place, unless it is another command's. Takes no lock.
void open_envelope(int descriptor);

}  // namespace perftally::translator::pmu
