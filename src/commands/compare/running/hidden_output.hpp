// Takes the commands' output, and throws it away without their being able to tell.
//
// /dev/null will not do: grep, for one, sees that nobody reads, and stops at its first match.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/result.hpp"
#include "launch/environment/streams.hpp"
#include "os/descriptor.hpp"

namespace perftally::tool {

class HiddenOutput {
 public:
  /// If `shown`, what arrives is copied to our standard error.
  static Result<std::unique_ptr<HiddenOutput>> open(const OutputStreams& kinds, bool shown);
  HiddenOutput() = default;
  HiddenOutput(const HiddenOutput&) = delete;
  HiddenOutput& operator=(const HiddenOutput&) = delete;
  ~HiddenOutput();

  [[nodiscard]] int output() const { return sinks_[0].writer.get(); }
  [[nodiscard]] int errors() const { return sinks_[1].writer.get(); }

  /// Gives the next run the streams as the first found them.
  void reset();
  /// Takes what a run that has ended wrote last. Returns the end of its standard error.
  std::string finish_run();

  static constexpr std::size_t tail_size = 300;

 private:
  struct Sink {
    StreamKind kind = StreamKind::null;
    os::Descriptor writer;
    os::Descriptor reader;  ///< Of a pipe or a terminal.
    off_t taken = 0;        ///< Of a file.
    std::string tail;
  };

  static bool open_sink(Sink& sink, const std::string& terminal_size);
  ssize_t read_file(Sink& sink);
  std::size_t take();
  void take_until_stopped();

  std::array<Sink, 2> sinks_;
  os::Descriptor shown_on_;
  os::Descriptor stop_;
  std::vector<char> buffer_;
  std::mutex mutex_;
  std::thread reader_;
};

}  // namespace perftally::tool
