#include "engines/perf_event/opener.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "engines/perf_event/diagnosis.hpp"
#include "events/planning/core_encoding.hpp"

namespace perftally::perf_event {
namespace {

using events::Encoding;
using events::Member;
using events::PmuKind;

bool is_software(const Encoding& encoding, std::initializer_list<std::uint64_t> configs) {
  return encoding.type == PERF_TYPE_SOFTWARE &&
         std::ranges::find(configs, encoding.config) != configs.end();
}

/// Without kernel mode these events would open, and then read 0.
bool happens_only_in_kernel(const Encoding& encoding) {
  return encoding.kind == PmuKind::tracepoint ||
         is_software(encoding, {PERF_COUNT_SW_CONTEXT_SWITCHES, PERF_COUNT_SW_CPU_MIGRATIONS,
                                PERF_COUNT_SW_CGROUP_SWITCHES});
}

bool would_read_zero(const events::Event& event) {
  const auto scheduler_event = [](const Encoding& encoding) {
    return encoding.kind == PmuKind::software && happens_only_in_kernel(encoding);
  };
  return event.modifiers.names_a_level() && !event.modifiers.kernel &&
         std::ranges::any_of(event.encodings, scheduler_event);
}

/// The clocks count both modes, whatever their exclude bits say.
bool is_clock(const Encoding& encoding) {
  return is_software(encoding, {PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_CPU_CLOCK});
}

bool reachable(const events::CorePmu& pmu, const os::CpuList& cpus) {
  return cpus.empty() || pmu.cpus.empty() || !os::intersect(cpus, pmu.cpus).empty();
}

class Opener {
 public:
  Opener(const events::Plan& plan, CounterTarget target, os::Kernel& kernel,
         const events::Machine& machine, const GroupLender& lender)
      : plan_(plan),
        target_(std::move(target)),
        kernel_(kernel),
        machine_(machine),
        lender_(lender),
        refusals_(plan.events.size()) {
    if (!target_.tied_to.empty()) target_.cpus = target_.tied_to;
    for (const events::Event& event : plan.events) {
      events::Modifiers& modifiers =
          open_.layout.events.emplace_back(OpenEvent{{.event = event}}).event.modifiers;
      if (!modifiers.names_a_level() || std::ranges::none_of(event.encodings, is_clock)) continue;
      modifiers.user = modifiers.kernel = modifiers.hypervisor = false;
      note(fmt::format("{} counts user and kernel mode: the clock cannot tell them apart",
                       event.name));
    }
  }

  /// False when descriptors ran out.
  bool open_on(pid_t thread, int cpu) {
    thread_ = thread;
    cpu_ = cpu;
    const os::CpuList cpus = cpu < 0 ? target_.cpus : os::CpuList{cpu};
    for (const events::Group& group : plan_.groups) {
      std::vector<Member> waiting;
      std::ranges::copy_if(group.members, std::back_inserter(waiting), [&](const Member& member) {
        return applies(member.encoding, cpus) && !would_read_zero(plan_.events[member.event]);
      });
      while (!waiting.empty() && !exhausted_) {
        const std::size_t leader = open_.descriptors.size();
        auto lacking = borrow_group(waiting);
        waiting = lacking ? std::move(*lacking) : open_group(waiting);
        set_read_formats(leader);
      }
    }
    return !exhausted_;
  }

  OpenCounters finish() && {
    for (std::size_t event = 0; event < plan_.events.size(); ++event) describe(event);
    return std::move(open_);
  }

 private:
  [[nodiscard]] bool applies(const Encoding& encoding, const os::CpuList& cpus) const {
    const events::CorePmu* pmu = machine_.core_pmu(encoding.pmu);
    if (encoding.kind == PmuKind::uncore) return thread_ == any_thread && !target_.cgroup;
    return pmu == nullptr || reachable(*pmu, cpus);
  }

  /// Returns the members that the borrowed group lacks, or nothing if there is none to borrow.
  std::optional<std::vector<Member>> borrow_group(const std::vector<Member>& members) {
    if (!lender_) return std::nullopt;
    std::vector<perf_event_attr> attributes;
    attributes.reserve(members.size());
    for (const Member& member : members) {
      attributes.push_back(attributes_for(member.encoding,
                                          open_.layout.events[member.event].event.modifiers,
                                          target_, attributes.empty()));
    }
    std::vector<os::Descriptor> lent = lender_(attributes, cpu_);
    if (lent.size() != members.size()) return std::nullopt;

    const std::size_t leader = open_.descriptors.size();
    std::vector<Member> lacking;
    for (std::size_t position = 0; position < members.size(); ++position) {
      if (lent[position]) {
        keep(std::move(lent[position]), members[position], leader);
      } else {
        lacking.push_back(members[position]);
      }
    }
    if (lacking.size() == members.size()) return std::nullopt;
    return lacking;
  }

  /// Returns the members that the kernel accepts alone but not in this group.
  std::vector<Member> open_group(const std::vector<Member>& members) {
    const std::size_t leader = open_.descriptors.size();
    std::vector<Member> left_over;
    for (const Member& member : members) {
      const bool leads = open_.descriptors.size() == leader;
      const int fd = open_member(member, leads ? -1 : open_.descriptors[leader].get());
      if (fd >= 0) {
        keep(os::Descriptor{fd}, member, leader);
      } else if (fd == -EMFILE || fd == -ENFILE) {
        exhausted_ = true;
      } else if (!leads && fd != -ESRCH && os::Descriptor{open_member(member, -1)}) {
        left_over.push_back(member);
        note(fmt::format("{} counts apart from its group: the kernel will not join them",
                         plan_.events[member.event].name));
      } else if (fd != -ESRCH) {
        refuse(member, -fd);
      }
    }
    return left_over;
  }

  void set_read_formats(std::size_t leader) {
    const std::size_t size = open_.descriptors.size() - leader;
    for (std::size_t position = 0; position < size && target_.reads_groups(); ++position) {
      open_.layout.counters[leader + position].format = ReadFormat::in_group(position, size);
    }
  }

  /// Opens one counter, falling back to what this user and this kernel allow.
  int open_member(const Member& member, int leader) {
    const int fd = open_in_allowed_modes(member, leader);
    if (fd != -EACCES || !counts_any_thread(machine_, member.encoding)) return fd;
    Member own_thread = member;
    own_thread.encoding.config &= ~events::any_thread_bit;
    const int retried = open_in_allowed_modes(own_thread, leader);
    if (retried >= 0) {
      open_.layout.events[member.event].traits.flags |= Flag::proxy;
      note(fmt::format("{} is a proxy, of one thread: {}", plan_.events[member.event].name,
                       any_thread_denial(machine_).message()));
    }
    return retried;
  }

  int open_in_allowed_modes(const Member& member, int leader) {
    events::Modifiers& modifiers = open_.layout.events[member.event].event.modifiers;
    // `run --user-only` would accept kernel mode, and then count user mode only.
    const bool lacks_kernel_mode = machine_.emulated_pmu && member.is_core();
    const bool wants_kernel_mode = modifiers.kernel || !modifiers.names_a_level();
    const int fd = lacks_kernel_mode && wants_kernel_mode && thread_ != any_thread
                       ? -EACCES
                       : attempt(member.encoding, modifiers, leader);
    if (thread_ == any_thread) return fd;  // Permission to count a CPU includes kernel mode.
    if (fd != -EACCES || modifiers.names_a_level() || happens_only_in_kernel(member.encoding)) {
      return fd;
    }
    events::Modifiers user_only = modifiers;
    user_only.user = true;
    const int retried = attempt(member.encoding, user_only, leader);
    if (retried >= 0 && !is_clock(member.encoding)) {
      modifiers = user_only;
      note(lacks_kernel_mode
               ? fmt::format("kernel mode is not counted: {}", no_emulated_kernel_mode)
               : user_only_note(machine_));
    }
    // If the PMU cannot exclude the kernel, the real problem is the first denial.
    return retried == -EINVAL && member.encoding.kind == PmuKind::other ? fd : retried;
  }

  /// Changes `modifiers` if guests had to be left out.
  int attempt(const Encoding& encoding, events::Modifiers& modifiers, int leader) {
    perf_event_attr attributes = attributes_for(encoding, modifiers, target_, leader < 0);
    const events::CorePmu* pmu = machine_.core_pmu(encoding.pmu);
    if (target_.user_reads && pmu != nullptr) attributes.config1 |= pmu->user_read_request;
    int fd = open_event(kernel_, attributes, thread_, cpu_, leader, target_.cgroup);
    if (fd == -EINVAL && attributes.inherit_thread) {
      attributes.inherit_thread = false;  // It came with Linux 5.13.
      fd = open_event(kernel_, attributes, thread_, cpu_, leader);
      if (fd >= 0) note("child processes are counted too: this kernel cannot leave them out");
    }
    if (fd >= 0 && attributes.exclude_guest && (modifiers.guest || !modifiers.host)) {
      modifiers.host = true;
      modifiers.guest = false;
      note("work inside VMs is not counted: the kernel keeps the host's counters out of guests");
    }
    return fd;
  }

  void keep(os::Descriptor descriptor, const Member& member, std::size_t leader) {
    const events::CorePmu* pmu = machine_.core_pmu(member.encoding.pmu);
    const std::ptrdiff_t core_type = pmu != nullptr ? pmu - machine_.core_pmus.data() : 0;
    open_.layout.events[member.event].counters.push_back(open_.descriptors.size());
    open_.layout.counters.push_back(
        {.encoding = member.encoding,
         .thread = thread_,
         .place = static_cast<std::size_t>(cpu_ >= 0 ? cpu_ : core_type),
         .leader = leader});
    open_.descriptors.push_back(std::move(descriptor));
  }

  void refuse(const Member& member, int errno_value) {
    if (refusals_[member.event]) return;
    const events::Modifiers& asked = plan_.events[member.event].modifiers;
    const bool only_kernel = happens_only_in_kernel(member.encoding);
    const bool needs_kernel = only_kernel || member.encoding.kind == PmuKind::other;
    refusals_[member.event] =
        diagnose({.errno_value = errno_value,
                  .kind = member.encoding.kind,
                  .counts_kernel = asked.names_a_level() ? asked.kernel : needs_kernel,
                  .useful_in_user_mode = !needs_kernel,
                  .another_process = thread_ > 0,
                  .whole_cpu = thread_ == any_thread,
                  .only_guests = asked.guest && !asked.host},
                 kernel_, machine_);
  }

  [[nodiscard]] std::string why_not_open(std::size_t index) const {
    const events::Event& event = plan_.events[index];
    if (!event.unavailable.empty()) return event.unavailable;
    if (would_read_zero(event)) return "it happens only in kernel mode; fix: drop the :u";
    if (const auto& refusal = refusals_[index]) return refusal->message();
    if (std::ranges::any_of(event.encodings,
                            [&](const Encoding& one) { return applies(one, target_.cpus); })) {
      return "the target ended before it could be counted";
    }
    if (!event.encodings.empty() && event.encodings.front().kind == PmuKind::uncore) {
      return fmt::format("unsupported: its PMU counts a whole package and cannot follow a {}",
                         target_.cgroup ? "cgroup" : "task");
    }
    return "unsupported on the cores that the target may run on";
  }

  /// Whether the event has a counter on each type of core that the target can run on.
  [[nodiscard]] bool follows_everywhere(const OpenEvent& open) const {
    const auto& counters = open_.layout.counters;
    if (!counters[open.counters.front()].encoding.is_core()) return true;
    return !machine_.hybrid() || std::ranges::all_of(machine_.core_pmus, [&](const auto& pmu) {
      return !reachable(pmu, target_.tied_to) ||
             std::ranges::any_of(open.counters, [&](std::size_t counter) {
               return counters[counter].encoding.pmu == pmu.name;
             });
    });
  }

  void describe(std::size_t index) {
    const events::Event& asked = plan_.events[index];
    OpenEvent& open = open_.layout.events[index];
    open.label = label_of(asked, open.event.modifiers);
    const auto& refusal = refusals_[index];
    open.refused = refusal.has_value();
    if (open.counters.empty()) {
      open.traits.unavailable = why_not_open(index);
      open.denied =
          refusal && (refusal->code == Errc::permission || kernel_.perf_event_open_barrier());
      return;
    }
    std::ranges::stable_sort(open.counters, {}, [&](std::size_t counter) {
      return open_.layout.counters[counter].place;
    });
    open.traits.scalable = follows_everywhere(open);
    open.traits.doubts_zero = asked.unproven;
    if (asked.proxy) open.traits.flags |= Flag::proxy;
    if (refusal && open.traits.scalable && thread_ != any_thread) {
      open.traits.flags |= Flag::partial;
      note(fmt::format("{} misses some threads: {}", asked.name, refusal->message()));
    }
  }

  void note(std::string text) {
    if (std::ranges::find(open_.notes, text) == open_.notes.end()) {
      open_.notes.push_back(std::move(text));
    }
  }

  const events::Plan& plan_;
  CounterTarget target_;
  os::Kernel& kernel_;
  const events::Machine& machine_;
  const GroupLender& lender_;
  std::vector<std::optional<Error>> refusals_;
  OpenCounters open_;
  pid_t thread_ = 0;  ///< Where counters are being opened.
  int cpu_ = -1;
  bool exhausted_ = false;
};

}  // namespace

Result<OpenCounters> open_counters(const events::Plan& plan, const CounterTarget& target,
                                   std::span<const pid_t> threads, os::Kernel& kernel,
                                   const events::Machine& machine, const GroupLender& lender) {
  Opener opener{plan, target, kernel, machine, lender};
  const os::CpuList cpus = target.tied_to.empty() ? os::CpuList{-1} : target.tied_to;
  for (const pid_t thread : threads) {
    if (std::ranges::all_of(cpus, [&](int cpu) { return opener.open_on(thread, cpu); })) continue;
    std::size_t members = 0;
    for (const events::Group& group : plan.groups) members += group.members.size();
    return out_of_descriptors(members * threads.size() * cpus.size());
  }
  return std::move(opener).finish();
}

}  // namespace perftally::perf_event
