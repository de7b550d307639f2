// Writes perf.data so that the file is valid after every step, even if the writer is then killed.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "os/descriptor.hpp"
#include "os/files/draft.hpp"
#include "perfdata/writing/writer_header.hpp"

namespace perftally::perfdata {

class Writer {
 public:
  /// "-" is standard output. Standard output, pipes and devices are streams, and get perf's pipe
  /// mode. An existing file at `path` is left alone until publish().
  static Result<Writer> open(const std::string& path);

  /// The descriptor of a stream, or -1 for a file.
  [[nodiscard]] int stream() const { return stream_.get(); }
  [[nodiscard]] const std::string& name() const { return name_; }
  /// From now on, passes a stream's bytes to `send` in place of writing them.
  void redirect(std::function<Result<void>(std::string_view)> send) { send_ = std::move(send); }

  /// Writes the header. Call it once, before any other step.
  Result<void> begin(const FileDescription& description);
  /// Moves the new file to its path, and keeps the previous file as PATH.old.
  Result<void> publish();
  /// Appends whole records. If the disk is full, the records that fit are kept; see size().
  Result<void> append(std::string_view records);
  Result<void> finish(std::span<const BuildId> build_ids);

  /// The number of bytes up to the end of the last record.
  [[nodiscard]] std::uint64_t size() const { return end_; }

 private:
  explicit Writer(std::string name) : name_(std::move(name)) {}
  [[nodiscard]] bool is_stream() const { return !file_; }
  [[nodiscard]] std::string feature_table() const;
  /// Renames the previous file to `old`. Returns 0 or errno.
  int move_earlier_to(const std::string& old);
  Result<void> write_at(std::uint64_t offset, std::string_view bytes);
  Result<void> write_header(bool with_features);
  Result<void> seal();
  void keep_what_fits(std::string_view records);

  os::Descriptor stream_;
  std::function<Result<void>(std::string_view)> send_;
  std::optional<os::Draft> file_;
  bool published_ = false;
  /// Keeps the replaced PATH.old open, since freeing a large file is slow enough to overflow rings.
  os::Descriptor replaced_old_;
  std::string name_;
  FileSection attributes_;
  std::uint64_t start_ = 0;  ///< The offset of the first record.
  std::uint64_t end_ = 0;
  std::map<Feature, FileSection> features_;
};

}  // namespace perftally::perfdata
