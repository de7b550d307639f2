// Turns the kernel's records into calls of a Listener, and keeps the Summary's counts.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/result.hpp"
#include "perfdata/fields.hpp"
#include "perfdata/listener.hpp"
#include "perfdata/reading/inventory.hpp"
#include "perfdata/reading/reader.hpp"
#include "perfdata/reading/stale_registers.hpp"

namespace perftally::perfdata {

/// What must be known of a record before it is decoded.
struct Stamp {
  std::size_t event = 0;
  std::uint64_t time = 0;  ///< 0 when it has none, or the file's order is all there is to go by.
};

class Dispatcher {
 public:
  Dispatcher(const Inventory& inventory, Listener& listener)
      : inventory_(&inventory), listener_(&listener), stale_(inventory.recording()) {}

  /// Empty for a record that there is no more to do about.
  Result<std::optional<Stamp>> admit(const Record& record);
  Result<void> deliver(const Record& record, std::size_t event);
  [[nodiscard]] Summary summary() const;

 private:
  [[nodiscard]] const perf_event_attr& attributes_of(std::size_t event) const {
    return inventory_->recording().events[event].attributes;
  }
  [[nodiscard]] std::uint64_t word_of(const Record& record, std::size_t index) const;
  std::optional<std::size_t> event_with(std::uint64_t id);
  Result<std::optional<Stamp>> stamp_sample(const Record& record);
  Stamp stamp_other(const Record& record);
  Result<void> count_loss(const Record& record);
  Result<void> deliver_sample(const Record& record, std::size_t event);

  const Inventory* inventory_;
  Listener* listener_;
  StaleRegisters stale_;
  Sample sample_;
  std::vector<std::uint64_t> copy_;
  std::uint64_t last_id_ = 0;
  std::size_t last_event_ = 0;

  Summary counts_;
  std::uint64_t lost_in_rings_ = 0;
  std::uint64_t lost_by_recorders_count_ = 0;
  std::uint64_t lost_in_hardware_ = 0;
  std::uint64_t strays_ = 0;
  Place first_stray_;
  std::uint64_t deferred_chains_ = 0;
};

}  // namespace perftally::perfdata
