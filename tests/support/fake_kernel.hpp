// A model of perf_event and of a PMU, for the paths that no machine at hand can show.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <deque>
#include <filesystem>
#include <functional>
#include <map>
#include <vector>

#include "engines/usage.hpp"
#include "os/kernel.hpp"

namespace perftally::testing {

class FakeKernel final : public os::Kernel {
 public:
  struct Event {
    perf_event_attr attributes{};
    pid_t thread = 0;
    int cpu = -1;
    int fd = -1;
    Event* leader = nullptr;
    std::vector<Event*> group;

    Reading reading{0, 1, 1};
    bool reads_nothing = false;
    perf_event_mmap_page page{};
    bool next_read_fails = false;
    int times_enabled = 0;
    std::string cgroup;  ///< Its directory.
  };

  /// Returns an errno with which to refuse an event, or 0.
  std::function<int(const perf_event_attr&, pid_t)> refuse = [](auto&, pid_t) { return 0; };
  /// What map() shows, or nothing when it should fail.
  std::optional<perf_event_mmap_page> page;
  /// Opens the descriptor that stands for an event. The assembly reads it directly.
  std::function<int()> new_descriptor = [] { return memfd_create("event", MFD_CLOEXEC); };
  /// If set, what an event counts between one read of its group and the next.
  std::function<std::uint64_t(const perf_event_attr&)> work;
  int paranoid = -1;      ///< Above 0 it forbids AnyThread, and above 1 kernel mode.
  bool mediated = false;  ///< A VM has the PMU, so hardware events must leave guests out.
  int barrier = 0;
  std::size_t counters = 32;  ///< What an empty PMU has, which is all that opening checks.
  std::size_t held = 0;       ///< Taken by pinned events of others.
  std::uint64_t time_ns = 0;
  bool real_time = false;
  os::CpuList allowed{0, 1, 2, 3};
  std::vector<os::CpuList> affinities_set;
  std::deque<Event> opened;
  int mapped = 0;
  os::CpuList offline;

  Event& event(int fd) { return *by_descriptor_.at(fd); }

  /// As in Linux, the CPU's groups fall apart and its events keep their totals.
  void take_offline(int cpu) {
    offline.push_back(cpu);
    for (Event& one : opened) {
      if (one.cpu != cpu) continue;
      one.leader = &one;
      one.group = {&one};
    }
  }

  int perf_event_open(const perf_event_attr& attributes, pid_t thread, int cpu,
                      int leader) override {
    if (const int refusal = barrier != 0 ? barrier : refuse(attributes, thread)) return -refusal;
    if (const int refusal = policy_refusal(attributes)) return -refusal;
    if (std::ranges::count(offline, cpu) > 0) return -ENODEV;
    if (leader >= 0 && attributes.type != PERF_TYPE_SOFTWARE &&
        event(leader).group.size() >= counters) {
      return -EINVAL;
    }
    Event& created = opened.emplace_back(Event{attributes, thread, cpu, new_descriptor()});
    created.leader = leader >= 0 ? &event(leader) : &created;
    created.leader->group.push_back(&created);
    by_descriptor_[created.fd] = &created;
    return created.fd;
  }

  int perf_event_open_cgroup(const perf_event_attr& attributes, int cgroup, int cpu,
                             int leader) override {
    const int fd = perf_event_open(attributes, cgroup, cpu, leader);
    if (fd >= 0)
      event(fd).cgroup = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(cgroup));
    return fd;
  }

  int perf_event_open_barrier() override { return barrier; }

  long read(int fd, std::span<std::uint64_t> words) override {
    Event& one = event(fd);
    if (std::exchange(one.next_read_fails, false)) return -EIO;
    if (work) do_work(*one.leader);
    const bool fits = one.leader->group.size() + held <= counters;
    if (one.reads_nothing || (one.attributes.pinned && !fits)) return 0;
    std::vector<std::uint64_t> data{one.reading.value, one.reading.enabled_ns,
                                    fits ? one.reading.running_ns : 0};
    if ((one.attributes.read_format & PERF_FORMAT_GROUP) != 0) {
      data[0] = one.leader->group.size();
      for (const Event* member : one.leader->group) data.push_back(member->reading.value);
    }
    if (data.size() > words.size()) return -ENOSPC;
    std::ranges::copy(data, words.begin());
    return std::ssize(data) * 8;
  }

  int ioctl(int fd, unsigned long request, long /*argument*/) override {
    if (request == PERF_EVENT_IOC_ENABLE) ++event(fd).times_enabled;
    return 0;
  }

  perf_event_mmap_page* map(int fd, std::size_t /*data_pages*/) override {
    if (!page) return nullptr;
    ++mapped;
    return &(event(fd).page = *page);
  }
  void unmap(perf_event_mmap_page* /*page*/, std::size_t /*data_pages*/) override { --mapped; }

  std::uint64_t now_ns() override { return real_time ? os::monotonic_ns() : time_ns; }
  os::CpuList affinity() override { return allowed; }
  bool set_affinity(const os::CpuList& cpus) override {
    affinities_set.push_back(allowed = cpus);
    return true;
  }

 private:
  /// In the order of perf_event_open, intel_pmu_hw_config and mediated_pmu_account_event.
  [[nodiscard]] int policy_refusal(const perf_event_attr& attributes) const {
    const bool any_thread = attributes.type == PERF_TYPE_RAW && (attributes.config >> 21 & 1) != 0;
    if ((paranoid > 1 && !attributes.exclude_kernel) || (paranoid > 0 && any_thread)) return EACCES;
    const bool is_hardware = attributes.type != PERF_TYPE_SOFTWARE;
    return mediated && is_hardware && !attributes.exclude_guest ? EOPNOTSUPP : 0;
  }

  void do_work(const Event& leader) const {
    constexpr std::uint64_t duration_ns = 200'000;
    for (Event* member : leader.group) {
      member->reading.value += work(member->attributes);
      member->reading.enabled_ns += duration_ns;
      member->reading.running_ns += duration_ns;
    }
  }

  std::map<int, Event*> by_descriptor_;
};

}  // namespace perftally::testing
