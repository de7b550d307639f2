// The direct engine's RegionCounter: bare rdpmc, on a thread that is pinned to the counters' CPU.
#pragma once

#include <perftally/counters.hpp>

#include "engines/direct/pin.hpp"
#include "engines/direct/region/sequence_layout.h"
#include "engines/direct/session.hpp"
#include "engines/region_counter.hpp"

namespace perftally::direct {

/// The argument of both stubs: which counters to read, and room for the values.
struct ReadSequence {
  struct Read {
    std::uint32_t operand = 0;   ///< For rdpmc.
    std::uint32_t at_start = 0;  ///< The low half of the counter.
    std::uint32_t at_stop = 0;
  };

  perftally_edge outer{};  ///< The other engine's edges, which run outside our reads.
  std::array<Read, SEQUENCE_COUNTERS> reads{};
};

class DirectRegionCounter final : public RegionCounter {
 public:
  /// Pins the calling thread to its current CPU. Fails unless rdpmc is allowed.
  static Result<std::unique_ptr<DirectRegionCounter>> open(std::span<const events::Event> events,
                                                           const Options& options,
                                                           RecordWriter& writer,
                                                           os::Processors& processors);

  [[nodiscard]] std::vector<CountedEvent> events() const override {
    return session_.counted_events();
  }
  [[nodiscard]] std::vector<std::string> notes() const override;
  [[nodiscard]] bool reads_in_user_space() const override { return true; }
  perftally_edge edges(const perftally_edge& others) override;
  std::shared_ptr<const RegionDecoder> calibrate(const EmptyRegions& empty) override;
  void before_start(std::uint64_t* record, bool paused) override;
  void after_stop(std::uint64_t* record) override;

 private:
  DirectRegionCounter(std::shared_ptr<Pin> pin, Session session, RecordWriter& writer);
  [[nodiscard]] bool on_our_cpu() const { return processors_.current() == pin_->cpu(); }
  void set_reachable(bool reachable);

  alignas(64) ReadSequence sequence_;
  std::shared_ptr<Pin> pin_;
  Session session_;
  os::Processors& processors_;
  std::size_t first_word_;  ///< Where our part of the record begins.
  std::array<std::uint64_t, SEQUENCE_COUNTERS> before_start_{};  ///< The counters' full values.
  std::uint64_t switches_before_ = 0;
  bool reachable_ = true;  ///< False while the thread cannot be pinned to the counters' CPU.
};

}  // namespace perftally::direct
