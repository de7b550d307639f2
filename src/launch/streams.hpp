// The kinds of file behind a command's output. Programs buffer, colour or skip output by the kind.
#pragma once

#include <string>
#include <string_view>

namespace perftally::tool {

/// `pipe` also stands for sockets and other devices.
enum class StreamKind { pipe, file, terminal, null };

/// As in the `controls` of a saved result.
std::string_view name_of(StreamKind kind);
/// `pipe` for a name that is not known.
StreamKind stream_kind_named(std::string_view name);
/// "a pipe", "/dev/null".
std::string_view phrase_for(StreamKind kind);

struct OutputStreams {
  StreamKind output = StreamKind::pipe;
  StreamKind errors = StreamKind::pipe;
  std::string terminal_size;  ///< As in "80x24", if either is a terminal.

  /// Those that a command would inherit now.
  static OutputStreams of_this_process();
};

}  // namespace perftally::tool
