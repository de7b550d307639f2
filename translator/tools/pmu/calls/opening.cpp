// perf_event_open: decides which events are emulated, and which go to the kernel unchanged.

#include "translator/tools/pmu/calls/calls.hpp"

#include <linux/hw_breakpoint.h>

#include <cerrno>

#include "translator/linux/files.hpp"
#include "translator/support/memory.hpp"
#include "translator/tools/pmu/descriptors.hpp"
#include "translator/tools/pmu/sampling/ring.hpp"
#include "translator/tools/pmu/sampling/sampling.hpp"

namespace perftally::translator::pmu {
namespace {

/// Whether the kernel would write records of mappings or tasks for the event.
bool tracks(const perf_event_attr& attributes) {
  return attributes.mmap != 0 || attributes.mmap2 != 0 || attributes.mmap_data != 0 ||
         attributes.comm != 0 || attributes.task != 0 || attributes.context_switch != 0;
}

bool is_software(const perf_event_attr& attributes, perf_sw_ids which) {
  return attributes.type == PERF_TYPE_SOFTWARE && attributes.config == which;
}

/// Whether the event's samples hold addresses of the program's code. A dummy event takes none.
bool samples_addresses(const perf_event_attr& attributes) {
  // Even a sample in kernel mode has the user registers and the user call chain.
  Word fields = PERF_SAMPLE_REGS_USER;
  if (attributes.exclude_callchain_user == 0) fields |= PERF_SAMPLE_CALLCHAIN;
  if (attributes.exclude_user == 0) fields |= PERF_SAMPLE_IP | PERF_SAMPLE_REGS_INTR;
  return attributes.sample_period != 0 && (attributes.sample_type & fields) != 0 &&
         !is_software(attributes, PERF_COUNT_SW_DUMMY);
}

bool is_execution_breakpoint(const perf_event_attr& attributes) {
  return attributes.type == PERF_TYPE_BREAKPOINT && attributes.bp_type == HW_BREAKPOINT_X &&
         attributes.exclude_user == 0 && static_cast<std::int64_t>(attributes.bp_addr) > 0;
}

class EventOpener {
 public:
  EventOpener(Thread& thread, const SystemCall& call, perf_event_attr& attributes)
      : call_{call},
        attributes_{attributes},
        whole_cpu_{call.integer(1) == -1 || (call.arguments[4] & PERF_FLAG_PID_CGROUP) != 0},
        serial_{whole_cpu_ ? 0 : serial_of(thread, call.integer(1))},
        joins_{call.integer(3) != -1 && (call.arguments[4] & PERF_FLAG_FD_NO_GROUP) == 0},
        locked_{thread},
        leader_{joins_ ? use_event(locked_, event_id_of(call.integer(3))) : nullptr} {}

  long run() {
    if (is_invalid(attributes_)) return -EINVAL;
    if (is_hardware(attributes_)) {
      const std::optional<Remark> why = obstacle();
      if (why) remark(*why);
      return why ? call_.make() : emulate(*source_of(attributes_));
    }
    if (serial_ != 0 && is_execution_breakpoint(attributes_)) return open_breakpoint();
    if (needs_false_records_at_once()) {
      remark(Remark::false_records);
      return -EOPNOTSUPP;
    }
    if (serial_ == 0 || (joins_ && leader_ == nullptr)) return call_.make();
    const OpenEvent event = describe(OpenEvent::by_kernel);
    if (event.samples_group && group_has(leader_, &OpenEvent::emulated)) {
      remark(Remark::sampling);
      return -EINVAL;
    }
    return open(event);
  }

 private:
  /// Whether to refuse the event because its samples would hold addresses of translated code. A
  /// profiler that is refused a clock event may fall back on timer signals, whose addresses are
  /// right. Other events may be wanted only for their signals, so they open, but get no ring.
  [[nodiscard]] bool needs_false_records_at_once() const {
    if (!samples_addresses(attributes_) || (serial_ == 0 && !whole_cpu_)) return false;
    return whole_cpu_ || is_software(attributes_, PERF_COUNT_SW_CPU_CLOCK) ||
           is_software(attributes_, PERF_COUNT_SW_TASK_CLOCK);
  }

  [[nodiscard]] std::optional<Remark> obstacle() const {
    if (!source_of(attributes_))
      return is_cycles(attributes_) ? Remark::cycles : Remark::other_event;
    if (!can_record()) return Remark::sampling;
    if (attributes_.exclude_user != 0 || attributes_.exclude_host != 0) return Remark::no_user_mode;
    if (whole_cpu_) return Remark::on_cpu;
    if (serial_ == 0) return Remark::outsider;
    // If the group descriptor is no event at all, the kernel reports that.
    if (joins_ && leader_ == nullptr && event_id_of(call_.integer(3)) != 0) return Remark::outsider;
    if (call_.integer(2) != -1 && !is_noticed_in_time()) return Remark::on_cpu;
    if (*source_of(attributes_) >= exact_count && !is_noticed_in_time())
      return Remark::model_elsewhere;
    return std::nullopt;
  }

  [[nodiscard]] bool can_record() const {
    // At an overflow the kernel may disable a leader without our knowing.
    if ((leader_ != nullptr && leader_->samples() && !leader_->emulated()) ||
        group_has(leader_, &OpenEvent::samples_group))
      return false;
    const bool samples = attributes_.sample_period != 0;
    if (!samples && !tracks(attributes_)) return attributes_.precise_ip == 0;
    // The models lag behind the program, and another process cannot write to our ring.
    if (samples && source_of(attributes_).value_or(instructions) >= exact_count) return false;
    return can_sample(attributes_) &&
           (serial_ == 0 || thread_with(locked_.lock(), serial_) != nullptr);
  }

  /// Another process notices a new event only at its next system call, and counts 0 until then.
  [[nodiscard]] bool is_noticed_in_time() const {
    if (thread_with(locked_.lock(), serial_) != nullptr) return true;
    if (attributes_.disabled != 0 && attributes_.enable_on_exec != 0) return true;
    return leader_ != nullptr && leader_->attributes.enable_on_exec != 0;
  }

  [[nodiscard]] OpenEvent describe(std::uint8_t source) const {
    const bool samples_group = attributes_.sample_period != 0 &&
                               (attributes_.sample_type & PERF_SAMPLE_READ) != 0 &&
                               (attributes_.read_format & PERF_FORMAT_GROUP) != 0;
    const bool reports_exits = attributes_.inherit != 0 && attributes_.inherit_stat != 0;
    return {.owner = locked_.caller().ledger_serial,
            .cpu = call_.integer(2),
            .source = source,
            .samples_group = samples_group && source == OpenEvent::by_kernel,
            .has_false_records =
                source == OpenEvent::by_kernel ? samples_addresses(attributes_) : reports_exits,
            .tracks = tracks(attributes_),
            .attributes = attributes_};
  }

  long emulate(Event source) {
    const bool wants_kernel = attributes_.exclude_kernel == 0;
    const OpenEvent event = describe(source);
    attributes_.type = PERF_TYPE_SOFTWARE;
    attributes_.config = PERF_COUNT_SW_DUMMY;
    attributes_.exclude_kernel = attributes_.exclude_hv = 1;
    const long result = open(event);
    if (!failed(result) && wants_kernel) remark(Remark::user_mode_only);
    if (!failed(result) && source >= exact_count) remark(Remark::modelled);
    return result;
  }

  long open_breakpoint() {
    // The kernel would accept this breakpoint, but it would always read 0.
    if (!can_record() || !is_noticed_in_time()) {
      remark(Remark::breakpoint);
      return -EOPNOTSUPP;
    }
    return open(describe(OpenEvent::executions));
  }

  long open(OpenEvent event) {
    const bool redirects = (call_.arguments[4] & PERF_FLAG_FD_OUTPUT) != 0;
    if (redirects && is_denied_a_ring(&event)) return -EOPNOTSUPP;
    // Ask for ids, which identify the values of a group. They also make the dummy's answer too long
    // for a native reader's buffer, so that its read fails. read_event() removes the ids again.
    if (event.emulated() || event.reads_group()) attributes_.read_format |= PERF_FORMAT_ID;
    SystemCall changed = call_;
    changed.arguments[0] = address_of(&attributes_);
    const long descriptor = changed.make();
    if (failed(descriptor)) return descriptor;

    table->device = status_of(descriptor).st_dev;
    event.descriptor = static_cast<int>(descriptor);
    event.id = event_id_of(event.descriptor);
    if (redirects) event.sampling.output = event_id_of(call_.integer(3));
    if (table->events.used == table->events.capacity) release_abandoned(locked_);
    OpenEvent* added = add_event(locked_, event, leader_, serial_, attributes_.disabled == 0);
    if (added != nullptr) {
      add_reference(locked_, *added);
      return descriptor;
    }
    sys(SYS_close, descriptor);
    return event.emulated() || group_has(leader_, &OpenEvent::emulated) ? -EMFILE : call_.make();
  }

  const SystemCall& call_;
  perf_event_attr& attributes_;
  bool whole_cpu_;
  Word serial_;
  bool joins_;
  LockedTable locked_;
  const OpenEvent* leader_;
};

}  // namespace

long open_event(Thread& thread, const SystemCall& call) {
  Attributes attributes;
  if (!attributes.read(call.arguments[0])) return call.make();
  const std::uint32_t size = attributes.fields.size;
  const long result = EventOpener{thread, call, attributes.fields}.run();
  // The kernel wrote its own attr size into our copy. Repeat the call, so that the program gets it.
  return result == -E2BIG && attributes.fields.size != size ? call.make() : result;
}

}  // namespace perftally::translator::pmu
