// Mirrors the cgroup hierarchy, and adds up the usage of each selected cgroup. The BPF program
// charges only the cgroup that a task is directly in, so that a context switch costs the same at
// any depth. This class adds those charges to the ancestors.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "engines/bpf/kernel/interface.h"
#include "engines/usage.hpp"
#include "os/cgroups.hpp"
#include "os/descriptor.hpp"

namespace perftally::bpf {

/// The usage of each event on each CPU.
class UsageByCpu {
 public:
  /// `usages` has one element for each event.
  void add(int cpu, std::span<const Usage> usages) {
    std::vector<Usage>& sums = by_cpu_[cpu];
    sums.resize(usages.size());
    for (std::size_t event = 0; event < usages.size(); ++event) sums[event] += usages[event];
  }

  [[nodiscard]] Usage of(int cpu, std::size_t event) const {
    const auto found = by_cpu_.find(cpu);
    return found == by_cpu_.end() ? Usage{} : found->second[event];
  }

 private:
  std::map<int, std::vector<Usage>> by_cpu_;
};

struct SubjectUsage {
  std::string cgroup;
  UsageByCpu usage;
  bool last = false;  ///< The cgroup has been removed.
};

class CgroupTree {
 public:
  /// The BPF program must already be attached, or a cgroup created during the scan would be missed.
  explicit CgroupTree(os::CgroupSelection selection);

  void take_notice(const tally_notice& notice, std::string_view name);
  /// Rescans the hierarchy. For the next rounds, a charge to an unknown cgroup marks all counts as
  /// incomplete.
  void notices_were_lost();

  /// A round is one collection from all CPUs. A cgroup's last charges may arrive after the notice
  /// of its removal, so the removal takes effect only once a further whole round has passed.
  void begin_round();
  void charge(std::uint64_t cgroup, int cpu, std::span<const Usage> usages);
  void end_round();
  /// How many removals are waiting for a round.
  [[nodiscard]] std::size_t endings() const { return endings_.size(); }

  /// Returns and resets the usage of each selected cgroup, in the selection's order. Then forgets
  /// the cgroups that were removed.
  std::vector<SubjectUsage> take_usage();
  std::set<std::string> take_notes() { return std::exchange(notes_, {}); }

 private:
  struct Node {
    std::uint64_t parent = 0;
    std::string name;
    bool selected = false;
    bool removed = false;
  };
  struct Selected {
    UsageByCpu usage;
    std::size_t living = 0;  ///< Live cgroups of this name. A name can be reused between reads.
  };

  void add(std::uint64_t id, std::uint64_t parent, std::string_view leaf_name);
  void scan();
  void scan_below(std::uint64_t id, os::Descriptor directory, std::set<std::uint64_t>& seen);
  /// Charges `id` and its ancestors, up to but excluding `below`.
  void charge_ancestors(std::uint64_t id, int cpu, std::span<const Usage> usages,
                        std::uint64_t below = 0);
  void put_in_order();

  os::CgroupSelection selection_;
  std::unordered_map<std::uint64_t, Node> nodes_;
  std::map<std::string, Selected> selected_;
  std::vector<std::string> order_;  ///< The keys of `selected_`. Cleared when a cgroup is added.
  std::vector<tally_notice> endings_;
  std::vector<tally_notice> due_;
  std::set<std::uint64_t> unreadable_;  ///< Cgroups whose children could not be listed.
  int doubtful_rounds_ = 0;
  std::set<std::string> notes_;
};

}  // namespace perftally::bpf
