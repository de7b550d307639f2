// Runs a seccomp filter, which is classic BPF, as the kernel would.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <cstdint>
#include <span>

namespace perftally::translator {

/// A malformed filter gives "allow", since the kernel will refuse to install it.
std::uint32_t run_filter(std::span<const sock_filter> filter, const seccomp_data& input);

}  // namespace perftally::translator
