// Opens the sampling events on every thread and CPU, and drains their ring buffers. Both `record`
// and the library's Sampler are built on SamplingSession.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "engines/perf_event/ring.hpp"
#include "os/guarded_descriptor.hpp"
#include "profile/sampling/code_cache_map.hpp"
#include "profile/sampling/plan.hpp"

namespace perftally::sampling {

/// One event on one thread and CPU.
struct OpenedEvent {
  os::GuardedDescriptor descriptor;
  std::size_t event = 0;  ///< An index into the plan's events.
  int cpu = -1;
  std::uint64_t id = 0;
};

struct OpenedPlan {
  SamplingPlan plan;                ///< Has the precision levels that the kernel accepted.
  std::vector<OpenedEvent> events;  ///< All disabled.
};

Result<OpenedPlan> open_events(const SamplingRequest& request, const SamplingTarget& target,
                               os::Kernel& kernel, const events::Machine& machine);

class SamplingSession {
 public:
  /// Sampling is off until set_sampling() or the target's exec. With `followed_throughout`,
  /// mappings and threads are recorded from now on. `kernel` must outlive the session.
  static Result<SamplingSession> open(const SamplingRequest& request, const SamplingTarget& target,
                                      os::Kernel& kernel, const events::Machine& machine);

  [[nodiscard]] const SamplingPlan& plan() const { return open_.plan; }
  [[nodiscard]] const std::vector<OpenedEvent>& events() const { return open_.events; }
  /// The descriptors to poll. A descriptor becomes readable when its ring buffer is half full.
  [[nodiscard]] std::vector<int> descriptors() const;

  void set_sampling(bool on);
  /// Resets the counts that samples carry, since readers expect each recording to start at 0.
  void clear_totals();
  /// Searches the records of already existing mappings for the translator's code logs.
  void note_existing(std::string_view records) { code_cache_.find_logs(records); }
  /// Appends the records in all the rings, and an end-of-round mark.
  void drain(std::string& records);
  /// How many records were dropped because a ring was full; always 0 before Linux 6.0. This can
  /// exceed the sum of the LOST records, which the kernel writes only when another record fits.
  [[nodiscard]] std::uint64_t lost_in_rings() const;
  void put_loss(std::string& records, std::uint64_t lost) const;

  [[nodiscard]] bool has_its_descriptors() const {
    return std::ranges::all_of(open_.events, [](auto& one) { return one.descriptor.get() >= 0; });
  }
  /// Call this in a forked child, so that destroying the session only closes descriptors.
  void abandon() { std::ranges::for_each(rings_, &perf_event::Ring::abandon); }

 private:
  SamplingSession(OpenedPlan open, os::Kernel& kernel) : open_(std::move(open)), kernel_(&kernel) {}
  Result<void> map_rings();
  bool map_rings_of(std::size_t pages);
  void control(EventRole role, unsigned long request, long flags = 0);

  OpenedPlan open_;
  os::Kernel* kernel_;
  std::vector<perf_event::Ring> rings_;
  CodeCacheMap code_cache_;
};

}  // namespace perftally::sampling
