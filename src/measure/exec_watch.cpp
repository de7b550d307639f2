#include "measure/exec_watch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <ctime>
#include <system_error>

#include "engines/perf_event/attributes.hpp"
#include "perfdata/writing/writer_records.hpp"

namespace perftally::tool {
namespace {

perf_event_attr exec_record_attributes() {
  perf_event_attr attributes = perf_event::dummy_event();
  attributes.comm = attributes.mmap = attributes.task = true;
  attributes.sample_id_all = attributes.use_clockid = true;
  attributes.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
  attributes.clockid = CLOCK_MONOTONIC;
  attributes.watermark = true;
  attributes.wakeup_watermark = 4096;
  return attributes;
}

Error exec_watch_refusal(long result) {
  return {Errc::resources, std::generic_category().message(static_cast<int>(-result)),
          result == -EMFILE ? "raise `ulimit -Hn`" : "see `perftally doctor`"};
}

}  // namespace

ExecWatch::ExecWatch(std::span<const pid_t> threads, bool inherit, os::CpuList cpus)
    : watching_(exec_record_attributes()), cpus_(std::move(cpus)) {
  watching_.inherit = inherit;
  if (const auto opened = open_rings(threads); !opened) give_up(opened.error());
  add(threads);
}

/// An inherited event gets a ring only if tied to a CPU, so each thread needs an event on each CPU.
Result<void> ExecWatch::open_rings(std::span<const pid_t> threads) {
  os::Kernel& kernel = os::Kernel::host();
  // An event stops waking poll() when its thread ends. So with several threads, the rings belong to
  // disabled events on our own thread. That also leaves few descriptors to poll.
  perf_event_attr idle = exec_record_attributes();
  idle.disabled = true;
  const bool is_alone = threads.size() == 1;
  if (is_alone) threads_.insert(threads.front());
  for (const int cpu : cpus_) {
    const int event = is_alone ? kernel.perf_event_open(watching_, threads.front(), cpu, -1)
                               : kernel.perf_event_open(idle, 0, cpu, -1);
    if (event == -ESRCH) break;
    if (event < 0) return exec_watch_refusal(event);
    ring_owners_.emplace_back(event);
  }
  return map_rings();
}

void ExecWatch::add(std::span<const pid_t> threads) {
  for (const pid_t thread : threads) {
    if (!threads_.insert(thread).second) continue;
    if (const auto redirected = redirect(thread); !redirected) give_up(redirected.error());
    update();  // With thousands of threads, the rings could fill before we are through.
  }
}

Result<void> ExecWatch::redirect(pid_t thread) {
  os::Kernel& kernel = os::Kernel::host();
  for (std::size_t index = 0; index < ring_owners_.size(); ++index) {
    const int event = kernel.perf_event_open(watching_, thread, cpus_[index], -1);
    if (event == -ESRCH) break;
    if (event < 0) return exec_watch_refusal(event);
    redirected_.emplace_back(event);
    const auto result = kernel.ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, ring_owners_[index].get());
    if (result < 0) return exec_watch_refusal(result);
  }
  return {};
}

/// Sizes the rings so that they do not fill while the tool waits for a CPU, but no larger: each
/// page slows the start and counts as locked memory.
Result<void> ExecWatch::map_rings() {
  constexpr std::size_t pages_in_all = 512;
  const std::size_t share = pages_in_all / std::max<std::size_t>(ring_owners_.size(), 1);
  for (std::size_t pages = std::bit_floor(std::clamp<std::size_t>(share, 16, 64)); pages >= 4;
       pages /= 2) {
    for (const os::Descriptor& owner : ring_owners_) {
      auto ring = perf_event::Ring::map(owner.get(), pages, os::Kernel::host());
      if (!ring || ring->data_pages() != pages) break;
      rings_.push_back(std::move(*ring));
    }
    if (rings_.size() == ring_owners_.size()) return {};
    rings_.clear();
  }
  return Error{Errc::resources, "too little memory may be locked", "raise `ulimit -l`"};
}

void ExecWatch::close() {
  rings_.clear();
  redirected_.clear();
  ring_owners_.clear();
}

void ExecWatch::give_up(const Error& error) {
  shortfall_ =
      "the kernel does not count setuid programs, and one may have run unseen: " + error.message();
  close();
}

std::vector<int> ExecWatch::descriptors() const {
  std::vector<int> all;
  all.reserve(ring_owners_.size());
  for (const os::Descriptor& event : ring_owners_) all.push_back(event.get());
  return all;
}

/// Returns false if records may have been lost.
bool ExecWatch::take_records(perf_event::Ring& ring) {
  // The kernel reports a loss only with its next record, so we judge by how full the ring got. Read
  // until it is empty, to include the records that arrived while we were making room.
  std::string records;
  for (std::size_t before = std::string::npos; before != records.size(); ring.move_to(records))
    before = records.size();

  perfdata::walk_records(records, [&](const perf_event_header& header, std::string_view body) {
    const auto fields = std::as_bytes(std::span{body});
    const auto text_at = [&](std::size_t offset) { return std::string_view{&body[offset]}; };
    // Every record ends with pid, tid and time.
    TaskRecord record{.type = header.type,
                      .time = perf_event::field<std::uint64_t>(fields, body.size() - 8),
                      .thread = perf_event::field<pid_t>(fields, body.size() - 12)};
    const bool is_exec =
        header.type == PERF_RECORD_COMM && (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0;
    if (is_exec) record.program = text_at(8);  // After pid and tid.
    if (header.type == PERF_RECORD_MMAP)       // The path follows pid, tid, addr, len and pgoff.
      saw_private_regions_ |= text_at(32).starts_with("/memfd:perftally-totals");
    if (is_exec || header.type == PERF_RECORD_MMAP || header.type == PERF_RECORD_EXIT)
      waiting_.push_back(std::move(record));
  });
  constexpr std::size_t largest_record = 4096 + 128;
  return records.size() + largest_record <= ring.data_pages() * getpagesize();
}

void ExecWatch::update() {
  if (!is_watching()) return;
  const std::uint64_t now = os::monotonic_ns();
  bool is_whole = true;
  for (perf_event::Ring& ring : rings_) is_whole &= take_records(ring);
  if (!is_whole) {
    return give_up({Errc::resources, "the tool fell behind the kernel's records of new programs",
                    "do not stop the tool, or block its output, while the command runs"});
  }
  std::ranges::stable_sort(waiting_, {}, &TaskRecord::time);
  const auto too_new = std::ranges::upper_bound(waiting_, now, {}, &TaskRecord::time);
  std::for_each(waiting_.begin(), too_new, [&](const TaskRecord& record) { follow(record); });
  waiting_.erase(waiting_.begin(), too_new);
  if (shortfall_) close();
}

void ExecWatch::follow(const TaskRecord& record) {
  const auto exec = loading_.extract(record.thread);
  if (record.type == PERF_RECORD_COMM) loading_[record.thread] = record.program;
  if (record.type == PERF_RECORD_EXIT && exec && !shortfall_)
    shortfall_ = fmt::format("{} was not counted: {}", exec.mapped(), privileged_exec_reason);
}

}  // namespace perftally::tool
