// The state of the emulated PMU of `perftally run`. All the command's processes share one table,
// which lies in chunk 0 of the ledger.
//
// For each emulated event we open a dummy software event in the kernel. So the kernel supplies the
// descriptor, the id, the times and the group, and checks all arguments. The table tracks which
// events are enabled on which threads, and supplies the one thing that a dummy lacks: its count.
#pragma once

#include <linux/perf_event.h>

#include "translator/abi/ledger.hpp"

namespace perftally::translator::pmu {

/// Who gets a signal at an overflow. Kept here because a mapping can outlive all descriptors.
struct Signalling {
  std::int32_t owner_type;  ///< As in f_owner_ex.
  std::int32_t owner;       ///< 0 for nobody.
  std::int32_t signal;      ///< As F_GETSIG gives it.
  std::int32_t descriptor;  ///< The descriptor on which O_ASYNC was set.
  bool on;
};

/// The state of an emulated event that samples.
struct Sampling {
  bool has_ring;         ///< Some process has mapped a ring buffer.
  bool lost_elsewhere;   ///< The event overflowed in a process that has not mapped the ring.
  std::int32_t limit;    ///< Overflows that PERF_EVENT_IOC_REFRESH still allows. 0: no limit.
  std::uint64_t output;  ///< The id of another event, if this event writes to that one's ring.
  std::uint64_t losses;
  std::uint64_t unreported_losses;  ///< Summed over all events that write to this ring.
};

/// The result of one perf_event_open. Events that the kernel counts are listed too, because they
/// may share a group with emulated ones.
struct OpenEvent {
  static constexpr std::uint8_t by_kernel = 0xff;
  static constexpr std::uint8_t executions = 0xfe;  ///< A breakpoint at `attributes.bp_addr`.

  std::uint64_t id;     ///< The kernel's id for the event. 0 marks a free slot.
  std::uint64_t owner;  ///< The serial of the thread that opened it.
  std::uint64_t count_of_ended_children;
  std::uint32_t leader;     ///< The index of its group's leader, which may be itself.
  std::int32_t cpu;         ///< -1 for any.
  std::int32_t descriptor;  ///< Its probable descriptor. See descriptor_of().
  std::uint8_t source;      ///< An Event, `by_kernel` or `executions`.
  bool samples_group;       ///< The kernel writes its group's values where we cannot correct them.
  /// The kernel would record translated addresses, or a dummy's count of 0, so it gets no ring.
  bool has_false_records;
  bool tracks;           ///< The kernel writes records of mappings or tasks for it.
  bool pinned;           ///< We cannot tell who has it open, so it is never freed.
  bool copied;           ///< One descriptor table may have several descriptors for it.
  bool shared;           ///< Another process may start or reset it at any time.
  bool page_is_stopped;  ///< Its mapped page shows a fixed count, which needs no rdpmc.
  bool missed_work;      ///< It was enabled on a thread that ran natively.
  bool failed_to_read;
  perf_event_attr attributes;  ///< As the program gave them, with later changes.
  Sampling sampling;
  Signalling signalling;

  [[nodiscard]] bool emulated() const { return source != by_kernel; }
  [[nodiscard]] bool samples() const { return attributes.sample_period != 0; }
  /// Whether a read gives the values of its whole group, which we may have to correct.
  [[nodiscard]] bool reads_group() const {
    return (attributes.read_format & PERF_FORMAT_GROUP) != 0 && !samples_group;
  }
  [[nodiscard]] bool modelled() const { return source >= exact_count && source < event_count; }
  [[nodiscard]] bool needs_countdown() const {
    return emulated() && (samples() || tracks || cpu >= 0 || source == executions);
  }
};

/// An event's count on one thread: the thread that it was opened for, or a child that inherited it.
struct Counter {
  std::uint64_t serial;  ///< The thread's serial. 0 marks a free slot.
  std::uint64_t count;
  std::uint64_t last_total;  ///< The thread's total when `count` was last updated.
  std::uint64_t answer;      ///< The thread's total now, as the tool reports it.
  // The next three are used only if the event samples.
  std::uint64_t period;
  std::int64_t until_overflow;
  std::uint32_t period_began_ns;  ///< The low bits of the thread's CPU time, for a frequency.

  std::uint32_t event;
  std::uint32_t leader;  ///< The Counter of the event's leader on the same thread.
  bool inherited : 1;
  bool enabled : 1;
  bool enable_on_exec : 1;
  bool ended : 1;
  bool on_other_cpu : 1;  ///< The thread was last seen on another CPU than the event's.
  bool native;            ///< The thread has left the translator.
  bool asked;             ///< The tool is to fill in `answer` and `gone`.
  bool gone;
};

/// Says that a descriptor table has an event open. The event is freed with its last reference.
struct EventReference {
  std::uint64_t files;  ///< See Task::files. 0 marks a free slot.
  std::uint32_t event;
  std::int32_t pid;  ///< 0 if it is not known.
};

/// Things that the tool tells the user after the run.
enum class Remark : std::uint8_t {
  user_mode_only,
  modelled,
  // These made a call of the program fail, or lost counts or samples.
  missed_work,
  withdrawn,
  false_records,
  sampled_elsewhere,
  // These are reasons why an event did not open.
  cycles,
  other_event,
  sampling,
  no_user_mode,
  on_cpu,
  outsider,
  model_elsewhere,
  breakpoint,
};
inline constexpr std::size_t remark_count = 14;

/// A fixed array of slots. Indexes are clamped, because any process can overwrite the table.
template <class T, std::uint32_t Capacity>
struct Pool {
  static constexpr std::uint32_t capacity = Capacity;

  std::uint32_t used;  ///< All slots from here on are free.
  T slots[Capacity];

  T* begin() { return slots; }
  T* end() { return slots + (used < Capacity ? used : Capacity); }
  T& operator[](std::uint32_t index) { return slots[index % Capacity]; }
  std::uint32_t index_of(const T& slot) const { return static_cast<std::uint32_t>(&slot - slots); }
};

struct Table {
  static constexpr std::size_t most_pending_children = 1024;
  static constexpr std::size_t most_native_programs = 4096;

  std::int32_t tool;  ///< The pid of `perftally run`.

  std::atomic<std::uint32_t> lock;       ///< Guards the pools. See LockedTable.
  std::atomic<std::uint32_t> heartbeat;  ///< Goes up while the lock's holder is active.
  /// Goes up when a process may have to update an event's mapped page, or to start a model.
  std::atomic<std::uint32_t> changes;
  std::atomic<std::uint64_t> device;  ///< The st_dev of perf event descriptors.

  // A process increments `question` to have the tool fill in the counters that are `asked`.
  std::atomic<std::uint32_t> question;
  std::atomic<std::uint32_t> answered;  ///< A futex.

  std::atomic<std::uint32_t> remarks[remark_count];

  // Both are indexed by serial, modulo their size. See lifecycle.cpp and native.cpp in tools/pmu.
  std::atomic<std::uint64_t> pending_children[most_pending_children];
  std::atomic<std::uint64_t> native_programs[most_native_programs];  ///< Serials.

  Pool<OpenEvent, 4096> events;
  Pool<Counter, 32768> counters;
  Pool<EventReference, 16384> references;
};

inline constexpr std::uint64_t table_offset = Ledger::offset_of(0);
static_assert(sizeof(Table) <= Ledger::chunk_size);

}  // namespace perftally::translator::pmu
