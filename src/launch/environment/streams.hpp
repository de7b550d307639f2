// Records what kind of file a command's standard output and error are. That affects counts, since
// programs buffer, colour or skip their output depending on the kind.
#pragma once

#include <string>
#include <string_view>

namespace perftally::tool {

/// `pipe` also stands for sockets and other devices.
enum class StreamKind { pipe, file, terminal, null };

/// The kind's name in the `controls` of a saved result.
std::string_view name_of(StreamKind kind);
/// The inverse of name_of. Gives `pipe` for an unknown name.
StreamKind stream_kind_named(std::string_view name);
/// The kind in a sentence, such as "a pipe" or "/dev/null".
std::string_view phrase_for(StreamKind kind);

struct OutputStreams {
  StreamKind output = StreamKind::pipe;
  StreamKind errors = StreamKind::pipe;
  std::string terminal_size;  ///< As in "80x24", if either is a terminal.

  /// The streams that a command launched now would inherit.
  static OutputStreams of_this_process();
};

}  // namespace perftally::tool
