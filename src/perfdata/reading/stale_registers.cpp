#include "perfdata/reading/stale_registers.hpp"

#include <fmt/core.h>

#include <bit>

#include "base/text.hpp"
#include "perfdata/registers.hpp"

namespace perftally::perfdata {
namespace {

std::uint64_t registers_to_compare(const perf_event_attr& attributes, std::string_view arch) {
  // The kernel ignores precise_ip for these events, and takes their samples immediately.
  const bool in_software = attributes.type == PERF_TYPE_SOFTWARE ||
                           attributes.type == PERF_TYPE_TRACEPOINT ||
                           attributes.type == PERF_TYPE_BREAKPOINT;
  if (in_software || (attributes.sample_type & PERF_SAMPLE_REGS_INTR) != 0) return 0;
  const unsigned ip = ip_register(arch);
  return attributes.sample_regs_user & ~(ip < 64 ? std::uint64_t{1} << ip : 0);
}

/// Samples are not batched if the kernel must adjust the period, or read the stack, after each.
bool may_come_in_batches(const perf_event_attr& attributes) {
  return attributes.freq == 0 &&
         (attributes.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER)) == 0;
}

std::uint64_t hash_of(const Registers& registers, std::uint64_t wanted) {
  std::uint64_t hash = 0;
  std::uint64_t left = registers.mask;
  for (const std::uint64_t value : registers.values) {
    if ((left & -left & wanted) != 0) hash = std::rotl((hash ^ value) * 0x9e3779b97f4a7c15, 29);
    left &= left - 1;
  }
  return hash;
}

}  // namespace

void StaleRegisters::compare(const Sample& sample) {
  while (by_event_.size() <= sample.event) {
    const perf_event_attr& attributes = recording_->events[by_event_.size()].attributes;
    by_event_.push_back({.compared_mask = registers_to_compare(attributes, recording_->arch)});
  }
  RepeatCounts& counts = by_event_[sample.event];
  // User registers really do stay the same while the thread is in the kernel.
  if (counts.compared_mask == 0 || sample.mode() == PERF_RECORD_MISC_KERNEL) return;
  const Previous now{sample.event, sample.tid, sample.ip,
                     hash_of(sample.user_at_interrupt, counts.compared_mask)};
  Previous& before =
      previous_[(static_cast<std::uint32_t>(now.tid) + now.event * 127) % previous_.size()];
  if (before.event == now.event && before.tid == now.tid) {
    ++counts.pairs;
    if (before.hash == now.hash) {
      ++counts.repeats;
      counts.repeated_elsewhere |= before.ip != now.ip;
    }
  }
  before = now;
}

std::vector<Error> StaleRegisters::warnings() const {
  std::vector<Error> all;
  for (std::size_t index = 0; index < by_event_.size(); ++index) {
    const RepeatCounts& counts = by_event_[index];
    const RecordedEvent& event = recording_->events[index];
    // If samples are not batched, a few repeats more likely come from a spinning thread.
    const bool mostly = counts.repeats * 2 >= counts.pairs;
    if (!counts.repeated_elsewhere || !(mostly || may_come_in_batches(event.attributes))) continue;
    all.push_back(
        {Errc::invalid_argument,
         fmt::format("the user registers of {} look stale: {} of {} consecutive samples repeat all "
                     "but the IP, as when Linux takes them from the interrupt after a PEBS batch",
                     printable(event.name), group_digits(counts.repeats),
                     group_digits(counts.pairs)),
         "record with --intr-regs too, or with perftally record, which adds them"});
  }
  return all;
}

}  // namespace perftally::perfdata
