// The real x86 stubs, against a fake mmap page and an emulated rdpmc.

#include <fcntl.h>
#include <ucontext.h>

#include <csignal>
#include <thread>

#include "counting/region_meter.hpp"
#include "engines/perf/region/counter.hpp"
#include "events/fixtures.hpp"
#include "support/fake_kernel.hpp"

namespace perftally::counting {
namespace {

using perf::ReadPath;
using testing::FakeKernel;

// No CPU has this counter, so rdpmc faults even where it is allowed.
constexpr std::uint32_t counter_number = 0x5000;
constexpr std::uint64_t two_to_48 = std::uint64_t{1} << 48;

std::function<std::uint64_t(std::uint32_t)> on_rdpmc;

void emulate_rdpmc(int /*signal*/, siginfo_t* /*info*/, void* context) {
  auto& registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const auto* code = reinterpret_cast<const unsigned char*>(registers[REG_RIP]);
  if (code[0] != 0x0f || code[1] != 0x33) std::abort();
  const std::uint64_t value = on_rdpmc(static_cast<std::uint32_t>(registers[REG_RCX]));
  registers[REG_RAX] = static_cast<greg_t>(value & 0xffffffff);
  registers[REG_RDX] = static_cast<greg_t>(value >> 32);
  registers[REG_RIP] += 2;
}

class X86Reads : public ::testing::Test {
 protected:
  X86Reads() {
    struct sigaction action {};
    action.sa_sigaction = emulate_rdpmc;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGSEGV, &action, &old_action_);
    on_rdpmc = [this](std::uint32_t number) {
      numbers_read.push_back(number);
      if (const auto hook = during_read.find(numbers_read.size()); hook != during_read.end())
        hook->second();
      return hardware;
    };

    // What read(2) returns comes through a pipe, one packet for each call.
    EXPECT_EQ(pipe2(pipe_.data(), O_DIRECT | O_NONBLOCK), 0);
    kernel.new_descriptor = [this] { return dup(pipe_[0]); };
    kernel.real_time = true;
    kernel.page = perf_event_mmap_page{.index = counter_number + 1, .pmc_width = 48};
    kernel.page->cap_user_rdpmc = true;
  }

  ~X86Reads() override {
    sigaction(SIGSEGV, &old_action_, nullptr);
    for (const int fd : pipe_) close(fd);
  }

  RegionPlan plan(std::string_view events) {
    return plan_region(resolve_list(events, machine).value(), Engine::perf, machine, kernel)
        .value();
  }

  void open(std::string_view events = "instructions:u") {
    reader = perf::PerfRegionCounter::open(plan(events).for_perf, Scope::thread, Reads::user_space,
                                           writer, kernel, machine)
                 .value();
    record.assign(writer.words(), 0);
  }

  perf_event_mmap_page& page(std::size_t counter = 0) {
    return kernel.event(reader->session().descriptor(counter)).page;
  }

  void queue_read(std::uint64_t value, std::uint64_t enabled_ns, std::uint64_t running_ns) {
    const std::array<std::uint64_t, 4> data{1, enabled_ns, running_ns, value};
    ASSERT_EQ(write(pipe_[1], data.data(), sizeof data), sizeof data);
  }

  /// Through the edges that users' programs have inlined.
  Count region(const std::function<void()>& body) {
    const perftally_edge edges = reader->edges(idle_edge);
    const perftally_edge* const outer = std::exchange(perftally_open_edge, &edges);
    writer.begin(record.data(), writer.now());
    PERFTALLY_START_EDGE(&edges);
    body();
    PERFTALLY_STOP_EDGE();
    writer.end(writer.now());
    perftally_open_edge = outer;
    return reader->decoder().layout->count(0, reader->decoder().raw_usage(0, view()));
  }

  RecordView view() { return {record.data(), writer.clock()}; }
  ReadPath path() { return reader->decoder().path(view()); }

  std::unique_ptr<RegionMeter> calibrated(Reads reads) {
    kernel.new_descriptor = [] { return ::open("/dev/zero", O_RDONLY); };
    return RegionMeter::open(plan("instructions:u"), {.reads = reads}, nullptr, kernel, machine)
        .value();
  }

  events::Machine machine = events::fixtures::skylake();
  FakeKernel kernel;
  RecordWriter writer{kernel};
  std::unique_ptr<perf::PerfRegionCounter> reader;
  std::vector<std::uint64_t> record;
  std::uint64_t hardware = 0;
  std::vector<std::uint32_t> numbers_read;
  std::map<std::size_t, std::function<void()>> during_read;  ///< By the rdpmc's number, from 1.

 private:
  struct sigaction old_action_ {};
  std::array<int, 2> pipe_{};
};

TEST_F(X86Reads, SignExtendsACounterThatWasPreloadedNegative) {
  open();
  // The total so far is 1,000. Without sign extension it would be 2^48 more.
  hardware = two_to_48 - 0x7fff'ffff'ffff;
  page().offset = 1000 + 0x7fff'ffff'ffff;
  const Count count = region([&] {
    page().index = 0;
    queue_read(1250, 1, 1);
  });
  EXPECT_EQ(count.value(), 250);
  EXPECT_THAT(numbers_read, ::testing::ElementsAre(counter_number));
}

TEST_F(X86Reads, LosesNothingInAWrapAtAnyWidth) {
  open();
  for (const int width : {32, 40, 48, 64}) {
    const std::uint64_t mask = ~std::uint64_t{0} >> (64 - width);
    page().pmc_width = static_cast<std::uint16_t>(width);
    hardware = mask - 4;
    EXPECT_EQ(region([&] { hardware = 10; }).value(), 15) << width;
    hardware = mask / 2 - 4;
    EXPECT_EQ(region([&] { hardware += 15; }).value(), 15) << width;
    hardware = 7 | ~mask;  // Whatever lies above the width means nothing.
    EXPECT_EQ(region([&] { hardware = 22; }).value(), 15) << width;
    EXPECT_EQ(path(), ReadPath::user_space);
  }
}

TEST_F(X86Reads, FollowsTheKernelsReloadOfTheCounter) {
  open();
  hardware = two_to_48 - 100;
  page().offset = 100;
  const Count count = region([&] {
    page().lock += 2;
    page().offset = 5'000'000 + 70;
    hardware = two_to_48 - 70;
  });
  EXPECT_EQ(count.value(), 5'000'000);
}

TEST_F(X86Reads, RepeatsAReadThatThePageChangedUnder) {
  open();
  for (const std::size_t interrupted : {1, 2}) {
    numbers_read.clear();
    page() = kernel.page.value();
    hardware = 100;
    // The event moves to another counter, and the total stays what it was.
    during_read = {{interrupted, [&] {
                      page().lock += 2;
                      page().index = counter_number + 2;
                      page().offset = static_cast<std::int64_t>(hardware) - 9000;
                      hardware = 9000;
                    }}};
    EXPECT_EQ(region([&] { hardware += 42; }).value(), 42);
    EXPECT_EQ(numbers_read.size(), 3);
    EXPECT_EQ(numbers_read.back(), counter_number + 1);
    EXPECT_EQ(path(), ReadPath::irregular);
  }
}

TEST_F(X86Reads, UsesTheSystemCallOnceTheIndexIsZeroAndComesBack) {
  open();
  during_read[1] = [&] {
    page().lock += 2;
    page().index = 0;
    page().offset = 999'999;  // Stale, so it must not be used.
  };
  queue_read(10, 100, 100);
  queue_read(40, 400, 200);
  const Count count = region([] {});
  EXPECT_EQ(count.value(), 90);
  EXPECT_EQ(count.status(), Status::scaled);
  EXPECT_EQ(numbers_read.size(), 1);

  page().index = counter_number + 1;
  EXPECT_EQ(region([&] { hardware += 5; }).value(), 5);
  EXPECT_EQ(path(), ReadPath::user_space);
}

TEST_F(X86Reads, NeverRunsRdpmcOnceTheCapabilityIsGone) {
  open();
  page().cap_user_rdpmc = false;
  queue_read(10, 1, 1);
  queue_read(13, 2, 2);
  EXPECT_EQ(region([] {}).value(), 3);
  EXPECT_EQ(path(), ReadPath::system_call);
  EXPECT_TRUE(numbers_read.empty());
  EXPECT_THAT(region([] {}).reason(), ::testing::HasSubstr("could not be read"));
}

TEST_F(X86Reads, UsesTheSystemCallWhenThePageRefusesOrCannotBeMapped) {
  kernel.page.value().cap_user_rdpmc = false;
  for (int attempt = 0; attempt < 2; ++attempt, kernel.page.reset()) {
    open();
    queue_read(10, 1, 1);
    queue_read(17, 2, 2);
    EXPECT_EQ(region([] {}).value(), 7);
    EXPECT_EQ(kernel.mapped, 0);
  }
  EXPECT_TRUE(numbers_read.empty());
}

TEST_F(X86Reads, ExtrapolatesThePagesTimes) {
  kernel.page.value().cap_user_time = true;
  kernel.page.value().time_mult = 1 << 30;  // A tick is 1/4 ns. The product needs over 64 bits.
  kernel.page.value().time_shift = 32;
  open();
  page().time_enabled = 900;
  page().time_running = 300;
  page().time_offset = -(__builtin_ia32_rdtsc() / 4);

  std::uint64_t ticks = __builtin_ia32_rdtsc();
  const Count count = region([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds{5});
    hardware += 1'000'000;
    page().time_enabled += 1000;  // It was off the PMU for that long.
  });
  ticks = __builtin_ia32_rdtsc() - ticks;
  EXPECT_EQ(count.status(), Status::scaled);
  EXPECT_EQ(count.enabled_ns() - count.running_ns(), 1000);
  EXPECT_GT(count.running_ns(), 1'000'000);
  EXPECT_LE(count.running_ns(), ticks / 4);
}

TEST_F(X86Reads, AShortClockIsExtendedFromThePagesOwnReading) {
  kernel.page.value().cap_user_time = kernel.page.value().cap_user_time_short = true;
  kernel.page.value().time_mult = 1;
  open();
  page().time_mask = 0;  // So the clock stands at time_cycles.
  page().time_cycles = 5000;
  EXPECT_EQ(region([&] { page().time_cycles = 5700; }).running_ns(), 700);
}

TEST_F(X86Reads, WithNoClockOnThePageAMultiplexedCountTakesTrueTimes) {
  open();
  page().time_enabled = 200;
  page().time_running = 100;
  queue_read(0, 1000, 500);
  queue_read(50, 2000, 750);
  EXPECT_EQ(region([] {}).value(), 200);
  EXPECT_TRUE(numbers_read.empty());
}

TEST_F(X86Reads, ReadsAGroupsCountersInNestedOrder) {
  open("instructions:u,cycles:u,branches:u");
  for (std::uint32_t counter = 0; counter < 3; ++counter) page(counter).index += counter;
  region([] {});
  constexpr std::uint32_t n = counter_number;
  EXPECT_THAT(numbers_read, ::testing::ElementsAre(n + 2, n + 1, n, n, n + 1, n + 2));
}

TEST_F(X86Reads, AThreadThatMayChangeItsCoreTypeUsesTheSystemCall) {
  machine = events::fixtures::alderlake();
  open();
  EXPECT_FALSE(reader->reads_in_user_space());
  kernel.allowed = {2, 3};
  open();
  EXPECT_TRUE(reader->reads_in_user_space());
  EXPECT_EQ(reader->session().layout()->counters.at(0).encoding.pmu, "cpu_atom");
}

TEST_F(X86Reads, BothCoreTypesAreReadInTheSameOrderAtBothEdges) {
  machine = events::fixtures::alderlake();
  open();
  queue_read(100, 0, 0);
  queue_read(5000, 0, 0);
  queue_read(130, 100, 30);
  queue_read(5070, 100, 70);
  const Count count = region([] {});
  EXPECT_EQ(count.value(), 100);
  EXPECT_EQ(count.status(), Status::counted);
}

TEST_F(X86Reads, PrefersTheSystemCallWhereRdpmcTraps) {
  const auto emulate = on_rdpmc;
  on_rdpmc = [&](std::uint32_t number) { return usleep(200), emulate(number); };
  EXPECT_FALSE(calibrated(Reads::automatic)->reads_in_user_space());
  EXPECT_EQ(kernel.mapped, 0);
  EXPECT_TRUE(calibrated(Reads::user_space)->reads_in_user_space());
}

TEST_F(X86Reads, ThePlainDecoderAgreesWithTheFullOneOrDeclines) {
  on_rdpmc = [&](std::uint32_t) { return hardware += 30; };
  const auto meter = calibrated(Reads::user_space);
  const RecordInterpreter& interpreter = meter->interpreter();
  const PlainDecoder plain = interpreter.plain(0);
  record = meter->new_record();
  const auto run = [&](const std::function<void()>& body) {
    PERFTALLY_START_EDGE(meter->begin(record.data()));
    body();
    PERFTALLY_STOP_EDGE();
    meter->end();
  };

  hardware = two_to_48 - 50;
  run([&] { hardware += 1000; });
  const RegionUsage full = interpreter.usage(0, {record.data(), interpreter.clock});
  EXPECT_EQ(full.usage.raw, 1030);
  EXPECT_EQ(plain(record.data()).raw, 1030);
  EXPECT_EQ(plain(record.data()).time_ns, full.usage.running_ns);
  EXPECT_EQ(plain.bias[0], full.bias);

  record[plain.places[1]] = not_read;
  EXPECT_EQ(plain(record.data()).time_ns, 0);
  run([&] { ++record[plain.places[0] + PAGE_LOCK / 8]; });  // As if the page had been rewritten.
  EXPECT_EQ(plain(record.data()).time_ns, 0);
}

TEST_F(X86Reads, TheBiasIsTheMedianOfManySamples) {
  on_rdpmc = [&, reads = 0](std::uint32_t) mutable {
    return hardware += ++reads % 10 == 0 ? 5000 : 30;
  };
  const auto meter = calibrated(Reads::user_space);
  const auto& decoder =
      dynamic_cast<const perf::PerfRegionDecoder&>(*meter->interpreter().origins.at(0).decoder);
  EXPECT_EQ(decoder.user_space_biases[0].at(0), 30);
}

}  // namespace
}  // namespace perftally::counting
