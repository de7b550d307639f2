// Adds up a CpuMeter's sweeps over an interval or a run, and makes the rows of a result from them.
#pragma once

#include <map>

#include "engines/cpu_meter.hpp"
#include "measure/cpus/count_sum.hpp"
#include "results/run_result.hpp"

namespace perftally::tool {

/// The sections that it returns have counts, but no metrics yet.
class CpuTotals {
 public:
  /// `events` and `topology` must outlive this object.
  CpuTotals(const std::vector<CountedEvent>& events, const MeterTarget& target, Grouping grouping,
            Topology& topology);

  /// Adds a sweep that covers `length_ns` during which counting was on.
  void add(const Sweep& sweep, std::uint64_t length_ns);
  /// Takes a sweep during which counting was off. Ignores its counts, but records which rows exist.
  void skip(const Sweep& sweep);
  void clear();
  /// If more than `most` cgroups have vanished, drops their rows and returns true. The total keeps
  /// their counts.
  bool fold_vanished(std::size_t most);

  [[nodiscard]] std::uint64_t counting_ns() const { return counting_ns_; }
  [[nodiscard]] os::CpuList cpus() const;
  [[nodiscard]] bool has_nested_cgroups() const;
  /// Whether there is more to show than the total.
  [[nodiscard]] bool splits() const { return by_cgroup_ || grouping_ != Grouping::all; }

  /// Counts the work of a nested cgroup once.
  [[nodiscard]] ResultSection total() const;
  /// One section for each cgroup and place, ordered by cgroup first.
  [[nodiscard]] std::vector<ResultSection> rows() const;

 private:
  using Sums = std::vector<CountSum>;
  /// One cgroup on one CPU.
  struct OnCpu {
    CpuPlace place;
    std::vector<CpuUsage> usages;
    bool ended = false;
  };
  struct OfCgroup {
    std::size_t order = 0;
    std::map<int, OnCpu> by_cpu;
  };

  OnCpu& enter(const Slice& slice);
  [[nodiscard]] bool is_nested(std::string_view cgroup) const;
  [[nodiscard]] Sums no_sums() const;
  static void add_cpu(Sums& sums, const OnCpu& on_cpu);
  [[nodiscard]] Sums total_sums() const;
  [[nodiscard]] Measurement measure(std::size_t event, const CountSum& sum) const;
  [[nodiscard]] ResultSection section_of(const Sums& sums) const;

  const std::vector<CountedEvent>* events_;
  Topology* topology_;
  Grouping grouping_;
  bool by_cgroup_;
  bool whole_cpus_;
  /// By name. If no cgroups are counted, there is a single entry with an empty name.
  std::map<std::string, OfCgroup, std::less<>> cgroups_;
  std::size_t cgroups_seen_ = 0;
  Sums folded_;
  /// For each event: the PMU may lack it, and it has not yet counted anywhere.
  std::vector<bool> unproven_;
  bool counted_ = false;
  std::uint64_t counting_ns_ = 0;
};

}  // namespace perftally::tool
