// The choice of engine, for each target and each limit of a machine.

#include "engines/assign/assign.hpp"

#include <gmock/gmock.h>

#include "base/text.hpp"

namespace perftally {
namespace {

using ::testing::HasSubstr;

events::Event named(const std::string& name) {
  events::Event event{.name = name, .canonical = name};
  if (name == "duration_time") return event;
  const bool of_kernel = name == "page-faults";
  event.encodings = {{.kind = of_kernel ? events::PmuKind::software : events::PmuKind::core}};
  return event;
}

/// "ENGINE: EVENT@POSITION ...; ...", or the error.
std::string assigned(std::string_view list, const EngineDemand& demand,
                     const EngineLimits& limits = {}) {
  std::vector<events::Event> asked;
  for (const std::string_view name : split(list, ',')) asked.push_back(named(std::string{name}));
  const auto assignment = assign(asked, demand, limits);
  if (!assignment) return assignment.error().cause;
  std::vector<std::string> shares;
  for (const EngineShare& share : assignment->shares) {
    std::string& text = shares.emplace_back(std::string{to_string(share.engine)} + ":");
    for (std::size_t index = 0; index < share.events.size(); ++index) {
      text += " " + share.events[index].name + "@" + std::to_string(share.positions[index]);
      if (!share.events[index].unavailable.empty()) text += "(unavailable)";
    }
  }
  if (!assignment->note.empty()) shares.push_back(assignment->note);
  return join(shares, "; ");
}

const EngineLimits without_pmu{.no_pmu = "no PMU"};
const Error refusal{Errc::unsupported, "refused"};

TEST(Assign, AutoTakesPerfWhereThePmuWorks) {
  EXPECT_EQ(assigned("instructions,page-faults", {}), "perf: instructions@0 page-faults@1");
}

TEST(Assign, AutoTakesSoftOnlyForEventsThatItCounts) {
  EXPECT_EQ(assigned("page-faults,instructions,cycles", {}, without_pmu),
            "soft: instructions@1; perf: page-faults@0 cycles@2(unavailable); "
            "the soft engine counted user mode, since no PMU");
  EXPECT_EQ(assigned("page-faults,cycles", {}, without_pmu), "perf: page-faults@0 cycles@1");
}

TEST(Assign, AutoFallsBackToPerfOnlyIfThatHasSomethingToCount) {
  const EngineLimits limits{.no_pmu = "no PMU", .untranslatable = refusal};
  EXPECT_EQ(assigned("instructions,page-faults", {}, limits),
            "perf: instructions@0 page-faults@1; refused");
  EXPECT_EQ(assigned("instructions", {}, limits), "refused");
  EXPECT_EQ(assigned("instructions", {}, {.no_pmu = "no PMU", .no_translator = refusal}),
            "perf: instructions@0; refused");
}

TEST(Assign, AnEngineThatWasAskedForIsUsedOrRefused) {
  EXPECT_EQ(assigned("instructions", {.engine = Engine::soft}), "soft: instructions@0");
  EXPECT_EQ(assigned("page-faults", {.needs_translator = true}), "soft:; perf: page-faults@0");
  EXPECT_EQ(assigned("instructions", {.engine = Engine::soft}, {.no_translator = refusal}),
            "refused");
  EXPECT_EQ(assigned("duration_time,cycles,page-faults", {.engine = Engine::direct}),
            "direct: cycles@1; perf: duration_time@0 page-faults@2");
  EXPECT_EQ(assigned("cycles,page-faults", {.engine = Engine::bpf}), "bpf: cycles@0 page-faults@1");
}

TEST(Assign, ARegionIsToldWhyThePmuIsNotUsed) {
  EXPECT_EQ(assigned("instructions", {TargetKind::region}, {.no_pmu = "it miscounts"}),
            "soft: instructions@0; it miscounts, so the soft engine counts, in user mode");
}

TEST(Assign, EachKindOfTargetHasItsEngines) {
  for (const TargetKind target : {TargetKind::cpus, TargetKind::core}) {
    EXPECT_EQ(assigned("instructions", {target}, without_pmu), "perf: instructions@0");
    EXPECT_THAT(assigned("instructions", {target, Engine::soft}), HasSubstr("cannot count"));
  }
  EXPECT_THAT(assigned("cycles", {TargetKind::cpus, Engine::direct}), HasSubstr("whole CPUs"));
  EXPECT_THAT(assigned("cycles", {TargetKind::region, Engine::bpf}), HasSubstr("regions of code"));
}

TEST(Assign, ALaunchedProgramsRegionsFollowTheToolsChoice) {
  const auto for_regions = [](const EngineDemand& demand, const EngineLimits& limits) {
    return assign({named("instructions"), named("page-faults")}, demand, limits)->region_engine;
  };
  EXPECT_EQ(for_regions({}, without_pmu), Engine::soft);
  EXPECT_EQ(for_regions({.needs_translator = true}, {}), Engine::soft);
  EXPECT_EQ(for_regions({}, {}), Engine::automatic);
  EXPECT_EQ(for_regions({.engine = Engine::bpf}, {}), Engine::perf);
  EXPECT_EQ(for_regions({}, {.no_pmu = "no PMU", .untranslatable = refusal}), Engine::perf);
}

TEST(Assign, BpfAndWholeCpusAreCountedByCpu) {
  EXPECT_TRUE(assign({}, {.engine = Engine::bpf})->by_cpu);
  EXPECT_TRUE(assign({}, {TargetKind::cpus})->by_cpu);
  EXPECT_FALSE(assign({}, {TargetKind::running_tasks})->by_cpu);
}

}  // namespace
}  // namespace perftally
