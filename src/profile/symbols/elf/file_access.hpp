// Where a recorded module's files may be, and how to open what a stranger has named.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "os/descriptor.hpp"

namespace perftally::profile {

/// Opens nothing but a regular file: a FIFO would block, and opening a device can do anything.
os::Descriptor open_regular(const std::string& path);
/// Nor one of /proc or /sys, which only look regular. For a path that a recording leads to.
os::Descriptor open_on_disk(const std::string& path);

std::uint64_t size_of(const os::Descriptor& file);
/// Returns fewer than `size` bytes at the end of the file, and none after an error.
std::string read_at(const os::Descriptor& file, std::uint64_t offset, std::size_t size);
/// Passes each line without its end, and the offset of the next. Lines of more than 64 KiB are left
/// out.
void read_lines(const os::Descriptor& file,
                const std::function<void(std::string_view, std::uint64_t)>& take);

}  // namespace perftally::profile
