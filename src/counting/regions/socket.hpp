// Passes the region table's descriptor over an abstract Unix socket that is named after the tool's
// process id. Such a socket needs no file, so it works across users and root directories.
#pragma once

#include <sys/types.h>

#include "os/descriptor.hpp"

namespace perftally::counting {

/// The tool's side. The result is not open if sockets are denied.
os::Descriptor listen_for_requests();
/// Sends `file` to each waiting process for which `may_have` returns true.
void answer_requests(int listener, int file, bool (*may_have)(pid_t));

/// The program's side. The result is not open if `tool` offers no table, or does not answer in
/// time.
os::Descriptor ask_for_table(pid_t tool);

}  // namespace perftally::counting
