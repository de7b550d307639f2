#include "run/exec_watch.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <ctime>

#include "engines/perf/attributes.hpp"

namespace perftally::run {

std::optional<ExecWatch> ExecWatch::open(std::span<const pid_t> threads, bool inherit,
                                         const os::CpuList& cpus) {
  constexpr std::size_t ring_pages = 8;
  constexpr std::size_t most_events = 4096;
  if (threads.size() * cpus.size() > most_events) return std::nullopt;
  perf_event_attr attributes = perf::dummy_event();
  attributes.inherit = inherit;
  attributes.comm = attributes.mmap = attributes.task = true;
  attributes.sample_id_all = attributes.use_clockid = true;
  attributes.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
  attributes.clockid = CLOCK_MONOTONIC;
  attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
  attributes.watermark = true;
  attributes.wakeup_watermark = 4096;

  ExecWatch watch;
  os::Kernel& kernel = os::Kernel::host();
  for (const int cpu : cpus) {  // An inherited event gets a ring only if it is tied to a CPU.
    int ring_owner = -1;
    for (const pid_t thread : threads) {
      const int event = kernel.perf_event_open(attributes, thread, cpu, -1);
      if (event == -ESRCH) continue;
      if (event < 0) return std::nullopt;
      watch.events_.emplace_back(event);
      if (ring_owner >= 0) {
        kernel.ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, ring_owner);
        continue;
      }
      auto ring = perf::Ring::map(event, ring_pages, kernel);
      if (!ring) return std::nullopt;
      watch.rings_.push_back(std::move(*ring));
      ring_owner = event;
    }
  }
  return watch;
}

std::vector<int> ExecWatch::descriptors() const {
  std::vector<int> all;
  all.reserve(events_.size());
  for (const os::Descriptor& event : events_) all.push_back(event.get());
  return all;
}

bool ExecWatch::costs_too_much() {
  constexpr std::uint64_t ns_per_copy = 1500;
  constexpr std::uint64_t allowance_ns = 2'000'000;
  const auto exceeds = [&] {
    return forks_ * rings_.size() * ns_per_copy > allowance_ns + cpu_time_ns_ / 20;
  };
  if (!exceeds()) return false;
  // An event is enabled while its tasks run, on whichever CPU. So the first CPU's events will do.
  cpu_time_ns_ = 0;
  for (const os::Descriptor& event : std::span{events_}.first(events_.size() / rings_.size())) {
    std::array<std::uint64_t, 2> count_and_enabled{};
    os::Kernel::host().read(event.get(), count_and_enabled);
    cpu_time_ns_ += count_and_enabled[1];
  }
  return exceeds();
}

/// Returns whether some may have been lost.
bool ExecWatch::take_records(perf::Ring& ring) {
  std::string records;
  ring.move_to(records);
  // The kernel says that it lost records only once there is room again.
  constexpr std::size_t largest_record = 4096 + 128;
  bool has_gap = records.size() + largest_record > ring.data_pages() * getpagesize();
  for (auto rest = std::as_bytes(std::span{records}); !rest.empty();) {
    const auto header = perf::field<perf_event_header>(rest, 0);
    // Every record ends with pid, tid and time. COMM has the name after a pid and a tid.
    Step step{.type = header.type,
              .time = perf::field<std::uint64_t>(rest, header.size - 8),
              .thread = perf::field<pid_t>(rest, header.size - 12)};
    const bool is_comm = header.type == PERF_RECORD_COMM;
    if (is_comm) step.program = reinterpret_cast<const char*>(rest.data() + sizeof header + 8);
    if (!is_comm || (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0)
      waiting_.push_back(std::move(step));
    has_gap |= header.type == PERF_RECORD_LOST;
    rest = rest.subspan(header.size);
  }
  return has_gap;
}

void ExecWatch::update() {
  const std::uint64_t now = os::monotonic_ns();
  bool has_gap = false;
  for (perf::Ring& ring : rings_) has_gap |= take_records(ring);
  std::ranges::stable_sort(waiting_, {}, &Step::time);
  const auto too_new = std::ranges::upper_bound(waiting_, now, {}, &Step::time);
  std::for_each(waiting_.begin(), too_new, [&](const Step& step) { follow(step, has_gap); });
  waiting_.erase(waiting_.begin(), too_new);
  if (has_gap) loading_.clear();

  if (costs_too_much()) {
    rings_.clear();
    events_.clear();
  }
}

void ExecWatch::follow(const Step& step, bool has_gap) {
  constexpr std::uint64_t at_once_ns = 100'000;
  if (step.type == PERF_RECORD_FORK) ++forks_;
  const auto exec = loading_.extract(step.thread);
  if (step.type == PERF_RECORD_COMM) loading_[step.thread] = step;
  if (step.type != PERF_RECORD_EXIT || !exec || uncounted_) return;
  // The MMAP records may have been lost, but no program is loaded and over that soon.
  if (!has_gap || step.time - exec.mapped().time < at_once_ns) uncounted_ = exec.mapped().program;
}

}  // namespace perftally::run
