#include "perfdata/reading/file_header.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "base/text.hpp"
#include "perfdata/limits.hpp"

namespace perftally::perfdata {
namespace {

constexpr std::size_t pipe_header_size = 16;
constexpr std::size_t featureless_header_size = 72;
constexpr std::size_t section_size = 16;

FileSection read_section(FieldReader& fields) { return {fields.u64(), fields.u64()}; }

bool fits(FileSection section, const InputFile& input) {
  return section.offset <= *input.size() && section.size <= *input.size() - section.offset;
}

Error ends_too_early(const InputFile& input) {
  return {Errc::invalid_argument,
          fmt::format("{} is cut off or damaged: it ends inside its header", input.name()),
          "copy it again from where it was recorded, or record again"};
}

Result<ByteOrder> recognise(const InputFile& input, std::string_view start) {
  if (start.empty()) {
    return Error{Errc::invalid_argument, input.name() + " is empty",
                 "see whether the recorder gave an error, and record again"};
  }
  const std::string_view magic = start.substr(0, 8);
  for (const std::string_view known : {"PERFILE2", "2ELIFREP", "PERFFILE"}) {
    if (!known.starts_with(magic)) continue;
    if (start.size() < pipe_header_size) return ends_too_early(input);
    // Version 1 has the same magic in both byte orders, so the header's size field decides.
    const bool big = magic == "PERFFILE" ? start[8] == '\0' : magic == "2ELIFREP";
    return big ? ByteOrder::big : ByteOrder::little;
  }
  const bool packed = magic.starts_with("\x1f\x8b") || magic.starts_with("\x28\xb5\x2f\xfd") ||
                      magic.starts_with("\xfd\x37zXZ") || magic.starts_with("BZh");
  return Error{Errc::invalid_argument, input.name() + " is not a perf.data file",
               packed ? "it is compressed as a whole: unpack it first"
                      : "name a file that perftally record or perf record wrote"};
}

Result<void> read_events(InputFile& input, FileSection table, std::uint64_t entry_size,
                         RecordingBuilder& builder) {
  if (entry_size < PERF_ATTR_SIZE_VER0 + section_size ||
      entry_size > limits::attribute_size + section_size || table.size % entry_size != 0) {
    return damaged(input.position(16), fmt::format("{} bytes cannot be events of {} bytes each",
                                                   table.size, entry_size));
  }
  if (!fits(table, input)) return ends_too_early(input);
  std::uint64_t ids_size = 0;
  for (std::uint64_t at = table.offset; at < table.offset + table.size; at += entry_size) {
    const auto entry = input.read(at, entry_size);
    PERFTALLY_TRY(entry);
    FieldReader fields{*entry, builder.order()};
    const std::string_view attributes = fields.take(entry_size - section_size);
    const FileSection id_list = read_section(fields);
    if (fields.overrun() || (id_list.size != 0 && !fits(id_list, input))) {
      return ends_too_early(input);
    }
    ids_size += id_list.size;
    if (ids_size > limits::ids * 8)
      return beyond_limit(input.position(at), limits::ids, "event ids");
    const auto ids = input.read(id_list.offset, id_list.size);
    PERFTALLY_TRY(ids);
    PERFTALLY_TRY(builder.add_event(attributes, *ids, input.position(at)));
  }
  return {};
}

std::vector<Feature> features_in(std::string_view bitmap, ByteOrder order) {
  FieldReader fields{bitmap, order};
  // The bitmap is an array of longs. Every recorder sets some of the first 32 bits, so if they are
  // all clear in a big-endian file, its longs must have 32 bits.
  const bool narrow = order == ByteOrder::big && (FieldReader{fields}.u64() & UINT32_MAX) == 0;
  std::vector<Feature> features;
  for (std::uint64_t base = 0; !fields.rest().empty(); base += narrow ? 32 : 64) {
    for (std::uint64_t bits = fields.word(narrow ? 4 : 8); bits != 0; bits &= bits - 1) {
      features.push_back(Feature{base + static_cast<unsigned>(std::countr_zero(bits))});
    }
  }
  return features;
}

Result<void> read_features(InputFile& input, const std::vector<Feature>& features,
                           FileHeader& header) {
  const std::uint64_t table_at = *header.records.end;
  const auto table = input.read(table_at, features.size() * section_size);
  PERFTALLY_TRY(table);
  FieldReader entries{*table, header.builder.order()};
  for (const Feature feature : features) {
    const FileSection section = read_section(entries);
    if (entries.overrun() || !fits(section, input)) {
      header.truncation = "it ends inside the names and build ids that follow its records";
      continue;
    }
    if (!RecordingBuilder::wants(feature)) continue;
    const FilePosition position = input.position(section.offset);
    if (section.size > limits::feature_size) {
      return beyond_limit(position, limits::feature_size, "bytes in a feature of its header");
    }
    const auto content = input.read(section.offset, section.size);
    PERFTALLY_TRY(content);
    PERFTALLY_TRY(header.builder.add_feature(feature, *content, position));
  }
  return {};
}

/// perf writes the size of the data last, so a size of 0 means either no records or an unfinished
/// file. The next word decides: a feature's offset is small, and a record's header is large.
Result<bool> is_finished(InputFile& input, FileSection data, ByteOrder order) {
  if (data.size != 0) return true;
  const auto next = input.read(data.offset, 8);
  PERFTALLY_TRY(next);
  const std::uint64_t word = FieldReader{*next, order}.u64();
  return word != 0 && word < std::uint64_t{1} << 32;
}

Result<void> read_sections(InputFile& input, std::size_t header_size, FileHeader& header) {
  const ByteOrder order = header.builder.order();
  const auto bytes = input.read(0, header_size);
  PERFTALLY_TRY(bytes);
  if (bytes->size() < header_size) return ends_too_early(input);
  FieldReader fields{*bytes, order};
  const std::uint64_t entry_size = fields.skip(pipe_header_size).u64();
  const FileSection events = read_section(fields);
  const FileSection data = read_section(fields);
  const std::vector<Feature> features = features_in(fields.skip(section_size).rest(), order);
  PERFTALLY_TRY(read_events(input, events, entry_size, header.builder));
  if (data.offset < header_size)
    return damaged(input.position(40), "the data lie inside the header");
  if (data.offset > *input.size()) return ends_too_early(input);

  header.records = {.start = data.offset, .before_features = true};
  for (const Feature feature : features) header.has_parts |= feature == Feature::directory;
  const auto finished = is_finished(input, data, order);
  PERFTALLY_TRY(finished);
  constexpr std::string_view unfinished = "its recorder did not finish it";
  if (!*finished) {
    header.truncation = unfinished;
  } else if (!fits(data, input)) {
    header.truncation =
        fmt::format("it has {} of its {} bytes of records",
                    group_digits(*input.size() - data.offset), group_digits(data.size));
  } else {
    header.records.end = data.offset + data.size;
    // `perftally record` clears the header's feature bits while it appends records.
    if (features.empty() && header.records.end < input.size()) header.truncation = unfinished;
    return read_features(input, features, header);
  }
  return {};
}

}  // namespace

Result<FileHeader> read_file_header(InputFile& input) {
  const auto start = input.read(0, pipe_header_size);
  PERFTALLY_TRY(start);
  const auto order = recognise(input, *start);
  PERFTALLY_TRY(order);
  FileHeader header{.builder = RecordingBuilder{*order}, .records = {.start = pipe_header_size}};
  const std::uint64_t size = FieldReader{*start, *order}.skip(8).u64();
  if (size == pipe_header_size) return header;
  if (size != featureless_header_size && (size < file_header_size || size > 4096)) {
    return damaged(input.position(8), fmt::format("no header has {} bytes", size));
  }
  // Copy a piped file to disk first: its event names and architecture come after the records.
  if (!input.size()) PERFTALLY_TRY(input.spool(*start));
  PERFTALLY_TRY(read_sections(input, std::min(size, file_header_size), header));
  return header;
}

}  // namespace perftally::perfdata
