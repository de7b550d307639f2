// A core with Intel's slots counter and PERF_METRICS, and what Linux 6.12 does with them.
//
// The real edges run against it: their rdpmc and read(2) trap and are answered, and it can
// interrupt them at any instruction. It shares no code with the engine.
#pragma once

#include <array>
#include <csignal>
#include <deque>
#include <functional>
#include <vector>

#include "os/kernel.hpp"

namespace perftally::testing {

/// Slots by the bytes of PERF_METRICS: four that make up the whole, and a part of each.
using Work = std::array<std::uint64_t, 8>;

inline std::uint64_t slots_of(const Work& work) { return work[0] + work[1] + work[2] + work[3]; }

class TopdownModel final : public os::Kernel {
 public:
  TopdownModel();
  TopdownModel(const TopdownModel&) = delete;
  TopdownModel& operator=(const TopdownModel&) = delete;
  ~TopdownModel() override;

  /// Has `event` happen after `instructions` of the edges' that follow a mark, unless the next mark
  /// comes first. Marks count from now: each run(), now_ns(), rdpmc, and read(2) of an edge.
  /// Single-stepping is slow in a VM, so it begins only there.
  void interrupt(std::size_t mark, std::size_t instructions, std::function<void()> event);
  std::size_t marks = 0;
  bool interrupted = false;

  void run(const Work& work);

  /// Another task has the core for a while, or the thread goes on on another core.
  void switch_context();
  /// Someone reads our descriptor.
  void foreign_read();
  void overflow();
  /// The overflow that no NMI handles: one of the counters behind the bytes wraps.
  void lose_overflow() { behind_bytes_[3] = 0; }
  /// Takes the group that is counting off the PMU, and puts another on. Groups are numbered as
  /// they were opened, the open ones only; one that does not exist leaves the PMU to others.
  void give_turn_to(std::size_t group);

  unsigned bytes = 8;  ///< 4 before Sapphire Rapids.
  std::size_t general_counters = 8;
  bool has_reference = true;
  /// False is a guest with the slots counter alone. Linux then reads that for every share.
  bool has_metrics = true;
  std::size_t faulting_reads = 0;  ///< rdpmc of PERF_METRICS without it, which would be fatal.
  bool has_clock = false;
  bool maps_pages = true;
  Work after_read{};             ///< Runs after each read(2) that is no edge's.
  std::size_t system_calls = 0;  ///< Reads of top-down groups, but for foreign ones.
  std::size_t system_calls_in_edges = 0;
  int mapped = 0;

  [[nodiscard]] std::size_t open_events();

  int perf_event_open(const perf_event_attr& attributes, pid_t thread, int cpu,
                      int leader) override;
  int perf_event_open_cgroup(const perf_event_attr& attributes, int cgroup, int cpu,
                             int leader) override {
    return perf_event_open(attributes, cgroup, cpu, leader);
  }
  int perf_event_open_barrier() override { return 0; }
  long read(int fd, std::span<std::uint64_t> words) override;
  int ioctl(int fd, unsigned long request, long argument) override;
  perf_event_mmap_page* map(int fd, std::size_t data_pages) override;
  void unmap(perf_event_mmap_page* /*page*/, std::size_t /*data_pages*/) override { --mapped; }
  std::uint64_t now_ns() override;
  os::CpuList affinity() override { return allowed; }
  bool set_affinity(const os::CpuList& cpus) override { return allowed = cpus, true; }

  os::CpuList allowed{0, 1, 2, 3};

 private:
  enum class Kind { slots, share, reference, instructions, software };
  struct Group;
  struct Event {
    Kind kind = Kind::software;
    unsigned byte = 0;
    int fd = -1;
    Group* group = nullptr;
    std::uint64_t count = 0;
    perf_event_mmap_page page{};
  };
  struct Group {
    std::vector<Event*> events;
    bool read_as_one = false;
    bool enabled = false;
    bool topdown = false;
    bool started = false;
    std::uint64_t saved_slots = 0;
    std::uint64_t saved_metrics = 0;
    std::uint64_t enabled_ns = 0;
    std::uint64_t running_ns = 0;
    std::uint64_t page_ns = 0;
  };

  static void on_signal(int signal, siginfo_t* info, void* context);
  void emulate(int signal, greg_t* registers);
  [[nodiscard]] bool steps_on(greg_t address);

  Event& event(int fd);
  void forget_closed();
  [[nodiscard]] bool counting(const Group& group) const {
    return group.enabled && (!group.topdown || &group == on_pmu_);
  }
  void advance(const Work& work, std::uint64_t retired);
  [[nodiscard]] std::uint64_t metrics() const;
  void write_registers(std::uint64_t slots, std::uint64_t metrics);
  void add_to_totals(Group& group, std::uint64_t last_slots, std::uint64_t last_metrics);
  void update_pages(Group& group);
  void switch_out();
  void switch_in(Group& group);
  long read_event(Event& event, std::span<std::uint64_t> words);
  std::uint64_t rdpmc(std::uint32_t number);

  std::deque<Event> events_;
  std::deque<Group> groups_;
  Group* on_pmu_ = nullptr;
  std::uint64_t slots_ = 0;
  Work behind_bytes_{};
  std::uint64_t time_ns_ = 0;
  std::size_t chosen_mark_ = 0;
  std::size_t instructions_left_ = 0;
  std::function<void()> interruption_;
  std::array<struct sigaction, 3> old_actions_{};
};

}  // namespace perftally::testing
