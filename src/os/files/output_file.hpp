// Writes output files. Every failure is reported, and a failed replacement keeps the old contents.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "os/descriptor.hpp"

namespace perftally::os {

/// True for a device or a pipe, and for names like /dev/stdout even if they lead to a regular file.
bool is_stream(const std::string& path);

/// Resolves symbolic links, including a link to a file that does not exist yet.
std::string destination_of(const std::string& link);

Error cannot_write(int errno_value, std::string_view name);

/// Sets errno on failure.
Descriptor open_to_append(const std::string& path);

/// `name` names the file in the error message.
Result<void> write_all(int fd, std::string_view text, std::string_view name);

/// Checks in advance whether replace_file could work. Leaves nothing behind.
Result<void> check_replaceable(const std::string& path);

/// Afterwards the file holds all of `text`, or what it held before.
/// A stream cannot be replaced, so it is simply written to.
Result<void> replace_file(const std::string& path, std::string_view text);

/// Renames an earlier run's file to PATH.stale and returns that name, so that nobody mistakes the
/// file for this run's output. replace_file removes PATH.stale once the new file is in place.
std::optional<std::string> set_aside(const std::string& path);

/// Whether two paths lead to the same regular file, or would once the file is created.
bool same_file(const std::string& a, const std::string& b);

}  // namespace perftally::os
