// Queues the bytes that `record` has yet to write to a pipe. Writing never blocks, so `record`
// still reacts to signals, --control and --timeout when the pipe's reader stalls.
#pragma once

#include <deque>
#include <optional>
#include <string>

#include "base/result.hpp"
#include "os/descriptor.hpp"

namespace perftally::tool {

class PipeBacklog {
 public:
  /// Empty if `output` never blocks, as with a regular file. `name` is used in error messages.
  static std::optional<PipeBacklog> create(int output, std::string name);

  /// Queues `bytes`, which are either whole records or the header of the stream.
  void add(std::string_view bytes, bool are_records);
  /// Writes as much as the reader has room for.
  Result<void> send();

  /// A descriptor to poll. It becomes readable when the pipe has room again.
  [[nodiscard]] int descriptor() const { return room_.get(); }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  /// The records that have not been written, or only in part.
  [[nodiscard]] std::string unsent_records() const;

 private:
  struct Batch {
    std::string bytes;
    bool are_records = true;
  };

  PipeBacklog(int output, std::string name, os::Descriptor room)
      : output_(output), name_(std::move(name)), room_(std::move(room)) {}

  int output_;
  std::string name_;
  os::Descriptor room_;
  std::deque<Batch> batches_;
  std::size_t sent_of_first_ = 0;
  std::size_t size_ = 0;
};

}  // namespace perftally::tool
