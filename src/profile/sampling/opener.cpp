#include "profile/sampling/session.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "base/text.hpp"
#include "engines/perf_event/attributes.hpp"
#include "engines/perf_event/diagnosis.hpp"
#include "engines/perf_event/self_check.hpp"
#include "events/planning/core_encoding.hpp"
#include "os/process_info.hpp"

namespace perftally::sampling {
namespace {

std::vector<pid_t> threads_in(const SamplingTarget& target, const os::FileTree& files) {
  if (!target.cpus.empty()) return {perf_event::any_thread};
  std::vector<pid_t> threads = target.threads;
  for (const pid_t process : target.processes) {
    std::ranges::copy(os::threads_of(files, process), std::back_inserter(threads));
  }
  std::erase(threads, target.excluded);
  std::ranges::sort(threads);
  threads.erase(std::unique(threads.begin(), threads.end()), threads.end());
  return threads;
}

bool means_absent(int errno_value) {
  return errno_value == ENOENT || errno_value == ENODEV || errno_value == ENXIO ||
         errno_value == EOPNOTSUPP;
}

class EventOpener {
 public:
  EventOpener(SamplingPlan plan, os::Kernel& kernel, const events::Machine& machine)
      : open_{std::move(plan)}, kernel_(kernel), machine_(machine) {}

  Result<OpenedPlan> run() {
    if (machine_.under_hypervisor) PERFTALLY_TRY(probe_pmu());
    // We cannot tell whether a thread that started while we attached has inherited the events.
    // Attaching to it could sample it twice, so start over until no new thread appears.
    for (int attempts_left = 8;; --attempts_left) {
      const std::vector<pid_t> threads = threads_in(plan().target, machine_.files);
      PERFTALLY_TRY(open_on(threads));
      if (std::ranges::includes(threads, threads_in(plan().target, machine_.files))) break;
      if (attempts_left > 1) continue;
      plan().notes.emplace_back("threads kept starting while we attached, and some may be missed");
      break;
    }
    if (opened_once_.size() < plan().events.size()) {
      return Error{Errc::not_found, "the target ended before it could be sampled",
                   "check that it still runs, and that /proc is mounted"};
    }
    for (std::size_t event = 0; event < plan().events.size(); ++event) note_precision(event);
    return std::move(open_);
  }

  /// Whether run() failed because the machine has a PMU that cannot sample even cycles.
  [[nodiscard]] bool pmu_cannot_sample() const { return pmu_cannot_sample_; }

 private:
  SamplingPlan& plan() { return open_.plan; }

  /// Turns off precise sampling if it delivers no samples. Fails if the PMU delivers none at all.
  Result<void> probe_pmu() {
    for (std::size_t index = 0; index < plan().events.size(); ++index) {
      PlannedEvent& event = plan().events[index];
      if (event.role != EventRole::samples || event.encoding.kind != events::PmuKind::core)
        continue;
      bool silent = gives_no_samples(attributes_of(plan(), index), plan().ibs_filter, kernel_);
      if (silent && event.precision.level > 0) {
        constexpr const char* why = "the hypervisor offers precise samples, but delivers none";
        if (event.precision.required > 0) {
          return Error{Errc::unsupported, fmt::format("cannot sample {}: {}", event.name, why),
                       "sample another event, or outside a virtual machine"};
        }
        event.precision = {};
        plan().notes.push_back(not_precise(event, why));
        silent = gives_no_samples(attributes_of(plan(), index), plan().ibs_filter, kernel_);
      }
      pmu_cannot_sample_ = silent;
      if (silent) return Error{Errc::unsupported, "the hypervisor delivers no samples", ""};
      if (const auto why = perf_event::why_miscounted(event.encoding, kernel_, machine_);
          !why.empty()) {
        return Error{Errc::unsupported, fmt::format("cannot sample {}: {}", event.name, why),
                     "sample another event, such as cpu-clock"};
      }
    }
    return {};
  }

  Result<void> open_on(const std::vector<pid_t>& threads) {
    open_.events.clear();
    descriptors_needed_ = 0;
    for (const PlannedEvent& event : plan().events)
      descriptors_needed_ += event.cpus.size() * threads.size();
    for (const pid_t thread : threads) {
      for (std::size_t event = 0; event < plan().events.size(); ++event) {
        if (plan().events[event].leader != event) continue;
        for (const int cpu : plan().events[event].cpus) {
          PERFTALLY_TRY(open_group(event, thread, cpu));
        }
      }
    }
    return {};
  }

  Result<void> open_group(std::size_t leader, pid_t thread, int cpu) {
    int leader_fd = -1;
    for (std::size_t event = leader;
         event < plan().events.size() && plan().events[event].leader == leader; ++event) {
      const int fd = open_stepping_down(event, thread, cpu, leader_fd);
      if (fd == -ESRCH) break;
      if (fd < 0) return explain(event, -fd, thread, cpu);
      if (std::ranges::count(opened_once_, event) == 0) opened_once_.push_back(event);
      OpenedEvent& opened =
          open_.events.emplace_back(OpenedEvent{os::GuardedDescriptor{fd, kernel_}, event, cpu});
      if (event == leader) leader_fd = opened.descriptor.number();
      kernel_.ioctl(opened.descriptor.number(), PERF_EVENT_IOC_ID,
                    reinterpret_cast<long>(&opened.id));
    }
    return {};
  }

  int open_stepping_down(std::size_t event, pid_t thread, int cpu, int leader) {
    Precision& precision = plan().events[event].precision;
    for (;; --precision.level) {
      perf_event_attr attributes = attributes_of(plan(), event);
      const int fd = perf_event::open_event(kernel_, attributes, thread, cpu, leader);
      if (fd >= 0) plan().events[event].excludes_guests = attributes.exclude_guest != 0;
      if (fd >= 0 || fd == -ESRCH || fd == -EMFILE || fd == -ENFILE) return fd;
      // Precision cannot change after the first open: the file has one set of attributes per event.
      if (precision.level <= precision.required || std::ranges::count(opened_once_, event) > 0)
        return fd;
    }
  }

  Error explain(std::size_t index, int errno_value, pid_t thread, int cpu) {
    if (errno_value == EMFILE || errno_value == ENFILE)
      return perf_event::out_of_descriptors(descriptors_needed_);
    const PlannedEvent& event = plan().events[index];
    const perf_event_attr attributes = attributes_of(plan(), index);
    const auto opens = [&](perf_event_attr changed) {
      return static_cast<bool>(
          os::Descriptor{perf_event::open_event(kernel_, changed, thread, cpu, -1)});
    };
    perf_event_attr no_branches = attributes;
    no_branches.sample_type &= ~std::uint64_t{PERF_SAMPLE_BRANCH_STACK};
    perf_event_attr counting = no_branches;
    counting.sample_period = 0;
    counting.freq = false;

    perf_event_attr monotonic = attributes;
    monotonic.clockid = CLOCK_MONOTONIC;

    Error why;
    if (attributes.use_clockid && attributes.clockid != CLOCK_MONOTONIC && errno_value == EINVAL &&
        !opens(attributes) && opens(monotonic)) {
      why = {Errc::unsupported, "its interrupt is an NMI, in which this clock cannot be read",
             "use -k monotonic or -k monotonic_raw"};
    } else if (event.leader != index && opens(attributes)) {
      why = {Errc::unsupported, "the kernel takes it alone, but not in this group",
             "put fewer events in the group, and a hardware event first"};
    } else if (attributes.branch_sample_type != 0 && opens(no_branches)) {
      why = {Errc::unsupported, "its PMU has no branch stack of this kind",
             "sample a hardware event on a CPU with LBR, or do without branches"};
    } else if (event.precision.required > 0 && means_absent(errno_value)) {
      why = {Errc::unsupported, "it needs PEBS, which this machine does not offer",
             "sample another event, or outside a virtual machine"};
    } else if ((means_absent(errno_value) || errno_value == EINVAL) && opens(counting)) {
      why = {Errc::unsupported, "its PMU counts it, but takes no such samples",
             "count it with `perftally stat`"};
    } else {
      why =
          perf_event::diagnose({.errno_value = errno_value,
                                .kind = event.encoding.kind,
                                .counts_kernel = !attributes.exclude_kernel,
                                .useful_in_user_mode = event.modifiers.names_a_level(),
                                .another_process = thread > 0,
                                .whole_cpu = thread == perf_event::any_thread,
                                .only_guests = attributes.exclude_host != 0,
                                .any_thread = events::counts_any_thread(machine_, event.encoding)},
                               kernel_, machine_);
    }
    pmu_cannot_sample_ = means_absent(errno_value) && attributes.branch_sample_type == 0 &&
                         attributes.type == PERF_TYPE_HARDWARE &&
                         (attributes.config & PERF_HW_EVENT_MASK) == PERF_COUNT_HW_CPU_CYCLES;
    return {why.code, fmt::format("cannot sample {}: {}", event.name, why.cause), why.fix};
  }

  void note_precision(std::size_t index) {
    const PlannedEvent& event = plan().events[index];
    const Precision& precision = event.precision;
    const std::uint64_t period = attributes_of(plan(), index).sample_period;
    if (event.period != 0 && period != event.period) {
      plan().notes.push_back(fmt::format("{} has the period {}: IBS counts in sixteens", event.name,
                                         group_digits(period)));
    }
    const bool is_precise = plan().uses_pebs(event) || plan().uses_ibs(event);
    if (precision.wanted == 0 || (is_precise && precision.level >= precision.wanted)) return;
    if (is_precise) {
      plan().notes.push_back(fmt::format("{} has precision {} of {}: the kernel refuses more",
                                         event.name, precision.level, precision.wanted));
      return;
    }
    const char* why = "there is no PEBS or IBS for it here";
    if (precision.supported > 0) {
      why = plan().vendor == events::Vendor::amd
                ? "the kernel refuses IBS, which may need root, -a, and no :u or :k"
                : "the kernel refuses PEBS for it";
    }
    plan().notes.push_back(not_precise(event, why));
  }

  OpenedPlan open_;
  os::Kernel& kernel_;
  const events::Machine& machine_;
  std::vector<std::size_t> opened_once_;  ///< The events that have been opened at least once.
  std::size_t descriptors_needed_ = 0;
  bool pmu_cannot_sample_ = false;
};

}  // namespace

Result<OpenedPlan> open_events(const SamplingRequest& request, const SamplingTarget& target,
                               os::Kernel& kernel, const events::Machine& machine) {
  const KernelFeatures features = KernelFeatures::of(kernel);
  for (std::string_view no_pmu;; no_pmu = "this machine's PMU cannot sample") {
    auto plan = make_plan(request, target, machine, features, no_pmu);
    PERFTALLY_TRY(plan);
    EventOpener opener{std::move(*plan), kernel, machine};
    auto opened = opener.run();
    if (opened || !opener.pmu_cannot_sample()) return opened;
  }
}

}  // namespace perftally::sampling
