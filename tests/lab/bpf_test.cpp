// The bpf engine, in guests. guest/bpf.sh has the scenarios.

#include <rapidcheck.h>

#include "engines/bpf/kernel/delta.h"
#include "lab/lab.hpp"
#include "support/saved.hpp"

namespace perftally::testing {
namespace {

using ::testing::AllOf;
using ::testing::AnyOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

constexpr double work = 10'000'000;
constexpr const char* on_arm64 = "--cc $G/million.S";

json run_scenarios(const std::string& options, const std::string& scenarios) {
  const Ran ran = lab(options + " --cc $G/bpf_subject.c --add $G/bpf.sh", "./bpf.sh " + scenarios);
  json results;
  std::istringstream lines{ran.out};
  for (std::string name, text; lines >> name && std::getline(lines, text);) {
    results[name] = json::parse(text);
  }
  return results;
}

json in_cgroup(const json& saved, const std::string& cgroup) {
  return find(saved.at("counts"), "cgroup", cgroup);
}

void expect_works(const json& count, int times) {
  EXPECT_EQ(count["status"], "counted") << count;
  EXPECT_NEAR(count["value"].get<double>(), times * work, times * work / 1000) << count;
}

void expect_own_counts(const json& cgroups) {
  expect_works(in_cgroup(cgroups, "top/old"), 1);
  expect_works(in_cgroup(cgroups, "top/late"), 2);
  expect_works(in_cgroup(cgroups, "top/lived"), 1);
  expect_works(in_cgroup(cgroups, "top/lived/briefly"), 1);
  expect_works(in_cgroup(cgroups, "top"), 5);
  EXPECT_EQ(in_cgroup(cgroups, "still")["enabled_ns"], 0);
  EXPECT_GT(in_cgroup(cgroups, "/")["value"], 6 * work);
}

void expect_own_tasks(const json& results) {
  EXPECT_EQ(value(results.at("launched"), "instructions:u"), 1'000'001);
  EXPECT_GT(
      value(results.at("launched"), "user_time") + value(results.at("launched"), "system_time"),
      1'000'000);
  expect_works(row(results.at("process"), "instructions:u"), 4);
  expect_works(row(results.at("thread"), "instructions:u"), 1);
  expect_works(row(results.at("heirs"), "instructions:u"), 3);
  expect_works(row(results.at("by_thread"), "instructions:u"), 4);
}

TEST(BpfLab, BooksToCgroupsAndTasks) {
  const json results =
      run_scenarios(on_arm64, "cgroups tasks multiplexed descriptors served_notes");
  expect_own_counts(results.at("cgroups"));
  expect_own_tasks(results);

  const json scaled = row(results.at("multiplexed"), "instructions:u");
  EXPECT_EQ(scaled["status"], "scaled");
  EXPECT_NEAR(scaled["value"].get<double>(), 8 * work, 8 * work / 50);
  EXPECT_NEAR(scaled["enabled_ns"].get<double>(), 8 * work, 8 * work / 50);

  EXPECT_EQ(results.at("many_100")["counts"].size(), 100);
  EXPECT_EQ(results.at("descriptors_100"), results.at("descriptors_1"));
  EXPECT_EQ(results.at("served_notes"), 1);
}

void expect_refusals(const json& results) {
  const auto said = [&](const char* name) { return results.at(name).get<std::string>(); };
  EXPECT_THAT(said("no_rights"), AllOf(StartsWith("125"), HasSubstr("missing CAP_BPF, CAP_PERF")));
  EXPECT_THAT(said("no_perfmon"), HasSubstr("missing CAP_PERFMON"));
  EXPECT_THAT(said("no_bpf"), AllOf(HasSubstr("missing CAP_BPF"), Not(HasSubstr(", CAP_PERF"))));
  EXPECT_THAT(said("paranoid"), HasSubstr("perf_event_paranoid is 3"));
  EXPECT_THAT(said("seccomp"), HasSubstr("seccomp filter"));
  EXPECT_THAT(said("namespace"), HasSubstr("user namespace"));
  EXPECT_THAT(said("btf"), HasSubstr("BTF is missing"));
  EXPECT_THAT(said("libbpf"), HasSubstr("libbpf is missing"));
  EXPECT_THAT(said("version_1"), HasSubstr("needs cgroup v2"));
  EXPECT_THAT(said("lockdown"), HasSubstr("lockdown"));
  EXPECT_EQ(find(results.at("doctor")["checks"], "name", "BPF counters")["detail"],
            "missing CAP_BPF");
  EXPECT_GT(in_cgroup(results.at("least_rights"), "/")["value"], 1'000'000);
  EXPECT_EQ(in_cgroup(results.at("unlisted"), "/")["status"], "counted");
  EXPECT_GT(in_cgroup(results.at("unlisted"), "/")["value"], work);
  EXPECT_THAT(in_cgroup(results.at("unlisted"), "least").value("reason", ""),
              HasSubstr("not counted in full"));
}

TEST(BpfLab, SharesCountersLeavesNothingAndNamesWhatIsMissing) {
  const json results = run_scenarios(on_arm64, "sharing stopped_and_killed rights");
  for (const char* run : {"first", "second", "third", "fourth"}) {
    EXPECT_EQ(results.at(run)["counts"].size(), 4);
    for (const json& count : results.at(run)["counts"]) {
      EXPECT_EQ(count["status"], "counted") << run << count;
      EXPECT_EQ(count["running_ns"], count["enabled_ns"]) << run << count;
    }
  }
  for (const char* run : {"control_1", "control_2", "control_3"}) {
    EXPECT_EQ(row(results.at(run), "instructions:u")["status"], "scaled") << run;
  }
  EXPECT_THAT(results.at("beside_stopped").dump(), HasSubstr("does not answer"));
  EXPECT_GT(results.at("loaded_while_running"), 0);
  EXPECT_EQ(results.at("loaded_after_exit"), 0);
  EXPECT_EQ(results.at("loaded_after_kill"), 0);
  EXPECT_EQ(results.at("sockets_after_kill"), 0);
  expect_refusals(results);
}

TEST(BpfLab, CountsOnLinux6_12) {
  const json results =
      run_scenarios(std::string{"--kernel 6.12 "} + on_arm64, "cgroups tasks multiplexed");
  expect_own_counts(results.at("cgroups"));
  expect_own_tasks(results);

  // Whether the helper is there depends on the stable release.
  const json shared = row(results.at("multiplexed"), "instructions:u");
  if (shared["status"] == "scaled") {
    EXPECT_NEAR(shared["value"].get<double>(), 8 * work, 8 * work / 50);
  } else {
    EXPECT_THAT(shared.value("reason", ""), HasSubstr("lacks bpf_perf_event_read_value"));
  }
}

TEST(BpfLab, FollowsCpusAndCgroupsThatComeAndGo) {
  const json results = run_scenarios("--arch x86_64 --smp 2", "two_cpus churn");
  EXPECT_GT(in_cgroup(results.at("moved"), "after")["enabled_ns"], 150'000'000);
  const json late = row(results.at("moved_late"), "cpu-clock");
  EXPECT_GT(late["value"], 50'000'000) << late;
  EXPECT_EQ(late["flags"], json::array()) << late;
  // Another task or an interrupt may have ended the slice in time.
  const json unseen = row(results.at("moved_unseen"), "cpu-clock");
  EXPECT_TRUE(unseen["flags"] == json::array({"disturbed"}) || unseen["value"] > 50'000'000)
      << unseen;

  json on_second_cpu = json::array();
  int comebacks = 0;
  for (const json& count : results.at("hotplug")["counts"]) {
    EXPECT_THAT(count.value("reason", ""), Not(AnyOf(HasSubstr("impossible"), HasSubstr("lost"))));
    // An idle CPU runs the root cgroup, up to the moment at which it goes offline.
    const bool came_back = count.value("reason", "").ends_with("between two reads");
    comebacks += came_back ? 1 : 0;
    if (count["cgroup"] == "/" && !came_back) {
      EXPECT_GT(count["enabled_ns"], 0) << count;
    }
    if (count.value("cpu", 0) == 1 && count["cgroup"] == "after") on_second_cpu.push_back(count);
  }
  EXPECT_EQ(comebacks, 2) << "one for each cgroup";
  EXPECT_GT(sum({{"counts", on_second_cpu}}, "cpu-clock"), 0);
  EXPECT_THAT(results.at("hotplug").dump(), HasSubstr("CPU 1 went offline"));

  EXPECT_EQ(row(results.at("churn"), "cpu-clock")["status"], "counted");
  EXPECT_THAT(row(results.at("overflow"), "cpu-clock").value("reason", ""),
              HasSubstr("lost track"));
}

/// Any 64 bits, but mostly near 0, where the edges are.
std::uint64_t any_step() {
  const auto bits = *rc::gen::resize(100, rc::gen::arbitrary<std::int64_t>());
  return static_cast<std::uint64_t>(bits >> *rc::gen::resize(100, rc::gen::inRange(0, 64)));
}

TEST(BpfDelta, PassesWhatIsPossibleAndNothingElse) {
  EXPECT_TRUE(rc::check([] {
    const tally_totals before{any_step(), any_step(), any_step()};
    const auto after = [&](std::uint64_t count, std::uint64_t enabled, std::uint64_t running) {
      return tally_totals{before.value + count, before.enabled_ns + enabled,
                          before.running_ns + running};
    };
    const std::uint64_t elapsed = any_step() % 1'000'000'000'000;
    for (int trial = 0; trial < 100; ++trial) {
      tally_totals delta{};
      const tally_totals wild = after(any_step(), any_step(), any_step());
      if (tally_delta(&before, &wild, elapsed, &delta) == 0) {
        RC_ASSERT(delta.value < 1ULL << 63);
        RC_ASSERT(delta.running_ns <= delta.enabled_ns);
        RC_ASSERT(delta.enabled_ns <= elapsed + elapsed / 100 + 10'000'000);
      }
      const std::uint64_t count = any_step() >> 1, enabled = any_step() % (elapsed + 1);
      const std::uint64_t running = any_step() % (enabled + 1);
      const tally_totals sound = after(count, enabled, running);
      RC_ASSERT(tally_delta(&before, &sound, elapsed, &delta) == 0U);
      RC_ASSERT(delta.value == count && delta.enabled_ns == enabled && delta.running_ns == running);
    }
  }));
}

TEST(BpfDelta, AnInactiveEventsTimeGoingBackwardsCountsNothing) {
  const tally_totals before{500, 9'000'000, 4'000'000};
  const tally_totals slightly{500, 8'999'990, 4'000'000}, far{500, 1'000'000, 4'000'000};
  tally_totals delta{1, 1, 1};
  EXPECT_EQ(tally_delta(&before, &slightly, 1000, &delta), 0);
  EXPECT_EQ(delta.value + delta.enabled_ns + delta.running_ns, 0);
  EXPECT_EQ(tally_delta(&before, &far, 1000, &delta), TALLY_BACKWARDS);
}

}  // namespace
}  // namespace perftally::testing
