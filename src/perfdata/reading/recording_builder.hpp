// Builds a Recording from a file's header and features, or from the records of a pipe.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "perfdata/field_reader.hpp"
#include "perfdata/layout.hpp"
#include "perfdata/recording.hpp"

namespace perftally::perfdata {

/// A name for an event that the file does not name, as perf would print it: "cycles:ppH".
std::string name_from_attributes(const perf_event_attr& attributes);
/// Whether the event has a well-known name such as "cycles", and not just a type and a number.
bool has_generic_name(const perf_event_attr& attributes);

class RecordingBuilder {
 public:
  explicit RecordingBuilder(ByteOrder order = ByteOrder::little) : order_(order) {}

  [[nodiscard]] const Recording& recording() const { return recording_; }
  [[nodiscard]] ByteOrder order() const { return order_; }

  void set_written(std::optional<std::time_t> time) { recording_.written = time; }
  /// `attributes` are the bytes of a perf_event_attr of any version.
  Result<void> add_event(std::string_view attributes, std::string_view ids, FilePosition position);
  static bool wants(Feature feature);  ///< Whether add_feature() reads this feature.
  Result<void> add_feature(Feature feature, std::string_view content, FilePosition position);
  /// Takes events, features or build ids from a record that the recorder, not the kernel, wrote.
  Result<void> add_record(const Record& record);

 private:
  Result<void> add_id(std::size_t event, std::uint64_t id, FilePosition position);
  Result<void> add_build_id(std::uint16_t misc, std::string_view body, FilePosition position);
  Result<void> read_build_ids(FieldReader& fields, FilePosition position);
  void read_event_names(FieldReader& fields);
  Result<void> read_groups(FieldReader& fields, FilePosition position);
  void read_simpleperf_facts(FieldReader& fields);
  Result<void> read_simpleperf_ids(FieldReader& fields, FilePosition position);

  ByteOrder order_;
  Recording recording_;
};

}  // namespace perftally::perfdata
