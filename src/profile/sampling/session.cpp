#include "profile/sampling/session.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "base/text.hpp"
#include "perfdata/writing/writer_records.hpp"

namespace perftally::sampling {
namespace {

/// The size that kernel.perf_event_mlock_kb allows every user for each CPU, by default.
constexpr std::size_t usual_ring_bytes = std::size_t{512} << 10;
/// Samples with copies of the stack would fill a ring of the usual size in 16 ms.
constexpr std::size_t stack_ring_bytes = std::size_t{4} << 20;

}  // namespace

Result<SamplingSession> SamplingSession::open(const SamplingRequest& request,
                                              const SamplingTarget& target, os::Kernel& kernel,
                                              const events::Machine& machine) {
  auto opened = open_events(request, target, kernel, machine);
  PERFTALLY_TRY(opened);
  SamplingSession session{std::move(*opened), kernel};
  PERFTALLY_TRY(session.map_rings());
  if (target.awaits_exec) session.code_cache_.offer_log();
  if (target.followed_throughout && !target.awaits_exec) {
    session.control(EventRole::tracks, PERF_EVENT_IOC_ENABLE);
  }
  return session;
}

Result<void> SamplingSession::map_rings() {
  const SamplingRequest& request = plan().request;
  const auto page = static_cast<std::size_t>(getpagesize());
  const std::size_t enough =
      request.ring_pages != 0 ? std::bit_ceil(request.ring_pages) : usual_ring_bytes / page;
  const bool copies_stacks = request.call_graph.method == CallGraph::dwarf;
  std::size_t pages = request.ring_pages == 0 && copies_stacks ? stack_ring_bytes / page : enough;

  // Shrink all rings together, or the first CPUs would use up the locked memory.
  constexpr const char* fix = "raise `ulimit -l`, or stop other profilers";
  while (pages > 0 && !map_rings_of(pages)) pages /= 2;
  if (pages == 0) {
    return Error{Errc::resources, "there is no locked memory left for ring buffers", fix};
  }
  if (pages < enough) {
    open_.plan.notes.push_back(
        fmt::format("each ring buffer has {} KiB, not {}: locked memory is short; fix: {}",
                    group_digits(pages * page / 1024), group_digits(enough * page / 1024), fix));
  }

  std::map<int, int> owners;
  for (const OpenedEvent& event : open_.events) {
    const int fd = event.descriptor.get();
    const auto [owner, is_first] = owners.emplace(event.cpu, fd);
    if (is_first || kernel_->ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, owner->second) == 0) continue;
    // Older kernels do not let a thread's hardware and software events share a ring.
    auto ring = perf_event::Ring::map(fd, pages, *kernel_);
    PERFTALLY_TRY(ring);
    rings_.push_back(std::move(*ring));
  }
  return {};
}

/// Maps one ring for each CPU, on that CPU's first event. False if locked memory is short.
bool SamplingSession::map_rings_of(std::size_t pages) {
  rings_.clear();
  std::map<int, int> owners;
  for (const OpenedEvent& event : open_.events) owners.emplace(event.cpu, event.descriptor.get());
  for (const auto& [cpu, fd] : owners) {
    auto ring = perf_event::Ring::map(fd, pages, *kernel_);
    if (!ring || ring->data_pages() < pages) return false;
    rings_.push_back(std::move(*ring));
  }
  return true;
}

std::vector<int> SamplingSession::descriptors() const {
  // Poll more than the descriptor that maps each ring: a descriptor is silent once its thread ends.
  std::vector<int> all;
  std::set<int> sampled_cpus;
  for (const OpenedEvent& event : open_.events) {
    const EventRole role = plan().events[event.event].role;
    if (role == EventRole::samples) sampled_cpus.insert(event.cpu);
    // On a hybrid CPU, a ring may get nothing but the records of mappings and threads.
    if (role == EventRole::samples ||
        (role == EventRole::tracks && !sampled_cpus.contains(event.cpu))) {
      all.push_back(event.descriptor.number());
    }
  }
  return all;
}

void SamplingSession::control(EventRole role, unsigned long request, long flags) {
  for (const OpenedEvent& event : open_.events) {
    const PlannedEvent& planned = plan().events[event.event];
    if (planned.leader == event.event &&
        (planned.role == EventRole::tracks) == (role == EventRole::tracks)) {
      kernel_->ioctl(event.descriptor.get(), request, flags);
    }
  }
}

void SamplingSession::set_sampling(bool on) {
  const unsigned long request = on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;
  if (!plan().target.followed_throughout) control(EventRole::tracks, request);
  control(EventRole::samples, request);
}

void SamplingSession::clear_totals() {
  control(EventRole::samples, PERF_EVENT_IOC_RESET, PERF_IOC_FLAG_GROUP);
}

void SamplingSession::drain(std::string& records) {
  const std::size_t before = records.size();
  for (perf_event::Ring& ring : rings_) ring.move_to(records);
  if (records.size() == before) return;
  code_cache_.correct(std::span{records}.subspan(before), attributes_of(plan(), 0).sample_type);
  perfdata::put_end_of_round(records);
}

std::uint64_t SamplingSession::lost_in_rings() const {
  if (!plan().features.lost_counts) return 0;
  const bool by_group = (attributes_of(plan(), 0).read_format & PERF_FORMAT_GROUP) != 0;
  // A group's read starts with its size and two times, then each event's value, id and lost count.
  std::vector<std::uint64_t> words(3 + 3 * plan().events.size());
  std::uint64_t lost = 0;
  for (const OpenedEvent& event : open_.events) {
    if (by_group && plan().events[event.event].leader != event.event) continue;
    const long size = std::max(kernel_->read(event.descriptor.get(), words), 0L) / 8;
    for (long at = by_group ? 5 : 2; at < size; at += 3)
      lost += words[static_cast<std::size_t>(at)];
  }
  return lost;
}

void SamplingSession::put_loss(std::string& records, std::uint64_t lost) const {
  perfdata::RecordSynthesizer maker{records, attributes_of(plan(), 0).sample_type};
  maker.add_lost(open_.events.front().id, lost);
}

}  // namespace perftally::sampling
