// Runs a seccomp filter, which is classic BPF, as the kernel would.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <cstdint>
#include <span>

namespace perftally::translator {

/// A filter that makes no sense allows the call, since the kernel will not install it.
std::uint32_t run_filter(std::span<const sock_filter> filter, const seccomp_data& input);

}  // namespace perftally::translator
