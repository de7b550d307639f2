// Per-core tracking on pinned, CPU-wide perf events.

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "counting/tracking/core_source.hpp"
#include "engines/perf_event/attributes.hpp"
#include "engines/perf_event/diagnosis.hpp"
#include "engines/perf_event/event_id.hpp"
#include "engines/perf_event/self_check.hpp"
#include "events/names/portable.hpp"
#include "os/guarded_descriptor.hpp"

namespace perftally::counting {
namespace {

class PerfCounter final : public CoreCounter {
 public:
  PerfCounter(os::GuardedDescriptor event, Flags flags, bool unproven, os::Kernel& kernel)
      : event_(std::move(event)),
        flags_(flags),
        unproven_(unproven),
        kernel_(&kernel),
        after_last_ns_(kernel.now_ns()) {}

  Result<CoreValue> read() override {
    const std::uint64_t elapsed_ns = kernel_->now_ns() - after_last_ns_;
    std::array<std::uint64_t, 3> words{};
    const long returned = kernel_->read(ask_event_id() == id_ ? event_.number() : -1, words);
    const Reading reading = perf_event::ReadFormat{}.decode(returned, words.data());
    if (reading.fault == Fault::evicted) {
      return Error{Errc::resources, "no counter is free",
                   "stop tracking another event, or end the program that has pinned the counters"};
    }
    if (reading.fault != Fault::none) {
      return system_error(returned < 0 ? static_cast<int>(-returned) : EIO,
                          "cannot read the event");
    }
    after_last_ns_ = kernel_->now_ns();
    // The kernel ends an event for good when its CPU goes offline, as on suspend.
    const std::uint64_t ran_ns = reading.running_ns - std::exchange(ran_ns_, reading.running_ns);
    if (with_clock_tolerance(ran_ns) < elapsed_ns) flags_ |= Flag::disturbed;
    CoreValue value{reading.value, flags_};
    if (unproven_ && reading.value == 0) value.flags |= Flag::disturbed;
    return value;
  }

  // Closing is not enough: a forked child may have the descriptor too.
  Result<void> stop() override {
    const int result = kernel_->ioctl(event_.get(), PERF_EVENT_IOC_DISABLE, 0);
    return result < 0 ? system_error(-result, "cannot disable the event") : Result<void>{};
  }

 private:
  /// Shows whether the descriptor is still ours, in a third of the time of
  /// GuardedDescriptor::get().
  [[nodiscard]] std::uint64_t ask_event_id() const {
    return perf_event::event_id_of(event_.number(), *kernel_);
  }

  os::GuardedDescriptor event_;
  Flags flags_;
  bool unproven_;  ///< The PMU may lack the event, so 0 says nothing.
  os::Kernel* kernel_;
  std::uint64_t id_ = ask_event_id();
  std::uint64_t after_last_ns_;
  std::uint64_t ran_ns_ = 0;
};

class PerfSource final : public CoreSource {
 public:
  PerfSource(int cpu, os::Kernel& kernel, events::Machine core)
      : cpu_(cpu), kernel_(&kernel), core_(std::move(core)) {}

  Result<std::unique_ptr<CoreCounter>> start(const std::string& name) override {
    const auto event = events::find_portable(core_, name);
    if (!event || event->encodings.empty()) return core_lacks_event();
    events::Plan plan = events::plan_groups({*event}, core_);
    perf_event::check_events(plan, *kernel_, core_);
    const events::Event& checked = plan.events.front();
    if (checked.encodings.empty()) return Error{Errc::unsupported, checked.unavailable};

    Flags flags = event->proxy ? Flag::proxy : Flags{};
    auto descriptor = open(event->encodings.front(), false, flags);
    PERFTALLY_TRY(descriptor);
    auto counter =
        std::make_unique<PerfCounter>(std::move(*descriptor), flags, checked.unproven, *kernel_);
    // Opening succeeds even if no counter is free. Only a read shows that.
    PERFTALLY_TRY(counter->read());
    return {std::move(counter)};
  }

  /// Adds `partial` to `flags` if the kernel keeps the event from counting guests.
  Result<os::GuardedDescriptor> open(const events::Encoding& encoding, bool disabled,
                                     Flags& flags) {
    perf_event_attr attributes = perf_event::attributes_for(encoding, {.pinned = true}, {}, true);
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attributes.disabled = disabled;
    const int fd = perf_event::open_event(*kernel_, attributes, -1, cpu_, -1);
    if (attributes.exclude_guest) flags |= Flag::partial;
    if (fd >= 0) return os::GuardedDescriptor{fd, *kernel_};
    if (fd == -EMFILE) return perf_event::out_of_descriptors(1);
    const Error error = perf_event::diagnose(
        {.errno_value = -fd, .kind = encoding.kind, .counts_kernel = true, .whole_cpu = true},
        *kernel_, core_);
    return fd == -ENOENT && encoding.kind == events::PmuKind::core ? core_lacks_event() : error;
  }

 private:
  int cpu_;
  os::Kernel* kernel_;
  events::Machine core_;
};

}  // namespace

Result<std::unique_ptr<CoreSource>> open_perf_core(int cpu, os::Kernel& kernel,
                                                   const events::Machine& machine) {
  events::Machine core = machine;
  std::erase_if(core.core_pmus, [cpu](const events::CorePmu& pmu) {
    return !pmu.cpus.empty() && !std::ranges::binary_search(pmu.cpus, cpu);
  });
  if (core.core_pmus.empty()) {
    return Error{Errc::unsupported, std::string{machine.no_pmu_reason()},
                 "run on a machine with a PMU, or enable the hypervisor's virtual one"};
  }
  auto source = std::make_unique<PerfSource>(cpu, kernel, std::move(core));
  // A dummy event checks our rights without taking a counter.
  Flags ignored;
  PERFTALLY_TRY(
      source->open({.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY}, true, ignored));
  return {std::move(source)};
}

}  // namespace perftally::counting
