// A model of what Linux lets a sampling event ask for, and of its ring buffers.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <string_view>

#include "os/kernel.hpp"

namespace perftally::testing {

class SamplingKernel final : public os::Kernel {
 public:
  struct Event {
    perf_event_attr attributes{};
    int cpu = -1;
    int leader = -1;
    int output = -1;
  };

  struct Ring {
    perf_event_mmap_page control{};
    std::byte data[4096] = {};
  };

  /// Returns an errno with which to refuse an event that is no dummy, or 0.
  std::function<int(const perf_event_attr&, int leader)> refuse = [](auto&, int) { return 0; };
  bool allows_kernel_mode = true;
  bool is_old = false;  ///< As Linux 5.4.
  /// The highest precise_ip at which an enabled event gives samples; -1 for none. Hypervisors let
  /// events open that then give none.
  int delivered_precision = 3;
  std::size_t locked_pages = 1 << 20;
  std::map<int, Event> events;  ///< By descriptor, which is also the id.
  std::deque<Ring> rings;       ///< The last ones are in use.

  /// intel_pmu_hw_config's conditions, on a CPU whose PEBS records have the time.
  static bool allows_large_pebs(const perf_event_attr& event) {
    constexpr std::uint64_t pebs_registers = 0xff03ff;
    std::uint64_t fields = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
                           PERF_SAMPLE_CPU | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_IDENTIFIER |
                           PERF_SAMPLE_PERIOD | PERF_SAMPLE_WEIGHT_TYPE;
    if (!event.use_clockid) fields |= PERF_SAMPLE_TIME;
    if (event.exclude_kernel && (event.sample_regs_user & ~pebs_registers) == 0) {
      fields |= PERF_SAMPLE_REGS_USER;
    }
    if ((event.sample_regs_intr & ~pebs_registers) == 0) fields |= PERF_SAMPLE_REGS_INTR;
    return event.precise_ip > 0 && !event.freq && (event.wakeup_events == 0 || event.watermark) &&
           (event.sample_type & ~fields) == 0;
  }

  /// Puts whole records into the newest ring, around its end where they reach that.
  void deliver(std::string_view records) {
    Ring& ring = rings.back();
    for (const char byte : records) {
      ring.data[ring.control.data_head++ % sizeof ring.data] = static_cast<std::byte>(byte);
    }
  }

  int perf_event_open(const perf_event_attr& event, pid_t /*thread*/, int cpu,
                      int leader) override {
    const bool is_new = event.build_id || event.inherit_thread ||
                        (event.read_format & PERF_FORMAT_LOST) != 0 ||
                        (event.sample_type & PERF_SAMPLE_WEIGHT_STRUCT) != 0 ||
                        (event.inherit && (event.sample_type & PERF_SAMPLE_READ) != 0);
    if (is_old && is_new) return -EINVAL;
    const bool walks_kernel =
        (event.sample_type & PERF_SAMPLE_CALLCHAIN) != 0 && !event.exclude_callchain_kernel;
    if (!allows_kernel_mode && (!event.exclude_kernel || walks_kernel)) return -EACCES;
    const bool is_dummy = event.type == PERF_TYPE_SOFTWARE && event.config == PERF_COUNT_SW_DUMMY;
    if (const int refusal = is_dummy ? 0 : refuse(event, leader)) return -refusal;
    const int fd = memfd_create("event", MFD_CLOEXEC);
    events[fd] = {event, cpu, leader};
    return fd;
  }

  int ioctl(int fd, unsigned long request, long argument) override {
    if (request == PERF_EVENT_IOC_ID) *reinterpret_cast<std::int64_t*>(argument) = fd;
    const perf_event_attr& event = events[fd].attributes;
    if (request == PERF_EVENT_IOC_ENABLE && event.sample_period != 0 &&
        static_cast<int>(event.precise_ip) <= delivered_precision) {
      const perf_event_header sample{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof sample};
      deliver({reinterpret_cast<const char*>(&sample), sizeof sample});
    }
    if (request != PERF_EVENT_IOC_SET_OUTPUT) return 0;
    events[fd].output = static_cast<int>(argument);
    return events[fd].cpu == events[events[fd].output].cpu ? 0 : -EINVAL;
  }

  perf_event_mmap_page* map(int /*fd*/, std::size_t data_pages) override {
    if (data_pages + 1 > locked_pages) return nullptr;
    locked_pages -= data_pages + 1;
    Ring& ring = rings.emplace_back();
    ring.control.data_offset = offsetof(Ring, data);
    ring.control.data_size = sizeof ring.data;
    return &ring.control;
  }
  void unmap(perf_event_mmap_page* /*page*/, std::size_t data_pages) override {
    locked_pages += data_pages + 1;
  }

  int perf_event_open_cgroup(const perf_event_attr&, int, int, int) override { return -EINVAL; }
  int perf_event_open_barrier() override { return 0; }
  /// Events that sample have run all the time that they were enabled. Others have not run.
  long read(int fd, std::span<std::uint64_t> words) override {
    if (events[fd].attributes.sample_period == 0) return 0;
    std::ranges::fill(words, 1'000'000);
    return static_cast<long>(words.size_bytes());
  }
  std::uint64_t now_ns() override { return 0; }
  os::CpuList affinity() override { return {}; }
  bool set_affinity(const os::CpuList& /*cpus*/) override { return false; }
};

}  // namespace perftally::testing
