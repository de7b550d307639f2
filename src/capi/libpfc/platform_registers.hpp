// Implements pfcRdMSR, which may read only a few thermal, frequency and platform registers.
#pragma once

#include "base/result.hpp"
#include "os/processors.hpp"

namespace perftally::libpfc {

/// Reads on the caller's CPU through Linux's msr module, since our module reads only the PMU.
Result<std::uint64_t> read_platform_register(std::uint64_t address, os::Processors& processors);

}  // namespace perftally::libpfc
