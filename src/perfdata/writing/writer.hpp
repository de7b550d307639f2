// Writes perf.data so that the file is whole after every step, however the writer then ends.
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
  /// "-" is standard output. That, a pipe and a device get perf's pipe mode.
  /// A file that is already at `path` is left alone until publish().
  static Result<Writer> open(const std::string& path);

  /// The descriptor of a stream, or -1 for a file.
  [[nodiscard]] int stream() const { return stream_.get(); }
  [[nodiscard]] const std::string& name() const { return name_; }
  /// Hands a stream's bytes to `send` from now on, and no longer writes them.
  void divert(std::function<Result<void>(std::string_view)> send) { send_ = std::move(send); }

  /// Once, before the rest.
  Result<void> begin(const FileDescription& description);
  /// Puts the file at its path, and keeps what was there as PATH.old.
  Result<void> publish();
  /// Takes whole records. On a full disk it keeps those that fit, and size() tells how many.
  Result<void> append(std::string_view records);
  Result<void> finish(std::span<const BuildId> build_ids);

  /// The bytes up to the end of the last record.
  [[nodiscard]] std::uint64_t size() const { return end_; }

 private:
  explicit Writer(std::string name) : name_(std::move(name)) {}
  [[nodiscard]] bool is_stream() const { return !file_; }
  [[nodiscard]] std::string feature_table() const;
  /// Gives 0 or errno.
  int move_earlier_to(const std::string& old);
  Result<void> write_at(std::uint64_t offset, std::string_view bytes);
  Result<void> write_header(bool with_features);
  Result<void> seal();
  void keep_what_fits(std::string_view records);

  os::Descriptor stream_;
  std::function<Result<void>(std::string_view)> send_;
  std::optional<os::Draft> file_;
  bool published_ = false;
  /// The earlier PATH.old. To free a gigabyte takes a second, in which the rings would overflow.
  os::Descriptor replaced_old_;
  std::string name_;
  FileSection attributes_;
  std::uint64_t start_ = 0;  ///< Of the records.
  std::uint64_t end_ = 0;
  std::map<Feature, FileSection> features_;
};

}  // namespace perftally::perfdata
