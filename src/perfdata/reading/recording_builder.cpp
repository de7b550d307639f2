#include "perfdata/reading/recording_builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <utility>

#include "perfdata/limits.hpp"

namespace perftally::perfdata {
namespace {

perf_event_attr decode_attributes(std::string_view bytes, ByteOrder order) {
  std::array<char, sizeof(perf_event_attr)> own{};
  bytes.copy(own.data(), own.size());
  if (order == ByteOrder::big) {
    // The sizes of the fields up to aux_action. All later fields are 64 bits wide.
    constexpr std::array<std::size_t, 21> sizes{4, 4, 8, 8, 8, 8, 8, 4, 4, 8, 8,
                                                8, 8, 4, 4, 8, 4, 2, 2, 4, 4};
    for (std::size_t at = 0, field = 0; at < own.size(); ++field) {
      const std::size_t size = field < sizes.size() ? sizes[field] : 8;
      std::ranges::reverse(std::span{own}.subspan(at, size));
      at += size;
    }
    // Only precise_ip is wider than a bit.
    constexpr std::array widths{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2};
    char* flags_at = own.data() + offsetof(perf_event_attr, read_format) + 8;
    const std::uint64_t flags =
        mirror_bit_fields(FieldReader{{flags_at, 8}, ByteOrder::little}.u64(), widths);
    std::memcpy(flags_at, &flags, sizeof flags);
  }
  perf_event_attr attributes{};
  std::memcpy(&attributes, own.data(), own.size());
  return attributes;
}

std::string Recording::*text_of(Feature feature) {
  switch (feature) {
    case Feature::host:
      return &Recording::host;
    case Feature::kernel:
      return &Recording::kernel;
    case Feature::version:
      return &Recording::recorder_version;
    case Feature::arch:
      return &Recording::arch;
    case Feature::cpu:
      return &Recording::cpu;
    default:
      return nullptr;
  }
}

std::vector<std::string> read_texts(FieldReader& fields) {
  std::vector<std::string> texts;
  for (std::uint32_t left = fields.u32(); left > 0 && !fields.overrun(); --left) {
    const std::string_view text = fields.sized_string();
    if (texts.size() < limits::arguments) texts.emplace_back(text);
  }
  return texts;
}

Result<void> check_compression(FieldReader& fields, FilePosition position) {
  constexpr std::uint32_t zstd = 1;
  const std::uint32_t method = fields.skip(4).u32();
  if (method <= zstd) return {};
  return Error{
      Errc::unsupported,
      fmt::format("{} is compressed by method {}, which is not zstd", *position.file, method),
      "record without compression"};
}

}  // namespace

Result<void> RecordingBuilder::add_event(std::string_view attributes, std::string_view ids,
                                         FilePosition position) {
  const std::size_t index = recording_.events.size();
  if (index == limits::events) return beyond_limit(position, limits::events, "events");
  RecordedEvent event{.attributes = decode_attributes(attributes, order_), .leader = index};
  event.name = name_from_attributes(event.attributes);
  if ((event.attributes.sample_type & PERF_SAMPLE_READ) != 0 &&
      event.attributes.read_format >= 2 * format_lost) {
    return Error{Errc::unsupported,
                 fmt::format("{} has counts in the unknown format {:#x} at offset {}",
                             *position.file, event.attributes.read_format, position.offset),
                 "record without counts in the samples, or use a newer perftally"};
  }
  recording_.events.push_back(std::move(event));
  for (FieldReader fields{ids, order_}; fields.rest().size() >= 8;) {
    PERFTALLY_TRY(add_id(index, fields.u64(), position));
  }
  return {};
}

Result<void> RecordingBuilder::add_id(std::size_t event, std::uint64_t id, FilePosition position) {
  auto& events = recording_.event_by_id;
  if (events.size() == limits::ids) return beyond_limit(position, limits::ids, "event ids");
  if (events.emplace(id, event).second) recording_.events[event].ids.push_back(id);
  return {};
}

Result<void> RecordingBuilder::add_build_id(std::uint16_t misc, std::string_view body,
                                            FilePosition position) {
  FieldReader fields{body, order_};
  std::string_view bytes = fields.skip(4).take(20);
  const std::uint8_t size = fields.u8();
  if (misc & misc_build_id_has_size) bytes = bytes.substr(0, size);
  const std::string_view path = fields.skip(3).text();
  if (fields.overrun()) return damaged(position, "a build id's record is too short");
  if (recording_.build_ids.size() == limits::build_ids) {
    return beyond_limit(position, limits::build_ids, "build ids");
  }
  if (!is_guest_mode(misc)) {
    recording_.build_ids.push_back({std::string{path}, std::string{bytes}, is_kernel_mode(misc)});
  }
  return {};
}

Result<void> RecordingBuilder::read_build_ids(FieldReader& fields, FilePosition position) {
  while (!fields.rest().empty()) {
    const std::uint16_t misc = fields.skip(4).u16();
    const std::uint64_t size = fields.u16();
    PERFTALLY_TRY(add_build_id(misc, fields.take(size - sizeof(perf_event_header)), position));
    position.offset += size;
  }
  return {};
}

void RecordingBuilder::read_event_names(FieldReader& fields) {
  const std::uint32_t count = fields.u32();
  const std::uint32_t attribute_size = fields.u32();
  for (std::size_t index = 0; index < count && !fields.overrun(); ++index) {
    const std::uint64_t id_count = fields.skip(attribute_size).u32();
    const std::string_view name = fields.sized_string().substr(0, limits::name_size);
    FieldReader ids{fields.take(id_count * 8), order_};
    const std::size_t event = recording_.event_with(ids.u64()).value_or(index);
    if (event < recording_.events.size() && !name.empty()) recording_.events[event].name = name;
  }
}

Result<void> RecordingBuilder::read_groups(FieldReader& fields, FilePosition position) {
  std::uint64_t first_free = 0;
  for (std::uint32_t left = fields.u32(); left > 0; --left) {
    fields.sized_string();
    const std::uint64_t leader = fields.u32();
    const std::uint64_t end = leader + fields.u32();
    if (fields.overrun()) break;
    if (leader < first_free || end > recording_.events.size()) {
      return damaged(position, "a group has events that do not exist, or that another has");
    }
    for (first_free = leader; first_free < end; ++first_free) {
      recording_.events[first_free].leader = leader;
    }
  }
  return {};
}

/// A list of keys and values. "event_type_info" has a line "name,type,config" for each event.
void RecordingBuilder::read_simpleperf_facts(FieldReader& fields) {
  std::string_view lines;
  while (!fields.rest().empty()) {
    const std::string_view key = fields.text();
    const std::string_view value = fields.text();
    if (key == "event_type_info") lines = value;
  }
  for (RecordedEvent& event : recording_.events) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    lines.remove_prefix(std::min(lines.size(), line.size() + 1));
    const std::string code = fmt::format(",{},{}", event.attributes.type, event.attributes.config);
    if (line.ends_with(code) && !has_generic_name(event.attributes)) {
      event.name = line.substr(0, line.size() - code.size());
    }
  }
}

/// Reads the ids of descriptors that simpleperf opened later, for CPUs that came online.
Result<void> RecordingBuilder::read_simpleperf_ids(FieldReader& fields, FilePosition position) {
  for (std::uint64_t left = fields.rest().empty() ? 0 : fields.u64(); left > 0; --left) {
    const std::uint64_t event = fields.u64();
    const std::uint64_t id = fields.u64();
    if (fields.overrun() || event >= recording_.events.size()) {
      return damaged(position, "a list of ids names an event that does not exist");
    }
    PERFTALLY_TRY(add_id(event, id, position));
  }
  return {};
}

bool RecordingBuilder::wants(Feature feature) {
  constexpr std::array others{Feature::build_ids, Feature::command_line, Feature::event_names,
                              Feature::groups,    Feature::compression,  Feature::simpleperf_facts};
  return text_of(feature) != nullptr || std::ranges::count(others, feature) != 0;
}

Result<void> RecordingBuilder::add_feature(Feature feature, std::string_view content,
                                           FilePosition position) {
  if (content.empty()) return {};  // The recorder had no value for this feature.
  FieldReader fields{content, order_};
  if (const auto text = text_of(feature)) recording_.*text = fields.sized_string();
  if (feature == Feature::build_ids) PERFTALLY_TRY(read_build_ids(fields, position));
  if (feature == Feature::command_line) recording_.command_line = read_texts(fields);
  if (feature == Feature::event_names) read_event_names(fields);
  if (feature == Feature::groups) PERFTALLY_TRY(read_groups(fields, position));
  if (feature == Feature::compression) PERFTALLY_TRY(check_compression(fields, position));
  if (feature == Feature::simpleperf_facts) read_simpleperf_facts(fields);
  if (!fields.overrun()) return {};
  return damaged(position, fmt::format("the header's feature {} is shorter than it says",
                                       static_cast<std::uint64_t>(feature)));
}

Result<void> RecordingBuilder::add_record(const Record& record) {
  FieldReader fields{record.body, order_};
  switch (record.type) {
    case tool_record::attributes: {
      const std::uint32_t size = FieldReader{fields}.skip(4).u32();
      const std::string_view attributes = fields.take(size == 0 ? PERF_ATTR_SIZE_VER0 : size);
      if (attributes.size() < PERF_ATTR_SIZE_VER0) {
        return damaged(record.position, fmt::format("attributes cannot have {} bytes here", size));
      }
      return add_event(attributes, fields.rest(), record.position);
    }
    case tool_record::feature: {
      const Feature feature{fields.u64()};
      if (feature == Feature::simpleperf_facts) return {};  // simpleperf never writes pipe mode.
      return add_feature(feature, fields.rest(), record.position);
    }
    case tool_record::build_id:
      return add_build_id(record.misc, record.body, record.position);
    case tool_record::event_update: {
      constexpr std::uint64_t of_name = 2;
      if (fields.u64() != of_name) return {};
      const auto event = recording_.event_with(fields.u64());
      const std::string_view name = fields.text().substr(0, limits::name_size);
      if (event && !name.empty()) recording_.events[*event].name = name;
      return {};
    }
    case tool_record::simpleperf_event_ids:
      return read_simpleperf_ids(fields, record.position);
    default:
      return {};
  }
}

}  // namespace perftally::perfdata
