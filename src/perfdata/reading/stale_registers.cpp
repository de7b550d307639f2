#include "perfdata/reading/stale_registers.hpp"

#include <fmt/core.h>

#include <bit>

#include "base/text.hpp"
#include "perfdata/registers.hpp"

namespace perftally::perfdata {
namespace {

std::uint64_t telling_registers(const perf_event_attr& attributes, std::string_view arch) {
  // The kernel ignores the precision of these, and samples them at once.
  const bool in_software = attributes.type == PERF_TYPE_SOFTWARE ||
                           attributes.type == PERF_TYPE_TRACEPOINT ||
                           attributes.type == PERF_TYPE_BREAKPOINT;
  if (in_software || (attributes.sample_type & PERF_SAMPLE_REGS_INTR) != 0) return 0;
  const unsigned ip = ip_register(arch);
  return attributes.sample_regs_user & ~(ip < 64 ? std::uint64_t{1} << ip : 0);
}

/// The kernel has to see each sample at once to adjust its period or to read its stack.
bool may_come_in_batches(const perf_event_attr& attributes) {
  return attributes.freq == 0 &&
         (attributes.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER)) == 0;
}

std::uint64_t digest_of(const Registers& registers, std::uint64_t wanted) {
  std::uint64_t digest = 0;
  std::uint64_t left = registers.mask;
  for (const std::uint64_t value : registers.values) {
    if ((left & -left & wanted) != 0) digest = std::rotl((digest ^ value) * 0x9e3779b97f4a7c15, 29);
    left &= left - 1;
  }
  return digest;
}

}  // namespace

void StaleRegisters::compare(const Sample& sample) {
  while (tallies_.size() <= sample.event) {
    const perf_event_attr& attributes = recording_->events[tallies_.size()].attributes;
    tallies_.push_back({.telling = telling_registers(attributes, recording_->arch)});
  }
  Tally& tally = tallies_[sample.event];
  // The user's registers do stand still while the kernel works for a thread.
  if (tally.telling == 0 || sample.mode() == PERF_RECORD_MISC_KERNEL) return;
  const Previous now{sample.event, sample.tid, sample.ip,
                     digest_of(sample.user_at_interrupt, tally.telling)};
  Previous& before =
      previous_[(static_cast<std::uint32_t>(now.tid) + now.event * 127) % previous_.size()];
  if (before.event == now.event && before.tid == now.tid) {
    ++tally.pairs;
    if (before.digest == now.digest) {
      ++tally.repeats;
      tally.repeated_elsewhere |= before.ip != now.ip;
    }
  }
  before = now;
}

std::vector<Error> StaleRegisters::warnings() const {
  std::vector<Error> all;
  for (std::size_t index = 0; index < tallies_.size(); ++index) {
    const Tally& tally = tallies_[index];
    const RecordedEvent& event = recording_->events[index];
    // Without batches, a few repeats are more likely a thread that spins.
    const bool mostly = tally.repeats * 2 >= tally.pairs;
    if (!tally.repeated_elsewhere || !(mostly || may_come_in_batches(event.attributes))) continue;
    all.push_back(
        {Errc::invalid_argument,
         fmt::format("the user registers of {} look stale: {} of {} consecutive samples repeat all "
                     "but the IP, as when Linux takes them from the interrupt after a PEBS batch",
                     printable(event.name), group_digits(tally.repeats), group_digits(tally.pairs)),
         "record with --intr-regs too, or with perftally record, which adds them"});
  }
  return all;
}

}  // namespace perftally::perfdata
