// The layout is: header, ids, attributes, features, records, table of features. Readers look for
// the table where the records end, so each append moves it on and then updates the header.

#include "perfdata/writer.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "os/output_file.hpp"
#include "perfdata/layout.hpp"
#include "perfdata/writer_records.hpp"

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
    return Writer{std::move(stream), name};
  }
  PERFTALLY_TRY(os::check_replaceable(path));
  std::string destination = os::destination_of(path);
  std::string draft = destination.substr(0, destination.rfind('/') + 1) + ".perftally-XXXXXX";
  // Its mode is 0600, as it must be: samples hold addresses, registers and pieces of stacks.
  Writer writer{os::Descriptor{mkostemp(draft.data(), O_CLOEXEC)}, path};
  if (!writer.file_) return os::cannot_write(errno, path);
  writer.destination_ = std::move(destination);
  writer.draft_ = std::move(draft);
  return writer;
}

Writer::~Writer() {
  if (file_ && !draft_.empty()) unlink(draft_.c_str());
}

Result<void> Writer::begin(const Description& description) {
  if (is_stream()) {
    const auto preamble = stream_preamble(description);
    PERFTALLY_TRY(preamble);
    return append(*preamble);
  }
  std::string head(file_header_size, '\0');
  std::string attributes;
  for (const RecordedEvent& event : description.recording.events) {
    put(attributes, event.attributes, Extent{head.size(), event.ids.size() * 8});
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

/// Not by one rename: ext4 starts to write out a file that is renamed over another. It goes aside
/// first, so that `old` is removed only for a file that may be moved.
int Writer::move_earlier_to(const std::string& old) {
  const std::string aside = draft_ + ".old";
  if (rename(destination_.c_str(), aside.c_str()) != 0) return errno;
  displaced_ = os::Descriptor{::open(old.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)};
  unlink(old.c_str());
  if (rename(aside.c_str(), old.c_str()) == 0) return 0;
  const int cause = errno;
  rename(aside.c_str(), destination_.c_str());
  return cause;
}

Result<void> Writer::publish() {
  if (draft_.empty()) return {};
  const std::string old = destination_ + ".old";
  struct stat status {};
  const bool keeps = stat(destination_.c_str(), &status) == 0 && status.st_size > 0;
  if (const int cause = keeps ? move_earlier_to(old) : 0) {
    return system_error(cause, fmt::format("cannot keep {} as {}", name_, old),
                        "move one of them away, or choose another name");
  }
  if (rename(draft_.c_str(), destination_.c_str()) != 0) {
    const int cause = errno;
    if (keeps) rename(old.c_str(), destination_.c_str());
    return os::cannot_write(cause, name_);
  }
  draft_.clear();
  return {};
}

Result<void> Writer::append(std::string_view records) {
  if (is_stream()) {
    PERFTALLY_TRY(os::write_all(file_.get(), records, name_));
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
  fstat(file_.get(), &status);
  const auto length = static_cast<std::uint64_t>(status.st_size);
  const std::uint64_t room = length - std::min(length, end_ + feature_table().size());
  end_ += walk_records(records.substr(0, room), [](const auto&, std::string_view) {});
  static_cast<void>(seal());  // The error that brought us here is the one to tell.
}

/// Makes the file end with the table, in room that it already has.
Result<void> Writer::seal() {
  const std::string table = feature_table();
  PERFTALLY_TRY(write_header(false));
  PERFTALLY_TRY(write_at(end_, table));
  if (ftruncate(file_.get(), static_cast<off_t>(end_ + table.size())) != 0) {
    return os::cannot_write(errno, name_);
  }
  return write_header(true);
}

Result<void> Writer::finish(std::span<const BuildId> build_ids) {
  if (is_stream() || build_ids.empty()) return {};
  const std::string section = encode_build_ids(build_ids);
  PERFTALLY_TRY(write_header(false));
  Extent& place = features_[build_id_section];
  place = {end_ + feature_table().size(), section.size()};
  auto written = write_at(end_, feature_table() + section);
  if (written) return write_header(true);
  features_.erase(build_id_section);
  static_cast<void>(seal());
  return written;
}

std::string Writer::feature_table() const {
  std::string table;
  for (const auto& [section, extent] : features_) put(table, extent);
  return table;
}

Result<void> Writer::write_at(std::uint64_t offset, std::string_view bytes) {
  if (lseek(file_.get(), static_cast<off_t>(offset), SEEK_SET) < 0) {
    return os::cannot_write(errno, name_);
  }
  return os::write_all(file_.get(), bytes, name_);
}

Result<void> Writer::write_header(bool with_features) {
  std::array<std::uint64_t, 4> bits{};
  for (const auto& [section, extent] : features_)
    bits[0] |= std::uint64_t{with_features} << section;
  std::string header = "PERFILE2";
  put(header, file_header_size, std::uint64_t{sizeof(perf_event_attr) + sizeof(Extent)},
      attributes_, Extent{start_, end_ - start_}, Extent{}, bits);
  return write_at(0, header);
}

}  // namespace perftally::perfdata
