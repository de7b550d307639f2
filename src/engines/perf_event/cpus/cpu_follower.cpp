#include "engines/perf_event/cpus/cpu_follower.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/text.hpp"
#include "engines/perf_event/diagnosis.hpp"
#include "engines/perf_event/metrics_overflow.hpp"
#include "events/perf_metrics.hpp"
#include "os/process_info.hpp"

namespace perftally::perf_event {
namespace {

using events::PmuKind;

Result<void> check_online(const os::CpuList& wanted, const os::FileTree& files) {
  const os::CpuList online = os::online_cpus(files);
  os::CpuList missing;
  std::ranges::set_difference(wanted, online, std::back_inserter(missing));
  if (missing.empty()) return {};
  return Error{Errc::invalid_argument,
               fmt::format("CPU {} is offline or does not exist", os::format_cpu_list(missing)),
               fmt::format("choose among {}", os::format_cpu_list(online))};
}

/// A core PMU lists only those of its CPUs that are online.
void reread_core_types(events::Machine& machine) {
  for (events::CorePmu& pmu : machine.core_pmus) {
    const auto cpus = os::parse_cpu_list(machine.read_pmu_file(pmu.name, "cpus").value_or(""));
    if (!pmu.cpus.empty() && cpus && !cpus->empty()) pmu.cpus = *cpus;
  }
}

os::CpuList cpus_of(const std::map<int, HotplugWatch>& watches) {
  os::CpuList cpus;
  for (const auto& [cpu, watch] : watches) cpus.push_back(cpu);
  return cpus;
}

/// Held while new counters are opened, so that the program keeps some descriptors for other uses.
std::array<os::Descriptor, 16> spare_descriptors() {
  std::array<os::Descriptor, 16> spare;
  for (os::Descriptor& one : spare) one = os::Descriptor{::open("/", O_PATH | O_CLOEXEC)};
  return spare;
}

Error with_bpf_advice(Error shortage, const MeterTarget& target) {
  if (target.cgroups) shortage.fix += ", or use --engine bpf, which needs none for a cgroup";
  return shortage;
}

std::string name_of(const SiteCounters& entry) {
  if (entry.cgroup.name.empty()) return fmt::format("CPU {}", entry.site.cpu);
  return fmt::format("cgroup {}", printable(entry.cgroup.name));
}

/// Rereads the counters whose usage was impossible, so that one bad reading does not spoil the next
/// interval too. Also re-enables a pinned group that was evicted.
void recover(SiteCounters& entry, const std::vector<std::size_t>& faulty, os::Kernel& kernel) {
  const OpenCounters& counters = *entry.counters;
  for (const std::size_t counter : faulty) {
    if (entry.totals[counter].fault != Fault::evicted) continue;
    const std::size_t leader = counters.layout.counters[counter].leader;
    kernel.ioctl(counters.descriptors[leader].get(), PERF_EVENT_IOC_ENABLE, 0);
  }
  const std::vector<Reading> again = read_totals(counters, kernel);
  for (const std::size_t counter : faulty) entry.totals[counter] = again[counter];
}

}  // namespace

CpuFollower::CpuFollower(events::Plan plan, const MeterTarget& target, os::Kernel& kernel,
                         const events::Machine& machine, GroupLender lender)
    : plan_(std::move(plan)),
      target_(target),
      kernel_(&kernel),
      machine_(machine),
      lender_(std::move(lender)) {}

Result<CpuFollower> CpuFollower::open(events::Plan plan, const MeterTarget& target,
                                      os::Kernel& kernel, const events::Machine& machine,
                                      GroupLender lender) {
  PERFTALLY_TRY(check_online(target.cpus, machine.files));
  CpuFollower follower{std::move(plan), target, kernel, machine, std::move(lender)};
  PERFTALLY_TRY(follower.start());
  return follower;
}

Result<void> CpuFollower::start() {
  warn_of_lost_overflows(plan_, machine_);
  for (const std::string& text : plan_.notes) note(text);
  find_sites(target_.cpus.empty() ? os::online_cpus(machine_.files) : target_.cpus);
  add_new_entries();
  const auto explained = [&](const Error& error) {
    return error.code == Errc::resources ? descriptor_shortage() : error;
  };
  if (const auto watching = watch_new_cpus(); !watching) return explained(watching.error());
  for (SiteCounters& entry : entries_) {
    if (!watches_.contains(entry.site.cpu)) entry.ended = true;
    if (const auto opened = open_entry(entry); !opened) return explained(opened.error());
  }
  std::erase_if(entries_, [](const SiteCounters& entry) { return entry.ended; });
  describe_events();
  // Opening takes a while, so read the starting totals afterwards, all at about the same time.
  for (SiteCounters& entry : entries_) {
    note_refusals(entry);
    entry.read_ns = kernel_->now_ns();
    entry.totals = read_totals(*entry.counters, *kernel_);
  }
  return {};
}

Result<void> CpuFollower::watch_new_cpus() {
  const os::CpuList online = os::online_cpus(machine_.files);
  for (const int cpu : target_.cpus.empty() ? online : os::intersect(online, target_.cpus)) {
    if (watches_.contains(cpu)) continue;
    auto watch = HotplugWatch::open(cpu, *kernel_, machine_);
    if (!watch && watch.error().code == Errc::not_found) continue;
    PERFTALLY_TRY(watch);
    watches_.emplace(cpu, std::move(*watch));
  }
  return {};
}

void CpuFollower::find_sites(const os::CpuList& cpus) {
  UncoreMasks masks = masks_;
  if (!target_.cgroups) read_uncore_masks(plan_, machine_.files, masks);
  if (cpus == cpus_ && masks == masks_) return;
  cpus_ = cpus;
  masks_ = std::move(masks);
  sites_ = sites_for(cpus_, masks_, machine_.files);
  reread_core_types(machine_);
}

void CpuFollower::add_new_entries() {
  std::vector<os::Cgroup> cgroups =
      target_.cgroups ? target_.cgroups->find() : std::vector<os::Cgroup>(1);
  std::map<std::string, std::size_t> rank;
  for (const os::Cgroup& cgroup : cgroups) rank.emplace(cgroup.name, rank.size());
  std::vector<std::vector<SiteCounters>> old(cgroups.size());
  for (SiteCounters& entry : entries_) {
    // find() can miss a cgroup when descriptors are short, so only mark_ended() removes one.
    const auto [place, missed] = rank.try_emplace(entry.cgroup.name, rank.size());
    if (missed) {
      cgroups.push_back(entry.cgroup);
      old.emplace_back();
    }
    old[place->second].push_back(std::move(entry));
  }

  entries_.clear();
  for (std::size_t index = 0; index < cgroups.size(); ++index) {
    std::vector<SiteCounters>& entries = old[index];
    const std::ptrdiff_t kept = std::ssize(entries);
    for (const CounterSite& site : sites_) {
      if (std::ranges::binary_search(entries.begin(), entries.begin() + kept, site, {},
                                     &SiteCounters::site))
        continue;
      entries.push_back({.site = site, .cgroup = cgroups[index]});
    }
    std::ranges::inplace_merge(entries, entries.begin() + kept, {}, &SiteCounters::site);
    std::ranges::move(entries, std::back_inserter(entries_));
  }
}

/// If the CPU or the cgroup has gone meanwhile, this sets `ended` and succeeds.
Result<void> CpuFollower::open_entry(SiteCounters& entry) {
  if (entry.ended) return {};
  os::Descriptor directory;
  if (target_.cgroups) {
    const std::string path = target_.cgroups->directory_of(entry.cgroup.name);
    directory = os::Descriptor{::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    const int cause = errno;
    entry.ended = !target_.cgroups->exists(entry.cgroup);
    if (entry.ended) return {};
    if (!directory)
      return system_error(cause, fmt::format("cannot open {}", printable(path)),
                          "run as a user who may read it");
  }
  auto counters = open_on_cpu(part_of(plan_, entry.site.uncore), entry.site.opened_on,
                              directory ? std::optional{directory.get()} : std::nullopt, *kernel_,
                              machine_, lender_);
  if (counters && directory &&
      CgroupTimeCheck::is_needed(counters->layout, entry.cgroup, machine_.files)) {
    if (auto check = CgroupTimeCheck::open(entry.site.cpu, directory.get(), *kernel_, machine_)) {
      entry.wait_check = std::move(*check);
    } else {
      counters = check.error();
    }
  }
  const auto cpu_went = [&] { return watches_.at(entry.site.cpu).has_been_offline(*kernel_); };
  if (!counters && counters.error().code == Errc::not_found) {
    // A cgroup that is being removed loses its controller a moment before its directory.
    if (directory && !has_controller_ && target_.cgroups->exists(entry.cgroup) && !cpu_went())
      return explain_absence(entry.cgroup);
    entry.ended = true;
    return {};
  }
  PERFTALLY_TRY(counters);
  entry.ended = std::ranges::any_of(counters->layout.events, &OpenEvent::refused) && cpu_went();
  if (entry.ended) return {};
  has_controller_ |= directory && entry.cgroup.name != "/";
  entry.counters = std::move(*counters);
  return {};
}

void CpuFollower::open_late(SiteCounters& entry) {
  if (const auto opened = open_entry(entry); !opened) {
    Error error = opened.error();
    if (error.code == Errc::resources) {
      error =
          with_bpf_advice({error.code, "no file descriptor is left", "raise `ulimit -n`"}, target_);
    }
    note(fmt::format("{} is not counted: {}", name_of(entry), error.message()));
  }
  if (!entry.counters) return;
  note_refusals(entry);
  entry.fresh = true;
  entry.read_ns = kernel_->now_ns();
  entry.totals = read_totals(*entry.counters, *kernel_);
}

/// cgroup v2 enables the perf_event controller implicitly. But the kernel applies that below the
/// root only when the root's controllers change, which may never have happened since boot.
Error CpuFollower::explain_absence(const os::Cgroup& cgroup) const {
  return {Errc::unsupported,
          fmt::format("the kernel has not given cgroup {} its perf_event controller",
                      printable(cgroup.name)),
          fmt::format(
              "enable any controller at the root: echo +cpu | sudo tee {}/cgroup.subtree_control",
              printable(target_.cgroups->directory_of("/")))};
}

Error CpuFollower::descriptor_shortage() const {
  std::size_t needed = cpus_.size() * HotplugWatch::descriptors;
  for (const SiteCounters& entry : entries_) {
    for (const events::Event& event : plan_.events) {
      needed += belongs(event, entry.site, machine_) ? 1 : 0;
    }
  }
  return with_bpf_advice(out_of_descriptors(needed), target_);
}

void CpuFollower::describe_events() {
  // If no cgroup matches yet, open the events on whole CPUs to learn which can be counted.
  std::vector<SiteCounters> samples;
  for (const CounterSite& site : entries_.empty() ? sites_ : std::vector<CounterSite>{}) {
    auto counters = open_on_cpu(part_of(plan_, ""), site.cpu, {}, *kernel_, machine_);
    if (!counters) continue;
    counters->descriptors.clear();
    samples.push_back({.site = site, .counters = std::move(*counters)});
  }
  for (std::size_t event = 0; event < plan_.events.size(); ++event) {
    layout_.events.push_back(describe(event, entries_.empty() ? samples : entries_));
  }
}

/// Takes an event's description from a site where it counts, or else from one that refused it.
OpenEvent CpuFollower::describe(std::size_t index, const std::vector<SiteCounters>& entries) const {
  const events::Event& event = plan_.events[index];
  OpenEvent open;
  bool lacking = false;
  for (const SiteCounters& entry : entries) {
    if (!belongs(event, entry.site, machine_)) {
      lacking |= entry.site.uncore.empty();
    } else if (entry.counters && open.counters.empty()) {
      open = entry.counters->layout.events[index];
    }
  }
  open.counters.clear();
  if (lacking && event.partial) open.traits.flags |= Flag::partial;
  if (open.label) return open;

  open.label = label_of(event, event.modifiers);
  open.event = event;
  if (event.encodings.empty()) {
    open.traits.unavailable = event.unavailable;
  } else if (event.encodings.front().kind == PmuKind::uncore && target_.cgroups) {
    open.traits.unavailable =
        "unsupported: its PMU counts a whole package and cannot follow a cgroup";
  } else {
    open.traits.unavailable =
        fmt::format("unsupported on CPU {}: its PMU counts on others", os::format_cpu_list(cpus_));
  }
  return open;
}

void CpuFollower::note_refusals(const SiteCounters& entry) {
  for (const std::string& text : entry.counters->notes) note(text);
  for (std::size_t event = 0; event < plan_.events.size(); ++event) {
    const OpenEvent& here = entry.counters->layout.events[event];
    if (!here.refused || !layout_.events[event].traits.unavailable.empty()) continue;
    note(fmt::format("{} is not counted for {}: {}", here.event.name, name_of(entry),
                     here.traits.unavailable));
  }
}

void CpuFollower::note(std::string text) {
  constexpr std::size_t most_notes = 1000;  // Cgroups may come and go for months.
  if (told_.size() < most_notes && told_.insert(text).second) notes_.push_back(std::move(text));
}

void CpuFollower::mark_ended() {
  std::erase_if(watches_, [&](const auto& watch) {
    if (!watch.second.has_been_offline(*kernel_)) return false;
    note(fmt::format("CPU {} went offline; it counts again from the first read after it is back",
                     watch.first));
    return true;
  });
  find_sites(cpus_of(watches_));
  const os::Cgroup* asked = nullptr;
  bool gone = false;
  for (SiteCounters& entry : entries_) {
    if (target_.cgroups && (asked == nullptr || asked->id != entry.cgroup.id)) {
      asked = &entry.cgroup;
      gone = !target_.cgroups->exists(entry.cgroup);
    }
    entry.ended = gone || !std::ranges::binary_search(sites_, entry.site);
  }
}

void CpuFollower::collect(SiteCounters& entry, Slice& slice) {
  const std::uint64_t since_ns = std::exchange(entry.read_ns, kernel_->now_ns());
  std::vector<Reading> before;
  if (entry.counters) before = std::exchange(entry.totals, read_totals(*entry.counters, *kernel_));
  if (entry.wait_check) entry.wait_check->read(*kernel_);
  const std::uint64_t elapsed_ns = kernel_->now_ns() - since_ns;

  std::vector<std::size_t> faulty;
  slice.usages.resize(plan_.events.size());
  for (std::size_t event = 0; event < plan_.events.size(); ++event) {
    const EventTraits& traits = layout_.events[event].traits;
    const OpenEvent* here = entry.counters ? &entry.counters->layout.events[event] : nullptr;
    const bool counts = here != nullptr && !here->counters.empty();
    if (!counts && !belongs(plan_.events[event], entry.site, machine_)) continue;
    Usage usage{.fault = Fault::not_opened};
    if (counts) {
      const std::size_t counter = here->counters.front();  // A site has one PMU for each event.
      usage = usage_between(before[counter], entry.totals[counter], elapsed_ns, traits);
      if (usage.fault != Fault::none) faulty.push_back(counter);
      flag_wrong_times(entry, usage);
      if (events::host_perf_metrics_field(entry.counters->layout.counters[counter].encoding))
        flag_perf_metrics_drift(entry, usage);
    }
    slice.usages[event] = slice.usages[event].value_or(Usage{}) += usage;
  }
  if (!faulty.empty()) recover(entry, faulty, *kernel_);
}

void CpuFollower::flag_wrong_times(const SiteCounters& entry, Usage& usage) {
  if (!entry.wait_check || !entry.wait_check->may_inflate(usage)) return;
  usage.flags |= Flag::disturbed;
  note(
      "disturbed: another program counted software events by cgroup before we began, so this "
      "kernel makes the estimates of hardware events too high; fix: use --engine bpf, or Linux "
      "6.2");
}

/// Linux rounds a PERF_METRICS field each time that the event is switched out, and the error grows
/// until the next read.
void CpuFollower::flag_perf_metrics_drift(const SiteCounters& entry, Usage& usage) {
  const bool by_cgroup = !entry.cgroup.name.empty() && entry.cgroup.name != "/";
  const bool stays_on_cpu = !by_cgroup && usage.running_ns == usage.enabled_ns;
  if (stays_on_cpu || usage.running_ns <= 2 * events::perf_metrics_read_period_ns) return;
  usage.flags |= Flag::disturbed;
  note(
      "disturbed: top-down shares drift when they are switched out often between two reads; fix: "
      "read them with -I 10");
}

void CpuFollower::renew() {
  const auto has_ended = [](const SiteCounters& entry) { return entry.ended; };
  std::erase_if(entries_, has_ended);
  if (const auto watching = watch_new_cpus(); !watching) {
    note(fmt::format("a CPU that came online is not counted: {}", watching.error().message()));
  }
  find_sites(cpus_of(watches_));
  // An uncore PMU's mask may have just moved. Do not count it at both the old and the new site.
  std::erase_if(entries_, [&](const SiteCounters& entry) {
    return !std::ranges::binary_search(sites_, entry.site);
  });
  add_new_entries();
  for (SiteCounters& entry : entries_) entry.fresh = false;
  if (std::ranges::all_of(entries_,
                          [](const SiteCounters& entry) { return entry.counters.has_value(); }))
    return;

  const auto spare = spare_descriptors();
  for (SiteCounters& entry : entries_) {
    if (!entry.counters) open_late(entry);
  }
  std::erase_if(entries_, has_ended);
}

void CpuFollower::add_empty_slice(const CounterSite& site, const std::string& cgroup,
                                  std::vector<Slice>& slices) const {
  if (site.uncore.empty()) slices.push_back({site.cpu, cgroup});
  // An uncore PMU that only moved to another CPU has missed nothing.
  if (slices.empty() || slices.back().cpu != site.cpu) return;
  slices.back().usages.resize(plan_.events.size());
  for (std::size_t event = 0; event < plan_.events.size(); ++event) {
    if (belongs(plan_.events[event], site, machine_)) slices.back().usages[event].emplace();
  }
}

std::vector<Slice> CpuFollower::newcomers() const {
  std::vector<Slice> slices;
  for (const SiteCounters& entry : entries_) {
    if (entry.fresh) add_empty_slice(entry.site, entry.cgroup.name, slices);
  }
  return slices;
}

std::vector<Slice> CpuFollower::missed(const std::string& cgroup) const {
  std::vector<Slice> slices;
  for (const CounterSite& site : sites_) add_empty_slice(site, cgroup, slices);
  for (Slice& slice : slices) slice.last = true;
  return slices;
}

}  // namespace perftally::perf_event
