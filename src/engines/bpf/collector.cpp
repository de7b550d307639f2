#include "engines/bpf/collector.hpp"

#include <algorithm>
#include <array>

namespace perftally::bpf {
namespace {

Fault fault_in(std::uint64_t bits) {
  constexpr std::array<std::pair<tally_fault, Fault>, 4> meanings{
      {{TALLY_EVICTED, Fault::evicted},
       {TALLY_BACKWARDS, Fault::went_backwards},
       {TALLY_RUNNING_EXCEEDS_ENABLED, Fault::running_exceeds_enabled},
       {TALLY_ENABLED_EXCEEDS_ELAPSED, Fault::enabled_exceeds_elapsed}}};
  for (const auto& [bit, fault] : meanings) {
    if ((bits & bit) != 0) return fault;
  }
  return bits == 0 ? Fault::none : Fault::read_failed;
}

Usage usage_in(const tally_entry& entry, std::uint64_t elapsed_ns) {
  return checked({.raw = entry.totals.value,
                  .enabled_ns = entry.totals.enabled_ns,
                  .running_ns = entry.totals.running_ns,
                  .fault = fault_in(entry.faults)},
                 elapsed_ns);
}

}  // namespace

Result<std::unique_ptr<Collector>> Collector::open(const MeterTarget& target, std::size_t events,
                                                   std::size_t cpus, os::Kernel& kernel) {
  auto program = BpfProgram::load(target, events, cpus);
  PERFTALLY_TRY(program);
  std::unique_ptr<Collector> collector{new Collector{std::move(*program), kernel}};
  if (target.cgroups) {
    collector->cgroups_.emplace(*target.cgroups);
    PERFTALLY_TRY(collector->worker_.start([self = collector.get()] { self->watch(); }));
  }
  return collector;
}

Result<void> Collector::start(int cpu, std::span<const int> counters) {
  const std::scoped_lock guard{mutex_};
  const std::uint64_t now_ns = kernel_.now_ns();
  Result<void> started = program_->start(cpu, counters);
  if (started) {
    since_ns_[cpu] = now_ns;
  } else {
    program_->stop(cpu);
  }
  return started;
}

void Collector::stop(int cpu) {
  const std::scoped_lock guard{mutex_};
  program_->stop(cpu);
  since_ns_.erase(cpu);
}

/// The worker thread. It keeps the ring, the tables and the cgroup tree from overflowing, however
/// seldom the meter is read.
void Collector::watch() {
  constexpr std::size_t most_endings = 1000;
  std::vector<pollfd> watched{{.fd = program_->notices_fd(), .events = POLLIN}};
  while (worker_.wait(watched)) {
    const std::scoped_lock guard{mutex_};
    if ((take_notices() || cgroups_->endings() > most_endings) && collect()) collect();
  }
}

/// Applies the notices in the ring. True if a collection is needed.
bool Collector::take_notices() {
  if (!cgroups_) return false;
  bool asked = false;
  const bool whole = program_->take_notices([&](const tally_notice& notice, std::string_view name) {
    asked |= notice.kind == TALLY_COLLECT_NOW;
    cgroups_->take_notice(notice, name);
  });
  if (whole) return asked;
  cgroups_->notices_were_lost();
  pending_.notes.insert(
      "cgroups came and went faster than they could be followed, so some may be missing");
  return true;
}

/// Collects every CPU and empties the table. True if the program has asked for another collection.
bool Collector::collect() {
  if (cgroups_) cgroups_->begin_round();
  const std::uint64_t begin_ns = kernel_.now_ns();
  const std::map<int, std::uint64_t> earlier = std::exchange(since_ns_, {});
  for (const auto& [cpu, since_ns] : earlier) {
    const Result<unsigned> outcome = program_->collect(cpu);
    if (outcome) {
      since_ns_[cpu] = begin_ns;
      if ((*outcome & (TALLY_LOST_SLICES | TALLY_LOST_TASKS)) != 0) pending_.incomplete.insert(cpu);
      if ((*outcome & TALLY_MISATTRIBUTED) != 0) {
        pending_.misattributed.insert(cpu);
        pending_.notes.insert(
            "disturbed: a running task was booked late to its new cgroup; fix: "
            "echo +cpu > /sys/fs/cgroup/cgroup.subtree_control");
      }
      if ((*outcome & TALLY_LOST_TASKS) != 0)
        pending_.notes.insert("the target has too many tasks to follow");
      continue;
    }
    program_->stop(cpu);
    if (outcome.error().code != Errc::not_found) pending_.notes.insert(outcome.error().message());
  }
  const std::uint64_t end_ns = pending_.collected_ns = kernel_.now_ns();
  const bool asked = take_notices();  // The tree must know each cgroup that has charges.

  std::vector<Usage> usages;
  const auto drained = program_->drain([&](const tally_key& key, auto entries) {
    const auto since = earlier.find(static_cast<int>(key.cpu));
    if (since == earlier.end()) return;
    usages.clear();
    for (const tally_entry& one : entries) usages.push_back(usage_in(one, end_ns - since->second));
    cgroups_ ? cgroups_->charge(key.subject, since->first, usages)
             : target_.add(since->first, usages);
  });
  if (!drained) {
    pending_.notes.insert(drained.error().message());
    for (const auto& [cpu, since_ns] : earlier) pending_.incomplete.insert(cpu);
  }
  if (cgroups_) cgroups_->end_round();
  return asked;
}

Collection Collector::take() {
  const std::scoped_lock guard{mutex_};
  take_notices();
  if (collect()) collect();
  Collection collection = std::exchange(pending_, {});
  for (const auto& [cpu, since_ns] : since_ns_) collection.collected.insert(cpu);
  if (cgroups_) {
    collection.subjects = cgroups_->take_usage();
    collection.notes.merge(cgroups_->take_notes());
  } else {
    collection.subjects.push_back({.usage = std::exchange(target_, {})});
  }
  return collection;
}

}  // namespace perftally::bpf
