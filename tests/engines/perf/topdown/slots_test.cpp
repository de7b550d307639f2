// Slots and their shares in regions: the real edges and decoder, against the model.

#include <sys/wait.h>

#include <random>

#include "engines/perf/topdown/fixture.hpp"
#include "engines/perf_event/metrics_overflow.hpp"

namespace perftally::counting {
namespace {

const std::string level_1 =
    "slots:u,topdown-retiring:u,topdown-bad-spec:u,topdown-fe-bound:u,topdown-be-bound:u";
const std::string level_2 = level_1 +
                            ",topdown-heavy-ops:u,topdown-br-mispredict:u,topdown-fetch-lat:u,"
                            "topdown-mem-bound:u";

Work operator+(Work sum, const Work& more) {
  std::ranges::transform(sum, more, sum.begin(), std::plus{});
  return sum;
}

/// The counts are those of level_1 or level_2, and perhaps more.
void expect_shares(const std::vector<Count>& counts, const Work& work, std::uint64_t error) {
  for (std::size_t byte = 0; byte < 8 && byte + 1 < counts.size(); ++byte) {
    if (!counts[byte + 1].event().starts_with("topdown")) break;
    EXPECT_NEAR(static_cast<double>(counts[byte + 1].value().value()),
                static_cast<double>(work[byte]), static_cast<double>(error))
        << counts[byte + 1].event();
  }
}

bool disturbed(const std::vector<Count>& counts) {
  return counts.at(0).flags().has(Flag::disturbed) && counts.at(1).flags().has(Flag::disturbed);
}

/// Exact in slots, right to a byte's step in the shares, and with no flag.
void expect_handled(const std::vector<Count>& counts, const Work& work) {
  EXPECT_EQ(counts.at(0).value(), slots_of(work));
  EXPECT_EQ(counts.at(0).status(), Status::counted);
  EXPECT_TRUE(counts.at(1).flags().empty());
  expect_shares(counts, work, slots_of(work) / 255 + 512);
}

TEST_F(Topdown, WeighsTheSharesBySlotsAtBothEnds) {
  const auto meter = open(level_2);
  ASSERT_TRUE(meter->reads_in_user_space());
  nearly_fill(*meter);
  model.system_calls = 0;
  // The bytes at the end say 47% retiring, and their difference is negative. The truth is 10%.
  const auto counts = region(*meter, of(stalled, 25'000));
  EXPECT_EQ(counts.size(), 9) << "the reference is no event";
  expect_handled(counts, of(stalled, 25'000));
  EXPECT_EQ(model.system_calls, 0);
}

TEST_F(Topdown, ResetsBeforeARegionOnlyWhenThatIsWorthIt) {
  const auto meter = open(level_2);
  model.run(of(busy, 5'000'000'000));
  model.system_calls = model.system_calls_in_edges = 0;
  expect_handled(region(*meter, of(stalled, 20'000)), of(stalled, 20'000));
  EXPECT_EQ(model.system_calls, 1);
  expect_handled(region(*meter, of(busy, 20'000)), of(busy, 20'000));
  EXPECT_EQ(model.system_calls, 1);
  expect_handled(region(*meter, of(stalled, 9'000'000)), of(stalled, 9'000'000));
  EXPECT_EQ(model.system_calls, 2);
  EXPECT_EQ(model.system_calls_in_edges, 0);
}

TEST_F(Topdown, RemovesTheEdgesOwnSlotsFromTheSharesThatTheyWentTo) {
  const auto meter = open(level_1 + ",instructions:u,task-clock");
  model.run(of(stalled, 1'000'000));
  const auto empty = region(*meter, Work{});
  EXPECT_EQ(empty[0].value(), 0);
  expect_shares(empty, {}, 6);
  EXPECT_GT(empty[4].bias(), 3 * empty[1].bias());

  model.run(of(stalled, 1'000'000));
  const auto counts = region(*meter, Work{3000});
  EXPECT_EQ(counts[0].value(), 3000);
  EXPECT_EQ(counts[5].value(), 3000);
  expect_shares(counts, {3000}, 100);  // The bytes are one rdpmc older than slots.
}

TEST_F(Topdown, MeasureGetsTheSameAndNoRegionTakesTheQuickPath) {
  model.has_clock = true;
  const auto meter = open(level_1);
  EXPECT_FALSE(meter->can_begin_quickly());
  model.run(of(busy, 9'000'000));
  const auto body = [](void* argument) {
    auto& core = *static_cast<TopdownModel*>(argument);
    core.run(of(busy, 100'000));
    core.foreign_read();
    core.run(of(stalled, 900'000));
  };
  std::vector<std::uint64_t> record = meter->new_record();
  ASSERT_TRUE(meter->call(record.data(), body, &model));
  std::vector<RegionUsage> usages(5);
  for (std::size_t event = 0; event < usages.size(); ++event) {
    usages[event] = meter->interpreter().usage(
        event, {record.data(), meter->interpreter().clock, RegionStyle::measure});
  }
  expect_handled(counts_of(*meter, usages), of(busy, 100'000) + of(stalled, 900'000));
}

TEST_F(Topdown, HandlesAResetThoughSlotsHasGrownPastItsFirstValueAndThePageIsTheSame) {
  const auto meter = open(level_2);
  for (const auto reset : {&TopdownModel::foreign_read, &TopdownModel::overflow}) {
    for (const std::uint64_t before : {0, 1000, 3'000'000}) {
      nearly_fill(*meter);
      const Work first = of(busy, before);
      const Work second = of(stalled, 2'000'000);
      expect_handled(region(
                         *meter, first, [&] { (model.*reset)(); }, second),
                     first + second);
    }
  }
}

TEST_F(Topdown, AContextSwitchNeedsNoSystemCall) {
  const auto meter = open(level_2);
  nearly_fill(*meter);
  model.system_calls = 0;
  const Work first = of(busy, 2'000'000);
  const Work second = of(stalled, 3'000'000);
  expect_handled(region(
                     *meter, first, [&] { model.switch_context(); }, second),
                 first + second);
  EXPECT_EQ(model.system_calls, 0);
}

TEST_F(Topdown, FlagsWhatTheKernelItselfGetsWrong) {
  const auto meter = open(level_1);
  const Work first = of(busy, 8'000'000);
  const Work second = of(stalled, 1'000'000);
  const std::map<std::string, std::function<void()>> faults{
      {"counted twice", [&] { model.switch_context(), model.overflow(); }},
      {"another task's registers", [&] { model.foreign_read(), model.switch_context(); }},
      {"lost overflow", [&] { model.run(of(stalled, 9'000'000)), model.lose_overflow(); }}};
  for (const auto& [name, fault] : faults) {
    EXPECT_TRUE(disturbed(region(*meter, first, fault, second))) << name;
    expect_handled(region(*meter, second), second);
  }
}

TEST_F(Topdown, FlagsAWrapOfSlotsItself) {
  const auto meter = open(level_1);
  const auto counts = region(*meter, [&] {
    for (int part = 0; part < 3; ++part)
      model.run(of(busy, 100'000'000'000'000)), model.switch_context();
  });
  EXPECT_EQ(counts[0].value(), 300'000'000'000'000);
  EXPECT_TRUE(disturbed(counts));
}

TEST_F(Topdown, FlagsSharesThatTheBytesAreTooCoarseFor) {
  const auto meter = open(level_1);
  // An interrupt that counts, between the reset and the start edge's read.
  model.after_read = of(busy, 900'000);
  model.run(of(busy, 900'000));
  const auto counts = region(*meter, of(stalled, 50'000));
  EXPECT_EQ(counts[0].value(), 50'000);
  EXPECT_TRUE(disturbed(counts));
}

struct Interruption {
  const char* name;
  std::function<void(TopdownModel&)> happen;
  bool rewrites_page;

  friend void PrintTo(const Interruption& one, std::ostream* out) { *out << one.name; }
};

class AtEveryInstruction : public Topdown, public ::testing::WithParamInterface<Interruption> {};

TEST_P(AtEveryInstruction, TheCountsAreRight) {
  const auto meter = open(level_1 + ",instructions:u");
  model.has_clock = true;
  model.switch_context();
  model.after_read = of(busy, 30'000);  // So that there is something to lose.
  const Work work = of(stalled, 400'000);
  model.marks = 0;
  region(*meter, work);
  const std::size_t last_mark = model.marks - 1;

  std::size_t boundaries = 0;
  for (std::size_t mark = 0, after = 0; mark < last_mark;) {
    SCOPED_TRACE(fmt::format("{} instructions after mark {}", after, mark));
    model.run(work);
    model.interrupt(mark, after++, [&] { GetParam().happen(model); });
    const auto counts = region(*meter, work);
    if (!model.interrupted) {
      ++mark;
      after = 0;
      continue;
    }
    ++boundaries;
    if (GetParam().rewrites_page && disturbed(counts)) {
      // A read that is made again adds to the bias.
      EXPECT_GE(counts[0].value(), slots_of(work));
      EXPECT_LE(counts[0].value(), slots_of(work) + 1000);
      expect_shares(counts, work, slots_of(work) / 255 + 1500);
    } else {
      expect_handled(counts, work);
      EXPECT_EQ(counts[5].value(), work[0]);
    }
  }
  EXPECT_GT(boundaries, 200);
}

INSTANTIATE_TEST_SUITE_P(Topdown, AtEveryInstruction,
                         ::testing::Values(Interruption{"Read", &TopdownModel::foreign_read, false},
                                           Interruption{"Overflow", &TopdownModel::overflow, false},
                                           Interruption{"ContextSwitch",
                                                        &TopdownModel::switch_context, true}));

TEST_F(Topdown, ScalesARegionThatLostItsTurn) {
  const auto meter = open(level_1);
  const Work half = of(stalled, 6'000'000);
  for (const bool has_clock : {true, false}) {
    model.has_clock = has_clock;
    for (const std::size_t first_turn : {0, 1}) {
      model.give_turn_to(0);
      region(*meter, half);
      model.give_turn_to(first_turn);
      const auto counts = region(
          *meter, half, [&] { model.give_turn_to(1 - first_turn); }, half);
      EXPECT_EQ(counts[1].status(), Status::scaled);
      expect_shares(counts, half + half, slots_of(half) / 30);
    }
  }
  model.give_turn_to(1);
  EXPECT_THAT(region(*meter, half)[1].reason(), HasSubstr("never scheduled"));
}

TEST_F(Topdown, FlagsARegionThatBeganOffThePmuWithFullRegisters) {
  const auto meter = open(level_1, Reads::system_call);
  model.run(of(busy, 4'000'000'000));
  model.give_turn_to(1);
  const Work work = of(stalled, 3'000'000);
  EXPECT_TRUE(disturbed(region(
      *meter, work, [&] { model.give_turn_to(0); }, work)));
}

TEST_F(Topdown, AnInnerRegionsResetsLeaveTheOuterOnesRegistersAlone) {
  const auto outer = open(level_1);
  const auto inner = open(level_1);
  model.has_clock = true;
  model.give_turn_to(0);
  const Work work = of(stalled, 6'000'000);
  const auto counts = region(*outer, [&] {
    model.run(work);
    model.give_turn_to(1);  // There is one slots counter, so the two take turns.
    for (int call = 0; call < 2; ++call) expect_handled(region(*inner, work), work);
    model.give_turn_to(0);
    model.run(work);
  });
  EXPECT_EQ(counts[1].status(), Status::scaled);
  EXPECT_FALSE(disturbed(counts));
  expect_shares(counts, of(stalled, 24'000'000), 24'000'000 / 100);
}

TEST_F(Topdown, TheStretchesOfNamedRegionsAddUp) {
  const auto meter = open(level_2);
  std::vector<RegionUsage> parent;
  std::vector<RegionUsage> child;
  for (int call = 0; call < 40; ++call) {
    add_region(
        *meter, [&] { model.run(of(busy, 12'000)); }, parent);
    add_region(
        *meter, [&] { model.run(of(stalled, call % 4 == 0 ? 9'000'000 : 0)); }, child);
  }
  expect_handled(counts_of(*meter, parent), of(busy, 480'000));
  expect_handled(counts_of(*meter, child), of(stalled, 90'000'000));
}

TEST_F(Topdown, WhateverHappensTheSharesAreRightOrFlagged) {
  const auto meter = open(level_2);
  std::mt19937_64 random{6};
  const auto some_work = [&] {
    Work mix{};
    for (int part = 0; part < 10; ++part) mix[random() % 4] += 100;
    for (std::size_t byte = 0; byte < 4; ++byte) mix[byte + 4] = mix[byte] / (1 + random() % 4);
    return of(mix, std::uint64_t{1000} << random() % 14);
  };
  constexpr std::array happenings{&TopdownModel::foreign_read, &TopdownModel::overflow,
                                  &TopdownModel::switch_context};
  const auto happen = [&] { (model.*happenings[random() % happenings.size()])(); };

  int unflagged = 0;
  for (int round = 0; round < 600; ++round) {
    SCOPED_TRACE(round);
    model.run(some_work());
    if (random() % 4 == 0) happen();
    Work work{};
    const std::uint64_t parts = 1 + random() % 4;
    const std::size_t read = random() % 4;  // Of the four at each edge.
    const std::array<std::size_t, 4> marks{2 + read, 5 + parts + read, 1000, 1000};
    model.interrupt(marks[random() % marks.size()], random() % 4, happen);
    const auto counts = region(*meter, [&] {
      for (std::uint64_t part = 0; part < parts; ++part) {
        if (random() % 2 == 0) happen();
        const Work more = some_work();
        work = work + more;
        model.run(more);
      }
    });
    EXPECT_GE(counts[0].value(), slots_of(work));
    EXPECT_LE(counts[0].value(), slots_of(work) + (disturbed(counts) ? 1000 : 0));
    if (disturbed(counts)) continue;
    ++unflagged;
    // Each switch rounds once more.
    expect_shares(counts, work, (parts + 1) * (slots_of(work) + 32'768) / 255 + 512);
  }
  EXPECT_GT(unflagged, 300);
}

TEST_F(Topdown, IceLakeHasLevelOneOnly) {
  machine = fixtures::icelake();
  model.bytes = 4;
  const auto meter = open(level_1 + ",cpu/event=0,umask=0x87/u");
  ASSERT_TRUE(meter->reads_in_user_space());
  const auto counts = region(*meter, of(stalled, 1'000'000));
  expect_handled(counts, of(stalled, 1'000'000));
  EXPECT_EQ(counts[5].status(), Status::unavailable);
}

TEST_F(Topdown, SlotsLeadsInWhateverOrderTheEventsCome) {
  const auto counts = region(*open("instructions:u,topdown-be-bound:u"), of(stalled, 1'000'000));
  ASSERT_EQ(counts.size(), 3);
  EXPECT_EQ(counts[0].value(), 100'000);
  EXPECT_NEAR(static_cast<double>(counts[1].value().value()), 800'000, 4000);
  EXPECT_EQ(counts[2].value(), 1'000'000);
}

TEST_F(Topdown, SlotsByItselfIsAnOrdinaryCounter) {
  const auto meter = open("slots:u");
  EXPECT_TRUE(meter->reads_in_user_space());
  EXPECT_EQ(model.open_events(), 1);
  EXPECT_EQ(region(*meter, of(busy, 5000))[0].value(), 5000);
}

TEST_F(Topdown, UsesTheSystemCallAloneWhenTheWitnessOrThePagesAreLacking) {
  const std::map<std::string, std::function<void(bool)>> obstacles{
      {"refused", [&](bool on) { model.has_reference = !on; }},
      {"no counter left", [&](bool on) { model.general_counters = on ? 1 : 8; }},
      {"no pages", [&](bool on) { model.maps_pages = !on; }}};
  for (const auto& [name, obstruct] : obstacles) {
    SCOPED_TRACE(name);
    obstruct(true);
    const auto meter = open(level_1 + ",instructions:u");
    EXPECT_FALSE(meter->reads_in_user_space());
    EXPECT_EQ(model.open_events(), 6);
    EXPECT_EQ(model.mapped, 0);
    EXPECT_THAT(meter->notes(), ::testing::IsEmpty());
    model.run(of(busy, 5'000'000'000));
    const Work half = of(stalled, 500'000);
    expect_handled(region(
                       *meter, half, [&] { model.overflow(); }, half),
                   half + half);
    obstruct(false);
  }
}

TEST_F(Topdown, OnAHybridCpuOnlyAThreadConfinedToPCoresReadsTheRegisters) {
  machine = fixtures::alderlake();
  const std::string events = "cpu_core/slots/u,cpu_core/topdown-retiring/u";
  for (const bool confined : {false, true}) {
    if (confined) model.allowed = {0, 1};
    const auto meter = open(events);
    EXPECT_EQ(meter->reads_in_user_space(), confined);
    const auto counts = region(*meter, of(busy, 1'000'000));
    EXPECT_NEAR(static_cast<double>(counts[1].value().value()), 800'000, 4000);
  }
}

TEST_F(Topdown, AChildThatIsForkedInARegionResetsNothing) {
  const auto meter = open(level_1);
  pid_t child = 0;
  const auto body = [](void* argument) { *static_cast<pid_t*>(argument) = fork(); };
  std::vector<std::uint64_t> record = meter->new_record();
  // The child's stop edge writes nothing, so it finds this region's, which looks like a reset.
  const auto earlier = [](void* core) { static_cast<TopdownModel*>(core)->run(busy); };
  meter->call(record.data(), earlier, &model);
  const std::size_t before = model.system_calls;
  meter->call(record.data(), body, &child);
  if (child == 0) _exit(model.system_calls == before ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(MetricsOverflow, IsLostBeforeLinux615OnCoresWithTheRegister) {
  const auto warns = [](const events::Machine& machine, std::string_view release) {
    return perf_event::metrics_overflow_warning(machine, release).has_value();
  };
  for (const char* release : {"5.15.0-91-generic", "6.1.0-18-amd64", "6.12.122", "6.9", "", "x"}) {
    EXPECT_TRUE(warns(fixtures::icelake(), release)) << release;
  }
  for (const char* release : {"6.15", "6.15.0-rc3", "6.100.2+", "7.0.1"}) {
    EXPECT_FALSE(warns(fixtures::icelake(), release)) << release;
  }
  EXPECT_TRUE(warns(fixtures::alderlake(), "6.1"));
  EXPECT_FALSE(warns(fixtures::skylake(), "6.1"));
  EXPECT_FALSE(warns(fixtures::zen4(), "6.1"));
}

TEST_F(Topdown, NotesTheLostOverflowOnlyUnderASampler) {
  const fixtures::Tree tree;
  machine.files = os::FileTree{tree.path()};
  const auto notes = [&](const std::string& events, const char* release, const char* mapping) {
    tree.write("proc/sys/kernel/osrelease", release);
    tree.write(fmt::format("proc/{0}/task/{0}/stat", getpid()),
               fmt::format("{} (test) R 7 1 1", getpid()));
    tree.write("proc/7/maps", fmt::format("{} rw-s 0 00:0e 9  anon_inode:[perf_event]\n", mapping));
    return perf::Session::open(plan_for_perf(events, sapphire_rapids()), {.threads = {0}}, model,
                               machine)
        ->notes();
  };
  EXPECT_THAT(notes(level_1, "6.8.0", "7f0000-871000"), ::testing::ElementsAre(HasSubstr("PEBS")));
  EXPECT_THAT(notes(level_1, "6.8.0", "7f0000-7f1000"), ::testing::IsEmpty());
  EXPECT_THAT(notes(level_1, "6.16.0", "7f0000-871000"), ::testing::IsEmpty());
  EXPECT_THAT(notes("slots:u", "6.8.0", "7f0000-871000"), ::testing::IsEmpty());
}

}  // namespace
}  // namespace perftally::counting
