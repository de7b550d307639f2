// Handles emulated events that are sent over Unix sockets. A native receiver would read 0 from the
// dummy event. So we send an "envelope" instead: a socket that holds one empty message, with the
// event attached. Native code reads end-of-file from the envelope, as from an event that cannot
// count. Translated code gets the event when it first uses the descriptor.
#pragma once

#include <sys/stat.h>

#include "translator/linux/system_calls.hpp"
#include "translator/tools/pmu/event_table.hpp"

namespace perftally::translator::pmu {

/// sendmsg and sendmmsg.
CallResult on_send(Thread& thread, const SystemCall& call);

/// Whether the msghdr at `message` holds an event that native code would misread.
bool passes_emulated_event(const LockedTable& locked, Address message);

/// The mark of an envelope: no other socket has these permissions.
inline constexpr mode_t envelope_permissions = S_ISVTX | S_IXOTH;
inline bool is_envelope(const struct stat& status) {
  return status.st_mode == (S_IFSOCK | envelope_permissions);
}
/// Replaces an envelope with its event, unless another run opened that event. Takes no lock.
void open_envelope(int descriptor);

}  // namespace perftally::translator::pmu
