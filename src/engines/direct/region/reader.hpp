// Supplies the edges that read a session's counters with rdpmc, on a thread pinned to their CPU.
#pragma once

#include <perftally/edge.h>

#include <array>

#include "engines/direct/pin.hpp"
#include "engines/direct/region/sequence_layout.h"
#include "engines/direct/session.hpp"

namespace perftally::direct {

/// What the stubs are told to read, and what they write down.
struct Sequence {
  struct Read {
    std::uint32_t operand = 0;
    std::uint32_t at_start = 0;  ///< The counter's low half.
    std::uint32_t at_stop = 0;
  };

  perftally_edge outer{};
  std::array<Read, SEQUENCE_COUNTERS> reads{};
};

/// One region's result. A count for each place follows it.
struct [[gnu::may_alias]] RegionHeader {
  std::uint32_t disturbed;  ///< A bit for each place.
  std::uint32_t unread;     ///< Not 0: the counters were out of reach, and there are no counts.
};

class RegionReader {
 public:
  /// Pins the calling thread where it is. Fails unless rdpmc is allowed.
  static Result<std::unique_ptr<RegionReader>> open(const events::Plan& plan,
                                                    const events::Machine& host,
                                                    const std::string& event_dir,
                                                    os::Processors& processors);

  /// Edges that run `outer`'s around their own reads.
  perftally_edge edge_inside(const perftally_edge& outer);

  /// Before the start edge.
  void begin();
  /// After the stop edge. Fills in result_words().
  void end(std::uint64_t* result);

  [[nodiscard]] std::size_t result_words() const { return 1 + session_.counters().size(); }
  [[nodiscard]] const Session& session() const { return session_; }

 private:
  RegionReader(std::shared_ptr<Pin> pin, Session session);
  [[nodiscard]] bool on_our_cpu() const { return processors_.current() == pin_->cpu(); }
  void aim(bool at_our_counters);

  alignas(64) Sequence sequence_;
  std::shared_ptr<Pin> pin_;
  Session session_;
  os::Processors& processors_;
  std::array<std::uint64_t, SEQUENCE_COUNTERS> before_start_{};  ///< Whole counts.
  std::uint64_t switches_before_ = 0;
  bool reachable_ = true;
};

}  // namespace perftally::direct
