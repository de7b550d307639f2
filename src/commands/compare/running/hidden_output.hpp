// Discards the output of the compared commands in a way that they cannot detect.
//
// /dev/null will not do: grep, for example, recognises it and stops at the first match.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <vector>

#include "base/result.hpp"
#include "launch/environment/streams.hpp"
#include "os/worker.hpp"

namespace perftally::tool {

class HiddenOutput {
 public:
  /// Opens a pipe, file or terminal for each stream, and starts a thread that drains them. If
  /// `shown`, the thread copies what it reads to our standard error.
  static Result<std::unique_ptr<HiddenOutput>> open(const OutputStreams& kinds, bool shown);

  /// The descriptors to give the command.
  [[nodiscard]] int output() const { return sinks_[0].writer.get(); }
  [[nodiscard]] int errors() const { return sinks_[1].writer.get(); }

  /// Puts the streams back into their initial state for the next run.
  void reset();
  /// Drains the rest of a finished run's output. Returns the last bytes of its standard error.
  std::string finish_run();

  static constexpr std::size_t tail_size = 300;

 private:
  struct Sink {
    StreamKind kind = StreamKind::null;
    os::Descriptor writer;
    os::Descriptor reader;  ///< Only for a pipe or a terminal.
    off_t taken = 0;        ///< Only for a file: the offset up to which it has been read.
    std::string tail;       ///< The last `tail_size` bytes.
  };

  static bool open_sink(Sink& sink, const std::string& terminal_size);
  ssize_t read_file(Sink& sink);
  std::size_t take();
  void take_until_stopped();

  std::array<Sink, 2> sinks_;
  os::Descriptor shown_on_;
  std::vector<char> buffer_;
  std::mutex mutex_;
  os::Worker reader_;  ///< Last, so that the thread ends before the other members are destroyed.
};

}  // namespace perftally::tool
