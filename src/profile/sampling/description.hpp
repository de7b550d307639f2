// What a file says about a session's events and about this machine.
#pragma once

#include "perfdata/writing/writer_header.hpp"
#include "profile/sampling/session.hpp"

namespace perftally::sampling {

perfdata::Description describe(const SamplingSession& session, const events::Machine& machine);

}  // namespace perftally::sampling
