// Regions in a VM, which may have the slots counter without the rest.

#include "engines/perf/topdown/fixture.hpp"
#include "engines/perf_event/machines.hpp"
#include "engines/perf_event/probe.hpp"

namespace perftally::counting {
namespace {

class TopdownGuest : public Topdown {
 protected:
  TopdownGuest() {
    sysfs_.know_the_cpu();
    machine = sysfs_.with({});
  }

  std::unique_ptr<RegionMeter> open_checked() {
    model.after_read = {perf_event::known_loop_instructions, 0, 1000, 100'000};  // The known loop.
    auto meter = open("slots:u,topdown-retiring:u");
    model.after_read = {};
    return meter;
  }

 private:
  fixtures::IntelSysfs sysfs_;
};

TEST_F(TopdownGuest, WithTheWholePmuReadsTheRegisters) {
  const auto meter = open_checked();
  EXPECT_TRUE(meter->reads_in_user_space());
  EXPECT_NEAR(region(*meter, of(busy, 1'000'000))[1].per(1).value(), 800'000, 8000);
}

TEST_F(TopdownGuest, WithoutPerfMetricsNeverReadsIt) {
  model.has_metrics = false;
  const auto meter = open_checked();
  const auto counts = region(*meter, of(busy, 1'000'000));
  EXPECT_EQ(model.faulting_reads, 0);
  EXPECT_EQ(counts[0].value(), 1'000'000);
  EXPECT_THAT(counts[1].reason(), HasSubstr("PERF_METRICS"));
}

TEST_F(TopdownGuest, WhoseSharesCouldNotBeCheckedUsesTheSystemCall) {
  model.has_metrics = false;
  model.bytes = 1;  // The check's group does not open.
  const auto meter = open_checked();
  region(*meter, of(busy, 1'000'000));
  EXPECT_FALSE(meter->reads_in_user_space());
  EXPECT_EQ(model.faulting_reads, 0);
}

}  // namespace
}  // namespace perftally::counting
