// The soft engine's fastest RegionCounter. It serves one thread of a process that `stat` launched,
// if the list has only exact events. Its stubs have the translator write straight into the record,
// and it needs no work outside them, and so no pause.
#pragma once

#include "engines/region_counter.hpp"
#include "translator/abi/request.hpp"

namespace perftally::soft {

/// What the snapshot stubs in stubs.S take as their argument.
struct SnapshotArguments {
  std::uint64_t* const* record;
  translator::Snapshot::Kind kind = translator::Snapshot::wanted;
  std::uint32_t exact_events = 0;
};

class SnapshotCounter final : public RegionCounter {
 public:
  /// Null if the events, the process or the CPU need a SoftRegionCounter instead, or if another
  /// engine has a part of the record. The caller must hold a Pause during calibrate().
  static std::unique_ptr<SnapshotCounter> open(std::span<const events::Event> events,
                                               RecordWriter& writer);

  [[nodiscard]] std::vector<CountedEvent> events() const override { return events_; }
  perftally_edge edges(const perftally_edge& others) override;
  std::shared_ptr<const RegionDecoder> calibrate(const EmptyRegions& empty) override;
  [[nodiscard]] bool works_outside_edges() const override { return false; }
  void before_start(std::uint64_t* /*record*/, bool /*paused*/) override {}
  void after_stop(std::uint64_t* /*record*/) override {}
  void forget_edges(std::uint64_t* record) override;
  [[nodiscard]] bool has_both_edges(const std::uint64_t* record) const override;

 private:
  explicit SnapshotCounter(RecordWriter& writer)
      : writer_{writer}, arguments_{.record = &writer.current()} {}

  RecordWriter& writer_;
  SnapshotArguments arguments_;
  std::vector<CountedEvent> events_;
  std::vector<translator::Event> indices_;  ///< For each event, its index in the translator.
};

}  // namespace perftally::soft
