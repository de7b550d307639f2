// Safely opens and reads files whose paths come from a recording, which may be untrusted.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "os/descriptor.hpp"

namespace perftally::profile {

/// Opens only a regular file: a FIFO would block, and opening a device can have side effects.
os::Descriptor open_regular(const std::string& path);
/// Like open_regular, but also refuses files in /proc and /sys, which only look regular.
os::Descriptor open_on_disk(const std::string& path);

std::uint64_t size_of(const os::Descriptor& file);
/// Returns fewer than `size` bytes at the end of the file, and none after an error.
std::string read_at(const os::Descriptor& file, std::uint64_t offset, std::size_t size);
/// Calls `take` with each line and the offset of the next line. Skips lines longer than 64 KiB.
void read_lines(const os::Descriptor& file,
                const std::function<void(std::string_view, std::uint64_t)>& take);

}  // namespace perftally::profile
