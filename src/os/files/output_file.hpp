// Writing files so that a failure is noticed, and loses nothing.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "os/descriptor.hpp"

namespace perftally::os {

/// A device or a pipe; or /dev/stdout and its kin, even when they lead to a regular file.
bool is_stream(const std::string& path);

/// Where a path leads, even through a link to a file that is not there yet.
std::string destination_of(const std::string& link);

Error cannot_write(int errno_value, std::string_view name);

/// Sets errno on failure.
Descriptor open_to_append(const std::string& path);

/// `name` is for the error.
Result<void> write_all(int fd, std::string_view text, std::string_view name);

/// Finds out now whether replace_file could work later. Leaves nothing behind.
Result<void> check_replaceable(const std::string& path);

/// Afterwards the file holds all of `text`, or what it held before.
/// A stream cannot be replaced, so it is simply written to.
Result<void> replace_file(const std::string& path, std::string_view text);

/// Renames an earlier run's file to PATH.stale, and returns that name. Nobody then takes it for
/// this run's, however this run ends. replace_file removes it once the new file is in place.
std::optional<std::string> set_aside(const std::string& path);

/// Whether two paths lead to one regular file, or would once it is made.
bool same_file(const std::string& a, const std::string& b);

}  // namespace perftally::os
