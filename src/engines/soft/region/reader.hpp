// Supplies the edges that read the translator's tally around a region of the calling thread.
#pragma once

#include <perftally/edge.h>

#include <memory>
#include <perftally/counters.hpp>
#include <string>

#include "engines/soft/region/count_gap.hpp"
#include "engines/soft/region/loader.hpp"
#include "os/descriptor.hpp"

namespace perftally::soft {

/// Whether the calling thread is running translated at this moment.
bool thread_is_translated();
/// The table of named regions, which the translator carries into sandboxes. Else not open.
os::Descriptor region_table_from_translator();

/// What the translator counted between the two edges.
struct RegionTally {
  translator::EventCounts tally{};
  CountGap count_gap = CountGap::none;
  bool partial = false;
  bool models_missed_work = false;  ///< The thread ran natively before the region.
};

/// What the stubs are given.
struct Requests {
  perftally_edge inner;
  translator::ClientRequest* at_start;
  translator::ClientRequest* at_stop;
  translator::ClientRequest* after_start;
  translator::ClientRequest* before_stop;
};

class RegionReader {
 public:
  /// Fails, with the reason, where the scope cannot be counted. Else the thread is now held.
  static Result<std::unique_ptr<RegionReader>> open(Scope scope);
  RegionReader(const RegionReader&) = delete;
  RegionReader& operator=(const RegionReader&) = delete;

  /// Has the calling thread run translated until release(). Holding twice is holding once.
  /// Returns 0, or the errno for which it stays native.
  int hold();
  /// Only on the thread that is held. Does nothing when none is.
  void release();

  /// Our edges, with `inner` between them.
  perftally_edge edge_around(const perftally_edge& inner);
  void set_scope(Scope scope);
  /// Has the next start edge turn these on. A bit for each translator::Event.
  void set_models(unsigned models) { at_start_.models = models; }
  /// Whether the thread is counted between the edges, and after the stop edge. If it is not counted
  /// afterwards, the caller must hold a Pause, whose end resumes it.
  void set_counted(bool between, bool afterwards);

  /// Before the start edge: lets has_both_edges() tell whether both have run since.
  void forget_edges();
  [[nodiscard]] bool has_both_edges() const;
  /// After the stop edge.
  [[nodiscard]] RegionTally result() const;

 private:
  RegionReader() = default;

  Attach attach_ = nullptr;  ///< Null in a process that `stat` launched, which needs no holding.
  std::string decoder_;
  bool held_ = false;
  translator::ClientRequest at_start_{};
  translator::ClientRequest at_stop_{};
  translator::ClientRequest after_start_{.kind = translator::ClientRequest::nothing};
  translator::ClientRequest before_stop_{.kind = translator::ClientRequest::nothing,
                                         .pausing = translator::ClientRequest::pause};
  Requests requests_{{}, &at_start_, &at_stop_, &after_start_, &before_stop_};
};

}  // namespace perftally::soft
