#include "measure/cpus/cpu_totals.hpp"

#include <algorithm>
#include <set>

namespace perftally::tool {
namespace {

constexpr std::string_view root_cgroup = "/";

}  // namespace

CpuTotals::CpuTotals(const std::vector<CountedEvent>& events, const MeterTarget& target,
                     Grouping grouping, Topology& topology)
    : events_(&events),
      topology_(&topology),
      grouping_(grouping),
      by_cgroup_(target.cgroups.has_value()),
      whole_cpus_(!by_cgroup_ && target.processes.empty() && target.threads.empty()),
      folded_(no_sums()) {
  for (const CountedEvent& event : events) unproven_.push_back(event.traits.doubts_zero);
}

void CpuTotals::add(const Sweep& sweep, std::uint64_t length_ns) {
  if (!counted_) cgroups_.clear();
  for (const Slice& slice : sweep.slices) enter(slice);
  for (const Slice& slice : sweep.newcomers) {
    for (CpuUsage& usage : enter(slice).usages) usage.late = true;
  }
  counted_ = true;
  counting_ns_ += length_ns;
}

void CpuTotals::skip(const Sweep& sweep) {
  if (!counted_) {
    cgroups_.clear();
    for (const Slice& slice : sweep.slices) enter(slice);
    return;
  }
  for (const Slice& slice : sweep.slices) {
    const auto of_cgroup = cgroups_.find(slice.cgroup);
    if (of_cgroup == cgroups_.end()) continue;
    const auto on_cpu = of_cgroup->second.by_cpu.find(slice.cpu);
    if (on_cpu != of_cgroup->second.by_cpu.end()) on_cpu->second.ended = slice.last;
  }
}

void CpuTotals::clear() {
  cgroups_.clear();
  folded_ = no_sums();
  counted_ = false;
  counting_ns_ = 0;
}

CpuTotals::OnCpu& CpuTotals::enter(const Slice& slice) {
  const auto [of_cgroup, is_new] = cgroups_.try_emplace(slice.cgroup);
  if (is_new) of_cgroup->second.order = cgroups_seen_++;
  OnCpu& on_cpu = of_cgroup->second.by_cpu[slice.cpu];
  on_cpu.place = topology_->place_of(slice.cpu, grouping_);
  on_cpu.ended = slice.last;
  on_cpu.usages.resize(events_->size());
  for (std::size_t event = 0; event < on_cpu.usages.size(); ++event) {
    on_cpu.usages[event].add(slice.usages[event]);
    if (on_cpu.usages[event].usage.raw > 0) unproven_[event] = false;
  }
  return on_cpu;
}

bool CpuTotals::fold_vanished(std::size_t most) {
  std::vector<std::string> vanished;
  for (const auto& [name, of_cgroup] : cgroups_) {
    if (std::ranges::all_of(of_cgroup.by_cpu,
                            [](const auto& on_cpu) { return on_cpu.second.ended; }))
      vanished.push_back(name);
  }
  if (vanished.size() <= most) return false;
  for (const std::string& name : vanished) {
    if (is_nested(name)) continue;
    for (const auto& [cpu, on_cpu] : cgroups_.at(name).by_cpu) add_cpu(folded_, on_cpu);
  }
  for (const std::string& name : vanished) cgroups_.erase(name);
  return true;
}

os::CpuList CpuTotals::cpus() const {
  std::set<int> cpus;
  for (const auto& [name, of_cgroup] : cgroups_) {
    for (const auto& [cpu, on_cpu] : of_cgroup.by_cpu) cpus.insert(cpu);
  }
  return {cpus.begin(), cpus.end()};
}

bool CpuTotals::is_nested(std::string_view cgroup) const {
  if (cgroup == root_cgroup) return false;
  for (std::size_t end = cgroup.find('/'); end != cgroup.npos; end = cgroup.find('/', end + 1)) {
    if (cgroups_.contains(cgroup.substr(0, end))) return true;
  }
  return cgroups_.contains(root_cgroup);
}

bool CpuTotals::has_nested_cgroups() const {
  return std::ranges::any_of(cgroups_,
                             [&](const auto& of_cgroup) { return is_nested(of_cgroup.first); });
}

CpuTotals::Sums CpuTotals::no_sums() const { return Sums(events_->begin(), events_->end()); }

void CpuTotals::add_cpu(Sums& sums, const OnCpu& on_cpu) {
  for (std::size_t event = 0; event < sums.size(); ++event) sums[event].add(on_cpu.usages[event]);
}

CpuTotals::Sums CpuTotals::total_sums() const {
  Sums sums = folded_;
  for (const auto& [name, of_cgroup] : cgroups_) {
    if (is_nested(name)) continue;
    for (const auto& [cpu, on_cpu] : of_cgroup.by_cpu) add_cpu(sums, on_cpu);
  }
  return sums;
}

Measurement CpuTotals::measure(std::size_t event, const CountSum& sum) const {
  const EventTraits& traits = (*events_)[event].traits;
  if (!traits.unavailable.empty()) return unavailable(traits.unavailable);
  if (!counted_) return unavailable("not counted: counting was off");
  if (by_cgroup_ && cgroups_.empty() && sum.parts() == 0)
    return unavailable("not counted: no cgroup matched");
  // A cgroup in which nothing ran has a true count of 0, since its counters were ready.
  Measurement measurement = sum.measurement(by_cgroup_);
  return unproven_[event] && measurement.running_ns > 0 ? unavailable(doubtful_zero) : measurement;
}

ResultSection CpuTotals::section_of(const Sums& sums) const {
  ResultSection section{.counting_off = !counted_};
  for (std::size_t event = 0; event < sums.size(); ++event)
    section.counts.emplace_back((*events_)[event].label, measure(event, sums[event]));
  return section;
}

ResultSection CpuTotals::total() const {
  ResultSection section = section_of(total_sums());
  section.includes_idle_time = whole_cpus_ || cgroups_.contains(root_cgroup);
  return section;
}

std::vector<ResultSection> CpuTotals::rows() const {
  std::map<std::size_t, const std::string*> in_order;
  for (const auto& [name, of_cgroup] : cgroups_) in_order.emplace(of_cgroup.order, &name);
  const Sums total = total_sums();

  std::vector<ResultSection> sections;
  for (const auto& [order, name] : in_order) {
    std::map<CpuPlace, Sums> sums;
    std::map<CpuPlace, std::size_t> cpus;
    for (const auto& [cpu, on_cpu] : cgroups_.at(*name).by_cpu) {
      if (cpus[on_cpu.place]++ == 0) sums.emplace(on_cpu.place, no_sums());
      add_cpu(sums.at(on_cpu.place), on_cpu);
    }
    for (const auto& [place, here] : sums) {
      ResultSection& section = sections.emplace_back(section_of(here));
      section.place = place;
      section.cgroup = *name;
      section.includes_idle_time = whole_cpus_ || *name == root_cgroup;
      // An event that is counted on no CPU stays in every row, so that its reason is shown.
      for (std::size_t event = 0; event < here.size(); ++event)
        section.cpu_counts.push_back(total[event].parts() > 0 ? here[event].parts() : cpus[place]);
    }
  }
  return sections;
}

}  // namespace perftally::tool
