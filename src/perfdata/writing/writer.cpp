// The file's layout is: header, ids, attributes, features, records, feature table. Readers expect
// the table right after the records, so each append rewrites it there and then updates the header.

#include "perfdata/writing/writer.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstdio>

#include "os/files/output_file.hpp"
#include "perfdata/writing/writer_records.hpp"

namespace perftally::perfdata {

Result<Writer> Writer::open(const std::string& path) {
  if (path == "-" || os::is_stream(path)) {
    const std::string name = path == "-" ? "standard output" : path;
    os::Descriptor stream = os::open_to_append(path == "-" ? "/dev/stdout" : path);
    if (!stream) return os::cannot_write(errno, name);
    if (isatty(stream.get()) != 0) {
      return Error{Errc::invalid_argument, fmt::format("{} is a terminal", name),
                   "send the samples to a file, or pipe them to `perftally report -i -`"};
    }
    Writer writer{name};
    writer.stream_ = std::move(stream);
    return writer;
  }
  PERFTALLY_TRY(os::check_replaceable(path));
  Writer writer{path};
  // Only the owner may read the file: samples hold addresses, registers and parts of stacks.
  const int error = writer.file_.emplace(os::destination_of(path)).create(0600);
  if (error != 0) return os::cannot_write(error, path);
  return writer;
}

Result<void> Writer::begin(const FileDescription& description) {
  if (is_stream()) {
    const auto preamble = stream_preamble(description);
    PERFTALLY_TRY(preamble);
    return append(*preamble);
  }
  std::string head(file_header_size, '\0');
  std::string attributes;
  for (const RecordedEvent& event : description.recording.events) {
    put(attributes, event.attributes, FileSection{head.size(), event.ids.size() * 8});
    for (const std::uint64_t id : event.ids) put(head, id);
  }
  attributes_ = {head.size(), attributes.size()};
  head += attributes;
  for (const auto& [section, contents] : feature_sections(description)) {
    features_[section] = {head.size(), contents.size()};
    head += padded(contents);
  }
  start_ = end_ = head.size();
  PERFTALLY_TRY(write_at(0, head));
  return append(name_records(description.recording));
}

/// Renaming a file over another makes ext4 flush it, which is slow. So exchange the two files if
/// possible, and then unlink. Unlinking first would lose `old` even if the rename then failed.
int Writer::move_earlier_to(const std::string& old) {
  const char* earlier = file_->destination().c_str();
  replaced_old_ = os::Descriptor{::open(old.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)};
  struct stat status {};
  const bool replaces_file = fstat(replaced_old_.get(), &status) == 0 && S_ISREG(status.st_mode);
  if (replaces_file && renameat2(AT_FDCWD, earlier, AT_FDCWD, old.c_str(), RENAME_EXCHANGE) == 0) {
    unlink(earlier);
    return 0;
  }
  return rename(earlier, old.c_str()) == 0 ? 0 : errno;
}

Result<void> Writer::publish() {
  if (is_stream() || published_) return {};
  const std::string& destination = file_->destination();
  const std::string old = destination + ".old";
  struct stat status {};
  const bool keeps = stat(destination.c_str(), &status) == 0 && status.st_size > 0;
  if (const int cause = keeps ? move_earlier_to(old) : 0) {
    return system_error(cause, fmt::format("cannot keep {} as {}", name_, old),
                        "move one of them away, or choose another name");
  }
  if (const int cause = file_->commit()) {
    if (keeps) rename(old.c_str(), destination.c_str());
    return os::cannot_write(cause, name_);
  }
  published_ = true;
  return {};
}

Result<void> Writer::append(std::string_view records) {
  if (is_stream()) {
    PERFTALLY_TRY(send_ ? send_(records) : os::write_all(stream_.get(), records, name_));
    end_ += records.size();
    return {};
  }
  PERFTALLY_TRY(write_header(false));  // The table is about to be overwritten.
  auto written = write_at(end_, records);
  if (written) written = write_at(end_ + records.size(), feature_table());
  if (!written) {
    keep_what_fits(records);
    return written;
  }
  end_ += records.size();
  return write_header(true);
}

void Writer::keep_what_fits(std::string_view records) {
  struct stat status {};
  fstat(file_->descriptor(), &status);
  const auto length = static_cast<std::uint64_t>(status.st_size);
  const std::uint64_t room = length - std::min(length, end_ + feature_table().size());
  end_ += walk_records(records.substr(0, room), [](const auto&, std::string_view) {});
  static_cast<void>(seal());  // Report the original error, and not a later one.
}

/// Ends the file with the feature table, using space that is already allocated.
Result<void> Writer::seal() {
  const std::string table = feature_table();
  PERFTALLY_TRY(write_header(false));
  PERFTALLY_TRY(write_at(end_, table));
  if (ftruncate(file_->descriptor(), static_cast<off_t>(end_ + table.size())) != 0) {
    return os::cannot_write(errno, name_);
  }
  return write_header(true);
}

Result<void> Writer::finish(std::span<const BuildId> build_ids) {
  if (is_stream() || build_ids.empty()) return {};
  const std::string section = encode_build_ids(build_ids);
  PERFTALLY_TRY(write_header(false));
  FileSection& position = features_[Feature::build_ids];
  position = {end_ + feature_table().size(), section.size()};
  auto written = write_at(end_, feature_table() + section);
  if (written) return write_header(true);
  features_.erase(Feature::build_ids);
  static_cast<void>(seal());
  return written;
}

std::string Writer::feature_table() const {
  std::string table;
  for (const auto& [section, extent] : features_) put(table, extent);
  return table;
}

Result<void> Writer::write_at(std::uint64_t offset, std::string_view bytes) {
  if (lseek(file_->descriptor(), static_cast<off_t>(offset), SEEK_SET) < 0) {
    return os::cannot_write(errno, name_);
  }
  return os::write_all(file_->descriptor(), bytes, name_);
}

Result<void> Writer::write_header(bool with_features) {
  std::array<std::uint64_t, 4> bits{};
  for (const auto& [section, extent] : features_)
    bits[0] |= std::uint64_t{with_features} << static_cast<unsigned>(section);
  std::string header = "PERFILE2";
  put(header, file_header_size, std::uint64_t{sizeof(perf_event_attr) + sizeof(FileSection)},
      attributes_, FileSection{start_, end_ - start_}, FileSection{}, bits);
  return write_at(0, header);
}

}  // namespace perftally::perfdata
