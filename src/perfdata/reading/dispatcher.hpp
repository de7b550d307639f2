// Decodes the kernel's records, passes them to a Listener, and counts them for the ReadSummary.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/result.hpp"
#include "perfdata/field_reader.hpp"
#include "perfdata/listener.hpp"
#include "perfdata/reading/reader.hpp"
#include "perfdata/reading/recording_builder.hpp"
#include "perfdata/reading/stale_registers.hpp"

namespace perftally::perfdata {

/// The fields of a record that are needed to sort it, before it is decoded.
struct EventAndTime {
  std::size_t event = 0;
  std::uint64_t time = 0;  ///< 0 if the record cannot be sorted by time.
};

/// Decodes the body of an MMAP or MMAP2 record. The path is empty if the body is too short.
Mapping decode_mapping(std::uint32_t type, std::uint16_t misc, FieldReader& fields);

class Dispatcher {
 public:
  Dispatcher(const RecordingBuilder& builder, Listener& listener)
      : builder_(&builder), listener_(&listener), stale_(builder.recording()) {}

  /// Empty if the record needs no delivery: it is only counted, or of no interest.
  Result<std::optional<EventAndTime>> classify(const Record& record);
  Result<void> deliver(const Record& record, std::size_t event);
  [[nodiscard]] ReadSummary summary() const;

 private:
  [[nodiscard]] const perf_event_attr& attributes_of(std::size_t event) const {
    return builder_->recording().events[event].attributes;
  }
  [[nodiscard]] std::uint64_t word_of(const Record& record, std::size_t index) const;
  std::optional<std::size_t> event_with(std::uint64_t id);
  Result<std::optional<EventAndTime>> classify_sample(const Record& record);
  EventAndTime classify_other(const Record& record);
  Result<void> count_loss(const Record& record);
  Result<void> deliver_sample(const Record& record, std::size_t event);

  const RecordingBuilder* builder_;
  Listener* listener_;
  StaleRegisters stale_;
  Sample sample_;
  std::vector<std::uint64_t> copy_;
  std::uint64_t last_id_ = 0;
  std::size_t last_event_ = 0;

  ReadSummary counts_;
  std::uint64_t lost_in_rings_ = 0;
  std::uint64_t lost_per_recorder_ = 0;
  std::uint64_t lost_in_hardware_ = 0;
  std::uint64_t unknown_samples_ = 0;
  FilePosition first_unknown_;
  std::uint64_t deferred_chains_ = 0;
};

}  // namespace perftally::perfdata
