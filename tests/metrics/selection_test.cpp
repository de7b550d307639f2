#include "metrics/selection.hpp"

#include <random>

#include "events/fixtures.hpp"
#include "events/machine/cpu_ids.hpp"
#include "events/names/builtin.hpp"
#include "events/tables/tables.hpp"
#include "metrics/compiled_metrics.hpp"
#include "metrics/event_name.hpp"
#include "support/counts.hpp"

namespace perftally::metrics {
namespace {

using events::Machine;
using testing::corpus;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::TempDir;
namespace fixtures = events::fixtures;

Machine cpu(std::string_view id) { return events::machine_of_id(id).value(); }
std::string linux_tables() { return corpus() + "/events/linux-pmu-events"; }
std::string intel_tables() { return corpus() + "/events/intel-perfmon"; }

/// Random, but of a size that keeps each part within its whole.
std::uint64_t random_count(const std::string& key, unsigned seed) {
  if (key == "slots") {
    std::uint64_t sum = 0;
    for (unsigned byte = 0; byte < events::topdown_level_1_nodes; ++byte)
      sum += random_count(std::string{events::perf_metrics_events[byte]}, seed);
    return sum;
  }
  const std::map<std::string, std::uint64_t> offsets{
      {"cycles", 1'000'000},
      {"cpu_clk_unhalted.thread_any", 1'000'000},
      {"cycle_activity.stalls_total", 20'000},
      {"idq.mite_uops", 100'000},
      {"op_spec", 10'000},
      {"de_no_dispatch_per_slot.backend_stalls", 5'000'000},
      {"ex_no_retire.not_complete", 10'000},
      {"topdown_be_bound.all", 4'500'000},
      {"stall_slot", 3'000'000},
      {"stall_slot_frontend", 1'500'000},
      {"stall_slot_backend", 1'000'000}};
  std::mt19937_64 random{std::hash<std::string>{}(key) + seed};
  const std::uint64_t count = 1000 + random() % 9000;
  const auto byte =
      std::ranges::find(events::perf_metrics_events, key) - events::perf_metrics_events.begin();
  if (byte < std::ssize(events::perf_metrics_events)) return count * (byte < 4 ? 100 : 10);
  return count + (offsets.contains(key) ? offsets.at(key) : 0);
}

/// Has a count for any event, which depends on what it is and not on how it is spelled.
std::map<std::string, Metric> evaluate(const Machine& machine, const MeasurementRequest& request,
                                       unsigned seed = 0) {
  const MeasurementPlan planned = plan_measurement(request, machine).value();
  std::vector<Count> counts;
  for (const events::Event& event : planned.plan.events) {
    const std::string key = EventName::parse(event.canonical).key;
    counts.push_back(testing::counted(event.name, random_count(key, seed)));
  }
  std::map<std::string, Metric> by_name;
  for (Metric& one : MetricSet{planned.plan.events, planned.selection}.evaluate(counts, 2e9)) {
    if (one.has_own_line()) by_name[one.definition->pmu + one.name] = one;
  }
  return by_name;
}

/// The names in each group.
std::vector<std::string> groups(const Machine& machine, const MeasurementRequest& request) {
  const events::Plan plan = plan_measurement(request, machine).value().plan;
  std::vector<std::string> all;
  for (const events::Group& group : plan.groups) {
    std::vector<std::string> names;
    names.reserve(group.members.size());
    for (const events::Member& member : group.members)
      names.push_back(plan.events[member.event].name);
    all.push_back(join(names, " "));
  }
  return all;
}

TEST(EventNames, AreTheSameInEverySpelling) {
  for (const std::string_view row :
       {"slots TOPDOWN.SLOTS TOPDOWN.SLOTS:perf_metrics cpu/slots/u TOPDOWN:SLOTS:uH",
        "cpu/A.B,cmask=1,edge/ cpu/a.b,edge=1,cmask=0x1/k A.B:c1:e1 icl::A:B:c=1:e=1 "
        "A.B/edge,cmask=1/",
        "cycles CPU_CLK_UNHALTED.THREAD cpu-cycles:u", "topdown-retiring PERF_METRICS.RETIRING"}) {
    const auto names = split(row, ' ');
    for (const std::string_view name : names)
      EXPECT_EQ(EventName::parse(name).key, EventName::parse(names[0]).key) << name;
  }
  EXPECT_NE(EventName::parse("cpu/A.B,cmask=1/").key, EventName::parse("A.B").key);
  EXPECT_EQ(EventName::parse("A.B:SUP").filter(), "k");
  EXPECT_EQ(EventName::parse("A.B:u [cpu_atom]").spelled(), "cpu_atom/A.B/u");
}

TEST(BuiltInTopDown, CanBeCountedOnEveryCpuThatHasItAndAddsUp) {
  int cpus = 0;
  for (const std::string& id : events::known_ids()) {
    const Machine machine = cpu(id);
    if (machine.vendor == events::Vendor::arm ||
        MetricLibrary::open(machine)->definitions().empty())
      continue;
    ++cpus;
    std::map<std::string, double> sums;
    for (const auto& [name, metric] : evaluate(machine, {.metrics = "topdown"})) {
      ASSERT_TRUE(metric.value) << id << ' ' << name << ": " << metric.reason;
      EXPECT_NE(metric.definition->description, "") << name;
      if (metric.definition->level == 1) sums[metric.definition->pmu] += *metric.value;
    }
    EXPECT_EQ(sums.size(), machine.core_pmus.size()) << id;
    if (machine.vendor == events::Vendor::intel &&
        !machine.core_pmus[0].microarchitecture.ends_with("mont")) {
      EXPECT_NEAR(sums.begin()->first == "cpu_atom" ? sums["cpu_core"] : sums.begin()->second, 100,
                  1e-9)
          << id;
    }
  }
  EXPECT_GE(cpus, 18);
}

TEST(BuiltInTopDown, SlotsLeadAndEachRatioKeepsItsEventsTogether) {
  EXPECT_THAT(groups(fixtures::icelake(), {.metrics = "TopdownL1"}),
              ElementsAre(::testing::StartsWith("slots topdown-")));
  const auto two_levels = groups(fixtures::icelake(), {.metrics = "topdown"});
  EXPECT_THAT(two_levels[0], ::testing::StartsWith("slots "));
  for (const auto& [a, b] : {std::pair{"BR_MISP_RETIRED", "MACHINE_CLEARS"},
                             {"STALLS_MEM_ANY", "2_PORTS_UTIL"},
                             {"IDQ.MS_UOPS", "UOPS_ISSUED"},
                             {"topdown-retiring", "CLEARS_COUNT"}}) {
    EXPECT_THAT(two_levels, ::testing::Contains(::testing::AllOf(HasSubstr(a), HasSubstr(b))));
  }
  EXPECT_THAT(groups(fixtures::alderlake(), {.metrics = "TopdownL1"}),
              ElementsAre(::testing::StartsWith("cpu_core/slots/ "), HasSubstr("cpu_atom/")));
  EXPECT_EQ(groups(fixtures::zen4(), {.metrics = "PipelineL1"}).size(), 1);
}

TEST(BuiltInTopDown, AnswersToEachVendorsNames) {
  EXPECT_EQ(evaluate(fixtures::zen4(), {.metrics = "TMA_Retiring"}).count("retiring"), 1);
  EXPECT_EQ(evaluate(fixtures::zen4(), {.metrics = "TopdownL2"}).size(), 13);
  EXPECT_EQ(evaluate(fixtures::icelake(), {.metrics = "PipelineL1,retiring"}).size(), 4);
  EXPECT_EQ(evaluate(fixtures::icelake(), {.metrics = "tma_backend_bound_group"}).size(), 3);
  EXPECT_THAT(
      evaluate(fixtures::skylake(), {.metrics = "tma_memory_bound"})["tma_memory_bound"].reason,
      HasSubstr("--event-dir"));
  EXPECT_THAT(plan_measurement({.metrics = "TopdownL3"}, fixtures::icelake()).error().fix,
              HasSubstr("--event-dir"));
  EXPECT_THAT(plan_measurement({.metrics = "tma_retirng"}, fixtures::icelake()).error().fix,
              HasSubstr("tma_retiring"));
}

TEST(BuiltInTopDown, IsUnavailableWithoutAPmuAndAddsNoEvents) {
  for (Machine machine : {fixtures::icelake(), fixtures::zen4(), cpu("GenuineIntel-6-1")}) {
    machine.core_pmus.clear();
    EXPECT_EQ(plan_measurement({.metrics = "topdown"}, machine)->events, "task-clock");
    const auto all = evaluate(machine, {.metrics = "topdown"});
    EXPECT_GE(all.size(), 4);
    for (const auto& [name, metric] : all) EXPECT_THAT(metric.reason, HasSubstr("no PMU")) << name;
  }
}

TEST(BuiltInTopDown, FollowsTheModesOfAnEventThatWasAskedFor) {
  EXPECT_EQ(plan_measurement({"cycles:u", "retiring"}, fixtures::zen4())->events,
            "cycles:u,ex_ret_ops:u");
  EXPECT_EQ(plan_measurement({"cycles:G", "retiring"}, fixtures::zen4())->events,
            "cycles:G,ex_ret_ops:G");
  EXPECT_EQ(plan_measurement({"cycles:G,ex_ret_ops", "retiring"}, fixtures::zen4())->events,
            "cycles:G,ex_ret_ops,ls_not_halted_cyc,ex_ret_ops:G");
}

TEST(BuiltInTopDown, TakesNoSumOverBothTypesOfCoreForOneOfThem) {
  const auto retiring = [](const char* events) {
    return plan_measurement({events, "tma_retiring"}, cpu("GenuineIntel-6-97"))->events;
  };
  EXPECT_THAT(retiring("cycles"), HasSubstr("cpu_atom/CPU_CLK_UNHALTED.CORE/"));
  EXPECT_THAT(retiring("cpu_atom/cycles/"), ::testing::Not(HasSubstr("CPU_CLK_UNHALTED")));
}

TEST(BuiltInTopDown, TakesTheWeakestStatusAndAllFlagsAndNeverAMissingCount) {
  const auto planned = plan_measurement({.metrics = "retiring"}, fixtures::zen4()).value();
  ASSERT_EQ(planned.events, "ex_ret_ops,ls_not_halted_cyc");
  const MetricSet set{planned.plan.events, planned.selection};
  const Metric share = set.evaluate(std::vector{testing::scaled("a", 300),
                                                testing::counted("b", 100, Flag::partial)})
                           .back();
  EXPECT_EQ(share.value, 50);
  EXPECT_EQ(share.status, Status::scaled);
  EXPECT_EQ(share.flags, Flag::partial);
  const Metric lacking =
      set.evaluate(std::vector{testing::missing("a", "denied"), testing::counted("b", 100)}).back();
  EXPECT_EQ(lacking.value, std::nullopt);
  EXPECT_EQ(lacking.reason, "needs a: denied");
}

class OwnTable : public ::testing::Test {
 protected:
  MeasurementRequest request(const std::string& entries, const std::string& names = "m") {
    return {.metrics = names, .event_dir = directory.write("mine.json", '[' + entries + ']')};
  }
  static std::string entry(const std::string& name, const std::string& formula,
                           const std::string& more = "") {
    return fmt::format(R"({{"MetricName": "{}", "MetricExpr": "{}"{}}})", name, formula, more);
  }
  TempDir directory;
  Machine machine = fixtures::skylake();
};

TEST_F(OwnTable, BranchesThatConstantsRuleOutNeedNoEvents) {
  MeasurementRequest asked =
      request(entry("m",
                    "(r1 if #SMT_on else r2) + (no.such if has_event(no.such) else r3)"
                    " + (r4 if strcmp_cpuid_str(GenuineIntel\\\\-6\\\\-5E) else r5)"));
  EXPECT_EQ(plan_measurement(asked, machine)->events, "r2,r3,r4");
  asked.formula_context.constants["#smt_on"] = 1;
  EXPECT_EQ(plan_measurement(asked, machine)->events, "r1,r3,r4");
}

TEST_F(OwnTable, AGuestsCountIsNotTheWholeOne) {
  EXPECT_EQ(plan_measurement(request(entry("m", "cycles:G / cycles")), machine)->events,
            "cycles:G,cycles");
}

TEST_F(OwnTable, HasScalesThresholdsGroupsAndReferences) {
  auto all = evaluate(
      machine, request(entry("m", "2 * N", R"(, "ScaleUnit": "1e3MB/s", "MetricGroup": "A;Mine",
                                             "MetricThreshold": "m > 5 & n < 4")") +
                           ',' + entry("n", "source_count(cycles) + duration_time") + ',' +
                           entry("o", "#no_such", R"(, "MetricGroup": "Mine")"),
                       "mine"));
  ASSERT_EQ(all.size(), 2);
  EXPECT_EQ(all["m"].value, 6000);
  EXPECT_EQ(all["m"].definition->unit, "MB/s");
  EXPECT_EQ(all["m"].above_threshold, true);
  EXPECT_THAT(all["o"].reason, HasSubstr("#no_such"));
}

TEST_F(OwnTable, CyclesLongChainsAndBadFormulasAreRefused) {
  const auto cause = [&](const std::string& entries) {
    return plan_measurement(request(entries), machine).error().cause;
  };
  EXPECT_THAT(cause(entry("m", "n") + ',' + entry("n", "1 + m")), HasSubstr("m uses n uses m"));
  EXPECT_THAT(cause(entry("m", "1 +")), HasSubstr("m: cannot read the formula"));
  // Each uses the next twice, which must not double the work at every link.
  const auto chain = [](int links) {
    std::string entries = entry("m", "m0") + ',' + entry(fmt::format("m{}", links), "1");
    for (int link = 0; link < links; ++link)
      entries += ',' + entry(fmt::format("m{}", link), fmt::format("m{0} + M{0}", link + 1));
    return entries;
  };
  EXPECT_EQ(evaluate(machine, request(chain(60)))["m"].value, 0x1p60);
  EXPECT_THAT(cause(chain(1000)), HasSubstr("nest too deeply"));
}

TEST_F(OwnTable, AConstraintLeavesTheEventsUntied) {
  for (const bool tied : {true, false}) {
    MeasurementRequest asked =
        request(entry("m", "r1 / r9", tied ? "" : R"(, "MetricConstraint": "NO_GROUP_EVENTS")"));
    asked.events = "r1,r2,r3,r4,r5,r6,r7,r9";
    const std::string first = groups(machine, asked).front();
    EXPECT_EQ(first.find("r9") != std::string::npos, tied) << first;
  }
}

/// An Arm machine whose PMU has every common event.
struct Neoverse {
  explicit Neoverse(std::uint64_t midr) {
    std::vector<std::string> names;
    for (unsigned number = 0; number < 0x40; ++number) {
      names.push_back(fmt::format("e{0}={0}", number));
      names.push_back(fmt::format("e{0}={0}", 0x4000 + number));
    }
    tree.add_arm_pmu("armv8_pmuv3_0", 8, 0, midr, join(names, " "));
    machine = tree.arm();
  }
  fixtures::Tree tree;
  Machine machine;
};

void expect_the_vendors_figures(const Machine& machine, const std::string& tables,
                                const Constants& constants = {}) {
  for (unsigned seed = 0; seed < 2; ++seed) {
    const auto ours =
        evaluate(machine, {.metrics = "topdown", .formula_context = {constants}}, seed);
    std::vector<std::string> names;
    names.reserve(ours.size());
    for (const auto& [key, metric] : ours) names.push_back(metric.name);
    auto theirs = evaluate(machine, {"", join(names, ","), tables, {constants}}, seed);
    for (const auto& [key, metric] : ours) {
      SCOPED_TRACE(fmt::format("{} {} {}", machine.cpu, tables, key));
      ASSERT_TRUE(metric.value && theirs[key].value) << metric.reason << theirs[key].reason;
      EXPECT_NEAR(*metric.value, *theirs[key].value, 1e-9);
      EXPECT_EQ(metric.definition->parent, theirs[key].definition->parent);
      if (metric.above_threshold && theirs[key].above_threshold) {
        EXPECT_EQ(metric.above_threshold, theirs[key].above_threshold);
      }
    }
  }
}

TEST(Corpus, BuiltInFormulasGiveTheVendorsFigures) {
  SKIP_WITHOUT_CORPUS();
  for (const char* dump : {"icelake", "sapphirerapids", "alderlake", "amd-zen4", "amd-zen5"})
    expect_the_vendors_figures(fixtures::corpus_machine(dump), linux_tables());
  for (const auto& [smt, wide] : {std::pair{0, 1}, {1, 0}, {1, 1}})
    expect_the_vendors_figures(fixtures::skylake(), linux_tables(),
                               {{"#smt_on", smt}, {"#core_wide", wide}});
  for (const std::uint64_t midr : {0x410fd490U, 0x410fd493U, 0x410fd4f0U})
    expect_the_vendors_figures(Neoverse{midr}.machine, linux_tables());
  for (const char* id : {"GenuineIntel-6-6A", "GenuineIntel-6-AD"})
    expect_the_vendors_figures(cpu(id), intel_tables());
}

TEST(Corpus, BuiltInEventsHaveTheVendorsEncodings) {
  SKIP_WITHOUT_CORPUS();
  const auto check = [](const Machine& machine, const std::string& tables) {
    const auto theirs = events::EventTables::load(machine, tables).value();
    for (const events::Listing& listing : events::list_topdown_events(machine)) {
      const auto ours = events::find_topdown_event(machine, listing.name).value();
      const auto vendors = theirs.find(machine, listing.name).value_or(events::Event{});
      for (const events::Encoding& own : ours.encodings) {
        const auto same = std::ranges::find(vendors.encodings, own.pmu, &events::Encoding::pmu);
        ASSERT_NE(same, vendors.encodings.end()) << machine.cpu << ' ' << listing.name;
        EXPECT_EQ(own.config, same->config) << machine.cpu << ' ' << listing.name;
      }
    }
  };
  for (const char* model : {"6-5E", "6-6A", "6-8F", "6-AD", "6-97", "6-BD", "6-CC", "18-1"})
    check(cpu(fmt::format("GenuineIntel-{}", model)), intel_tables());
  for (const char* id : {"GenuineIntel-6-7E", "AuthenticAMD-25-61", "AuthenticAMD-26-44",
                         "0x410fd0c0", "0x410fd490"})
    check(cpu(id), linux_tables());
}

TEST(Corpus, EveryFormulaOfLinuxsTablesParsesAndEveryMetricGetsAPlan) {
  SKIP_WITHOUT_CORPUS();
  std::vector<Machine> machines;
  for (const char* dump : {"haswell", "skylake", "icelake", "sapphirerapids", "alderlake",
                           "amd-zen2", "amd-zen4", "amd-zen5"})
    machines.push_back(fixtures::corpus_machine(dump));
  for (const char* id : {"GenuineIntel-6-55-4", "GenuineIntel-6-6A", "AuthenticAMD-25-1"})
    machines.push_back(cpu(id));
  const Neoverse n1{fixtures::neoverse_n1};
  const Neoverse n2{0x410fd490};
  machines.insert(machines.end(), {n1.machine, n2.machine});

  const FormulaContext formula_context{{{"#smt_on", 1},
                                        {"#num_packages", 1},
                                        {"#num_dies", 1},
                                        {"#num_cores", 4},
                                        {"#num_cpus_online", 8},
                                        {"#system_tsc_freq", 2e9}}};
  std::size_t planned = 0;
  for (const Machine& machine : machines) {
    const MetricLibrary library = MetricLibrary::open(machine, linux_tables()).value();
    const auto program = compile(library.definitions(), library, formula_context);
    ASSERT_TRUE(program) << machine.cpu << ": " << program.error().message();
    for (const std::size_t index : program->shown) {
      const CompiledMetric& step = program->metrics[index];
      std::vector<std::string> names;
      for (const std::size_t need : step.inputs) {
        // A dump has no PMU but the core's, and some of the corpus's tables lack the uncore's
        // files.
        const InputEvent& event = program->inputs[need];
        EXPECT_TRUE(event.unavailable.empty() || !event.has_modes)
            << machine.cpu << ": " << step.definition->name << ": " << event.unavailable;
        names.push_back(event.name.spelled());
      }
      if (names.empty() || !program->why_unavailable(step).empty()) continue;
      const auto events = library.catalog().resolve(join(names, ","));
      ASSERT_TRUE(events) << events.error().message();
      EXPECT_FALSE(plan_groups(*events, machine).groups.empty()) << step.definition->name;
      ++planned;
    }
  }
  EXPECT_GT(planned, 1600);
}

}  // namespace
}  // namespace perftally::metrics
