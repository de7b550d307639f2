// What waits to go into a pipe. Writing never blocks, so a reader that stalls cannot keep `record`
// from signals, --control or --timeout.
#pragma once

#include <deque>
#include <optional>
#include <string>

#include "base/result.hpp"
#include "os/descriptor.hpp"

namespace perftally::tool {

class Backlog {
 public:
  /// Empty if writing to `output` never waits for a reader. `name` is for errors.
  static std::optional<Backlog> before(int output, std::string name);

  /// `bytes` are whole records, or else the header of the stream.
  void add(std::string_view bytes, bool are_records);
  /// Writes as much as the reader has room for.
  Result<void> send();

  /// Readable when the reader has made room.
  [[nodiscard]] int descriptor() const { return room_.get(); }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  /// The records that are not wholly written.
  [[nodiscard]] std::string unsent_records() const;

 private:
  struct Batch {
    std::string bytes;
    bool are_records = true;
  };

  Backlog(int output, std::string name, os::Descriptor room)
      : output_(output), name_(std::move(name)), room_(std::move(room)) {}

  int output_;
  std::string name_;
  os::Descriptor room_;
  std::deque<Batch> batches_;
  std::size_t sent_of_first_ = 0;
  std::size_t size_ = 0;
};

}  // namespace perftally::tool
