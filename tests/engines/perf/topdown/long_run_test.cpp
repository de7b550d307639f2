// Top-down for a program that is switched out thousands of times.

#include <thread>

#include "engines/perf/task/run_counter.hpp"
#include "engines/perf/topdown/fixture.hpp"

namespace perftally::counting {
namespace {

TEST_F(Topdown, SharesFollowAProgramThroughItsPhases) {
  const auto plan = plan_for_perf(
      "slots:u,topdown-retiring:u,topdown-bad-spec:u,topdown-fe-bound:u,topdown-be-bound:u",
      machine);
  const auto counter =
      perf::open_run_counter(plan, {.threads = {0}, .inherit = false}, model, machine);
  counter->attach(nullptr, true).value();
  counter->count_from_start();
  constexpr int steps = 40;
  for (int step = 0; step < steps; ++step) {
    for (int slice = 0; slice < 50; ++slice) {
      model.run(of(step < steps / 2 ? busy : stalled, 1'000'000));
      model.switch_context();
    }
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
    if (os::monotonic_ns() >= counter->due()) counter->keep_up();
  }
  counter->read();
  const std::vector<Count> counts = counter->whole().total.counts;
  const auto percent = [&](std::size_t event) {
    return 100 * counts[event].per(1).value_or(0) / counts[0].per(1).value();
  };
  EXPECT_NEAR(percent(1), 45, 1) << counts[1].reason();
  EXPECT_NEAR(percent(4), 42.5, 1);
}

TEST_F(Topdown, ARegionThatIsSwitchedOutOftenSaysSo) {
  const auto recorder = open("slots:u,topdown-retiring:u");
  const auto retiring_with = [&](int switches) {
    return region(*recorder, [&] {
      for (int slice = 0; slice < switches; ++slice) {
        model.run(of(slice < switches / 2 ? busy : stalled, 1'000'000));
        model.switch_context();
      }
    })[1];
  };
  const Count few = retiring_with(100);
  EXPECT_NEAR(few.per(1).value(), 45e6, 1e6);
  EXPECT_FALSE(few.flags().has(Flag::disturbed));
  EXPECT_TRUE(retiring_with(2000).flags().has(Flag::disturbed));
}

TEST_F(Topdown, ALongRegionWhoseSwitchesCannotBeCountedSaysSo) {
  const auto recorder = open("slots:u,topdown-retiring:u", Reads::system_call);
  const auto is_flagged = [&](std::uint64_t ns) {
    const auto counts = region(*recorder, [&] { model.run(of(busy, 6 * ns)); });
    return counts[1].flags().has(Flag::disturbed);
  };
  EXPECT_FALSE(is_flagged(1'000'000));
  EXPECT_TRUE(is_flagged(100'000'000));
}

}  // namespace
}  // namespace perftally::counting
