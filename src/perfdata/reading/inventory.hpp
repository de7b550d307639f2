// Gathers a Recording, from a file's header and features or from the records of a pipe.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>

#include "base/result.hpp"
#include "perfdata/fields.hpp"
#include "perfdata/layout.hpp"
#include "perfdata/recording.hpp"

namespace perftally::perfdata {

class Inventory {
 public:
  explicit Inventory(ByteOrder order = ByteOrder::little) : order_(order) {}

  [[nodiscard]] const Recording& recording() const { return recording_; }
  [[nodiscard]] ByteOrder order() const { return order_; }
  [[nodiscard]] std::optional<std::size_t> event_with(std::uint64_t id) const;

  void set_written(std::optional<std::time_t> time) { recording_.written = time; }
  /// `attributes` may be of any version.
  Result<void> add_event(std::string_view attributes, std::string_view ids, Place place);
  static bool has_use_for(Feature feature);
  Result<void> add_feature(Feature feature, std::string_view content, Place place);
  /// Takes what it can use of a record that a recorder made.
  Result<void> add_record(const Record& record);

 private:
  Result<void> add_id(std::size_t event, std::uint64_t id, Place place);
  Result<void> add_build_id(std::uint16_t misc, std::string_view body, Place place);
  Result<void> read_build_ids(Fields& fields, Place place);
  void read_event_names(Fields& fields);
  Result<void> read_groups(Fields& fields, Place place);
  void read_simpleperf_facts(Fields& fields);
  Result<void> read_simpleperf_ids(Fields& fields, Place place);

  ByteOrder order_;
  Recording recording_;
  /// Not hashed: a file could choose ids that all collide.
  std::map<std::uint64_t, std::size_t> events_by_id_;
};

}  // namespace perftally::perfdata
