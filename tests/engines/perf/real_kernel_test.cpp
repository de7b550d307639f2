// The engine against the real kernel's software events.

#include "engines/perf_event/ring.hpp"

#include <gmock/gmock.h>

#include "engines/perf/session.hpp"
#include "support/pages.hpp"
#include "support/planning.hpp"
#include "support/shell.hpp"

namespace perftally::perf {
namespace {

TEST(Ring, GivesWholeRecordsAcrossItsEnd) {
  SKIP_UNLESS_COUNTING();
  perf_event_attr attributes = perf_event::dummy_event();
  attributes.comm = true;
  const os::Descriptor event{os::Kernel::host().perf_event_open(attributes, 0, -1, -1)};
  auto ring = perf_event::Ring::map(event.get(), 1, os::Kernel::host()).value();
  for (int round = 0; round < 10'000; ++round) {
    // Records of two sizes, so that they come to lie across the end.
    const std::string name = std::to_string(round) + (round % 3 == 0 ? "-and-more" : "");
    pthread_setname_np(pthread_self(), name.c_str());
    std::vector<std::string> seen;
    ring.drain([&](std::uint32_t, auto body) {
      seen.emplace_back(reinterpret_cast<const char*>(&body[8]));
    });
    ASSERT_THAT(seen, ::testing::ElementsAre(name));
  }
}

class TiedToACpu : public ::testing::Test {
 protected:
  void SetUp() override {
    SKIP_UNLESS_COUNTING();
    if (cpus.size() < 2) GTEST_SKIP() << "needs two CPUs";
  }
  void TearDown() override { kernel.set_affinity(cpus); }

  Count count_faults_on(std::initializer_list<int> visited) {
    kernel.set_affinity({cpus[0]});
    const Session session = Session::open(testing::plan_events("page-faults:u", machine),
                                          {.threads = {0}, .tied_to = {cpus[1]}}, kernel, machine)
                                .value();
    for (const int index : visited) {
      kernel.set_affinity({cpus[index]});
      testing::FreshPages{1000}.touch();
    }
    return session.counts(session.origin(), session.read()).front();
  }

  os::Kernel& kernel = os::Kernel::host();
  os::CpuList cpus = kernel.affinity();
  events::Machine machine = events::Machine::host();
};

TEST_F(TiedToACpu, AnEventThatNeverRanIsNotZero) {
  const Count count = count_faults_on({0});
  EXPECT_EQ(count.value(), std::nullopt);
  EXPECT_THAT(count.reason(), ::testing::HasSubstr("never scheduled"));
}

TEST_F(TiedToACpu, AnEventThatRanSometimesIsScaled) {
  const Count count = count_faults_on({0, 1, 0});
  EXPECT_EQ(count.status(), Status::scaled);
  EXPECT_GE(count.raw(), 1000);
  EXPECT_GT(count.value(), count.raw());
}

}  // namespace
}  // namespace perftally::perf
