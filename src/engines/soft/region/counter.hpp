// The soft engine's RegionCounter: asks the translator for the thread's counts at both edges.
#pragma once

#include <perftally/counters.hpp>

#include "engines/region_counter.hpp"
#include "engines/soft/region/loader.hpp"
#include "os/descriptor.hpp"

namespace perftally::soft {

/// Whether the calling thread is running translated at this moment.
bool thread_is_translated();
/// The table of named regions, which the translator keeps open even inside a sandbox. The result is
/// not open if `stat` did not launch this process on the soft engine.
os::Descriptor region_table_from_translator();

/// What the stubs in stubs.S take as their argument.
struct StubArguments {
  perftally_edge inner;  ///< The other engine's edges, which run between our two reads.
  translator::ClientRequest* at_start;
  translator::ClientRequest* at_stop;
  translator::ClientRequest* after_start;  ///< These two resume and pause counting around `inner`.
  translator::ClientRequest* before_stop;
};

class SoftRegionCounter final : public RegionCounter {
 public:
  /// On success the calling thread stays translated until release_thread() is called after
  /// calibrate(). The caller must hold a Pause while any engine calibrates.
  static Result<std::unique_ptr<SoftRegionCounter>> open(std::span<const events::Event> events,
                                                         Scope scope, RecordWriter& writer);

  [[nodiscard]] std::vector<CountedEvent> events() const override { return events_; }
  perftally_edge edges(const perftally_edge& others) override;
  std::shared_ptr<const RegionDecoder> calibrate(const EmptyRegions& empty) override;
  void before_start(std::uint64_t* record, bool paused) override;
  void after_stop(std::uint64_t* record) override;
  void release_thread() override;
  void forget_edges(std::uint64_t* record) override;
  [[nodiscard]] bool has_both_edges(const std::uint64_t* record) const override;

 private:
  SoftRegionCounter() = default;
  Result<void> load();
  /// Keeps the thread translated until release_thread(). Returns 0 or an errno.
  int hold_thread();
  void set_scope(Scope scope);
  /// Sets whether the translator counts between the edges, and after the stop edge.
  void set_counted(bool between, bool afterwards);
  [[nodiscard]] CountGap count_gap() const;

  std::vector<CountedEvent> events_;
  std::vector<translator::Event> indices_;  ///< For each event, its index in the translator.
  Scope scope_ = Scope::thread;
  std::size_t first_word_ = 0;  ///< Where our part of the record begins.
  bool calibrated_ = false;
  Attach attach_ = nullptr;  ///< Null in a process that `stat` launched: it is always translated.
  std::string decoder_path_;
  bool held_ = false;
  /// A `hold`, with all that `attach` needs if nothing serves it.
  translator::ClientRequest attach_request_{.kind = translator::ClientRequest::hold};
  translator::ClientRequest release_request_{.kind = translator::ClientRequest::release};
  translator::ClientRequest at_start_{};
  translator::ClientRequest at_stop_{};
  translator::ClientRequest after_start_{.kind = translator::ClientRequest::nothing};
  translator::ClientRequest before_stop_{.kind = translator::ClientRequest::nothing,
                                         .pausing = translator::ClientRequest::pause};
  StubArguments arguments_{{}, &at_start_, &at_stop_, &after_start_, &before_stop_};
};

}  // namespace perftally::soft
