// Open sampling events, and the ring buffers through which their records come.
#pragma once

#include <string>
#include <vector>

#include "engines/perf_event/ring.hpp"
#include "os/descriptor.hpp"
#include "profile/sampling/code_cache_map.hpp"
#include "profile/sampling/plan.hpp"

namespace perftally::sampling {

/// One event on one thread and CPU.
struct OpenedEvent {
  os::Descriptor descriptor;
  std::size_t event = 0;  ///< An index into Plan::events.
  int cpu = -1;
  std::uint64_t id = 0;
};

struct OpenedPlan {
  SamplingPlan plan;                ///< As it was opened, with the notes on that.
  std::vector<OpenedEvent> events;  ///< All disabled.
};

Result<OpenedPlan> open_events(const SamplingRequest& request, const SamplingTarget& target,
                               os::Kernel& kernel, const events::Machine& machine);

class SamplingSession {
 public:
  /// Sampling starts off, or at the target's exec. A target that is to be followed throughout is
  /// followed from here on. `kernel` must outlive the session.
  static Result<SamplingSession> open(const SamplingRequest& request, const SamplingTarget& target,
                                      os::Kernel& kernel, const events::Machine& machine);

  [[nodiscard]] const SamplingPlan& plan() const { return open_.plan; }
  [[nodiscard]] const std::vector<OpenedEvent>& events() const { return open_.events; }
  /// One of these is readable when a ring is half full.
  [[nodiscard]] std::vector<int> descriptors() const;

  void set_sampling(bool on);
  /// Readers take the counts that samples carry to begin at 0 in each recording.
  void clear_totals();
  /// For records of what was mapped before sampling began.
  void note_existing(std::string_view records) { code_cache_.find_logs(records); }
  /// Appends the records that wait, as one round.
  void drain(std::string& records);
  /// All the records that found a ring full. A ring tells of a loss only with its next record, so
  /// at the end this may be more than it has told. Before Linux 6.0 it is always 0.
  [[nodiscard]] std::uint64_t lost_in_rings() const;
  void put_loss(std::string& records, std::uint64_t lost) const;

  /// In a forked child, so that ending the session only closes descriptors.
  void abandon();

 private:
  SamplingSession(OpenedPlan open, os::Kernel& kernel) : open_(std::move(open)), kernel_(&kernel) {}
  Result<void> map_rings();
  bool map_rings_of(std::size_t pages);
  void control(Role role, unsigned long request, long flags = 0);

  OpenedPlan open_;
  os::Kernel* kernel_;
  std::vector<perf_event::Ring> rings_;
  CodeCacheMap code_cache_;
};

using Session = SamplingSession;  // Old name.

}  // namespace perftally::sampling
