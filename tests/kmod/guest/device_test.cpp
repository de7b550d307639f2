// The module through /dev/perftally.

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <bit>
#include <csignal>
#include <thread>

#include "kmod/guest/machine.hpp"
#include "kmod/pmu/registers.h"

namespace perftally::testing {
namespace {

using ::testing::HasSubstr;

constexpr std::uint64_t everything = ~std::uint64_t{0};

perftally_claim claim_of(std::uint64_t config, std::uint32_t cpu = 1) {
  return {.cpu = cpu, .count = 1, .requests = {{.config = config}}};
}

/// Each scheme of registers.
class Schemes : public OnPreset {};
ON_PRESET(Schemes, Westmere, "westmere");
ON_PRESET(Schemes, IceLake, "icelake");
ON_PRESET(Schemes, LunarLake, "lunarlake-p");
ON_PRESET(Schemes, K10, "k10");
ON_PRESET(Schemes, Zen2, "zen2");
ON_PRESET(Schemes, Zen4, "zen4");

TEST_P(Schemes, TheExpectedCountsComeBack) {
  const auto access = open_access(), other_cpu = open_access(0);
  EXPECT_EQ(access->route(), direct::Route::module);
  EXPECT_EQ(access->layout().counters,
            model().shape.general | std::uint64_t{model().shape.fixed} << PMU_FIXED);
  const int user = claim(*access, {.config = instructions});
  const int kernel = claim(*access, {.config = 0xc0 | PMU_KERNEL});
  const int taken = claim(*access, {.config = branches});
  const int elsewhere = claim(*other_cpu, {.config = instructions});

  retire(1000);
  retire(5, 0);
  pmu_model_retire(&model(), PMU_MODEL_KERNEL, 30);
  pmu_model_occur(&model(), branches, PMU_MODEL_USER, 200);

  EXPECT_EQ(access->read(user).value(), PMU_FIRST_COUNT + 1000);
  EXPECT_EQ(access->read(kernel).value(), PMU_FIRST_COUNT + 30);
  EXPECT_EQ(access->read(taken).value(), PMU_FIRST_COUNT + 200);
  EXPECT_EQ(other_cpu->read(elsewhere).value(), PMU_FIRST_COUNT + 5);
  EXPECT_EQ(access->intact(everything), PMU_BIT(user) | PMU_BIT(kernel) | PMU_BIT(taken));
}

TEST_P(Schemes, AWrapLosesNothing) {
  const auto access = open_access();
  for (const std::uint64_t config : {instructions, branches}) {
    const int counter = claim(*access, {.config = config});
    const std::uint64_t mask = pmu_mask(&access->layout(), counter);
    access->write(counter, mask - 4).value();
    const std::uint64_t before = access->read(counter).value();
    pmu_model_occur(&model(), config, PMU_MODEL_USER, 15);
    EXPECT_EQ(access->read(counter).value(), 10U);
    EXPECT_EQ(pmu_extend(before, access->read(counter).value(), mask) - before, 15U);
  }
}

TEST_P(Schemes, ABusySlotIsLeftAlone) {
  constexpr std::uint64_t strangers = 0xc5 | PMU_USER | PMU_ENABLE;
  model().registers.select[0] = strangers;
  remember_registers();
  const auto access = open_access();
  EXPECT_EQ(access->busy().value(), 1U);

  std::vector<pmu_request> requests(std::popcount(model().shape.general), {.config = branches});
  access->claim(requests).value();
  EXPECT_EQ(requests.back().counter, PMU_NO_FREE_COUNTER);
  EXPECT_EQ(access->intact(everything), model().shape.general & ~1U);
  EXPECT_EQ(model().registers.select[0], strangers);
  EXPECT_EQ(model().registers.general[0], 7000U);
}

TEST_P(Schemes, AFailureAtEachWriteInTurnChangesNothing) {
  const auto access = open_access();
  std::array<pmu_request, 3> requests{{{.config = instructions},
                                       {.config = branches},
                                       {.config = amd_flops | PMU_USER}}};  // On Zen, a pair.
  std::uint32_t nth = 1;
  for (; pmu_model_fail_write(&model(), nth, false), !access->claim(requests); ++nth) {
    ASSERT_EQ(changed_register(), 0U) << "write " << nth;
    ASSERT_TRUE(perf_could_reserve()) << "write " << nth;
    ASSERT_EQ(access->intact(everything), 0U);
  }
  EXPECT_GT(nth, 2 * requests.size());

  for (nth = 1; model().write_failure.countdown == 0 || nth == 1; ++nth) {
    if (nth > 1) access->claim(requests).value();
    retire(10);
    pmu_model_fail_write(&model(), nth, false);
    access->release(everything).value();
    ASSERT_EQ(changed_register(), 0U) << "write " << nth << " of the release";
  }
  EXPECT_GT(nth, 2 * requests.size());
}

TEST_P(Schemes, ClosingRestoresEveryRegister) {
  auto access = open_access();
  claim(*access, {.config = instructions});
  claim(*access, {.config = branches});
  retire(1000);
  EXPECT_NE(changed_register(), 0U);
  access.reset();
  EXPECT_EQ(changed_register(), 0U);
}

TEST_P(Schemes, OtherRegistersAreForbidden) {
  const auto device = open_device();
  const pmu_layout layout = open_access()->layout();
  perftally_claim claimed = claim_of(branches);
  ASSERT_EQ(command(device, PERFTALLY_CLAIM, claimed), 0);
  const auto counter = static_cast<unsigned>(claimed.requests[0].counter);
  const auto attempt = [&](unsigned long request, std::uint32_t address) {
    return command(device, request, perftally_register{.cpu = 1, .address = address});
  };

  // The TSC, LSTAR, EFER, debug control, the DS area, and a counter of each vendor beyond the last.
  const std::uint32_t accesses = model().reads + model().writes;
  for (const std::uint32_t address :
       {0U, 0x10U, 0xc0000082U, 0xc0000080U, 0x1d9U, 0x600U, 0x4cdU, 0xc001020dU, ~0U}) {
    EXPECT_EQ(attempt(PERFTALLY_READ, address), EPERM) << std::hex << address;
    EXPECT_EQ(attempt(PERFTALLY_WRITE, address), EPERM) << std::hex << address;
  }
  EXPECT_EQ(model().reads + model().writes, accesses);

  for (const std::uint32_t address :
       {pmu_select_address(&layout, counter), pmu_count_address(&layout, counter + 1),
        pmu_global_addresses(&layout).control}) {
    EXPECT_EQ(attempt(PERFTALLY_READ, address), address != 0 ? 0 : EPERM) << std::hex << address;
    EXPECT_EQ(attempt(PERFTALLY_WRITE, address), EPERM) << std::hex << address;
  }
  EXPECT_EQ(attempt(PERFTALLY_WRITE, pmu_count_address(&layout, counter)), 0);
}

/// What does not depend on the scheme.
class Owners : public OnPreset {
 protected:
  /// Starts a process that claims a counter on each CPU, calls `then`, and waits to be killed.
  static pid_t start_owner(const std::function<void()>& then) {
    std::array<int, 2> ready{};
    EXPECT_EQ(pipe(ready.data()), 0);
    const os::Descriptor reader{ready[0]}, writer{ready[1]};
    const pid_t owner = fork();
    if (owner == 0) {
      const auto device = open_device();
      for (const unsigned cpu : {0, 1}) command(device, PERFTALLY_CLAIM, claim_of(branches, cpu));
      then();
      if (write(writer.get(), "", 1) == 1) pause();
      _exit(1);
    }
    char byte = 0;
    EXPECT_EQ(read(reader.get(), &byte, 1), 1);
    return owner;
  }

  static void kill_and_wait(pid_t process) {
    kill(process, SIGKILL);
    EXPECT_EQ(waitpid(process, nullptr, 0), process);
  }
};
ON_PRESET(Owners, Skylake, "skylake");
ON_PRESET(Owners, Zen4, "zen4");

TEST_P(Owners, OneKilledBySigkillLeavesNothing) {
  const pid_t owner = start_owner([] { std::thread{pause}.detach(); });
  EXPECT_EQ(open_access(0)->busy().value(), 1U);
  EXPECT_EQ(open_access(1)->busy().value(), 1U);
  kill_and_wait(owner);
  EXPECT_EQ(changed_register(), 0U);
}

TEST_P(Owners, AForkedChildDoesNotKeepTheCountersOfOneThatIsKilled) {
  std::array<int, 2> leash{};
  ASSERT_EQ(pipe(leash.data()), 0);
  ASSERT_EQ(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
  const pid_t owner = start_owner([&] {
    close(leash[1]);
    char byte = 0;
    if (fork() == 0) _exit(static_cast<int>(read(leash[0], &byte, 1)));
  });
  EXPECT_NE(changed_register(), 0U);
  kill_and_wait(owner);
  EXPECT_EQ(changed_register(), 0U);
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), 0) << "the child should still be running";
  for (const int end : leash) close(end);
  EXPECT_GT(wait(nullptr), 0);
}

TEST_P(Owners, AForkedChildCanNeitherUseNorEndItsParents) {
  const auto device = open_device();
  ASSERT_EQ(command(device, PERFTALLY_CLAIM, claim_of(branches)), 0);
  perftally_counter_set set{.cpu = 1, .counters = everything};
  EXPECT_EQ(in_child([&] { return command(device, PERFTALLY_RELEASE, set); }), EPERM);
  std::thread{[&] { EXPECT_EQ(command(device, PERFTALLY_CHECK, set), 0); }}.join();
  EXPECT_EQ(set.counters, 1U);
}

TEST_P(Owners, AnUnprivilegedCallerIsRefusedUntilItsGroupIsLetIn) {
  const auto as_nobody = [] {
    return in_child([] {
      become_nobody();
      const auto access = direct::PmuAccess::open(1, os::Processors::host());
      if (access) return claim(**access, {.config = branches});
      return access.error().fix.find("run as root") != std::string::npos ? EACCES : EINVAL;
    });
  };
  struct stat device {};
  ASSERT_EQ(stat(PERFTALLY_DEVICE, &device), 0);
  EXPECT_EQ(device.st_mode, S_IFCHR | 0600U);
  EXPECT_EQ(as_nobody(), EACCES);

  ASSERT_EQ(chown(PERFTALLY_DEVICE, 0, 65534), 0);
  chmod(PERFTALLY_DEVICE, 0660);
  EXPECT_EQ(as_nobody(), 0);
  chmod(PERFTALLY_DEVICE, 0600);
}

TEST_P(Owners, ASecondGetsOnlyWhatIsFreeAndCannotTouchTheFirsts) {
  const auto first = open_access(), second = open_access();
  const int own = claim(*first, {.config = branches});
  EXPECT_EQ(claim(*second, {.config = branches, .within = PMU_BIT(own)}), PMU_NO_FREE_COUNTER);
  EXPECT_THAT(claim(*second, {.config = branches, .shared = 1}),
              ::testing::AllOf(::testing::Ge(0), ::testing::Ne(own)));

  EXPECT_FALSE(second->write(own, 0));
  EXPECT_EQ(second->intact(PMU_BIT(own)), 0U);
  second->release(everything).value();
  pmu_model_occur(&model(), branches, PMU_MODEL_USER, 3);
  EXPECT_EQ(first->intact(everything), PMU_BIT(own));
  EXPECT_EQ(first->read(own).value(), PMU_FIRST_COUNT + 3);
}

TEST_P(Owners, ASharedCounterRunsUntilItsLastHolderLetsGo) {
  const pmu_request request{.config = instructions, .shared = 1};
  auto first = open_access();
  const auto second = open_access();
  const int counter = claim(*first, request);
  retire(10);
  EXPECT_EQ(claim(*second, request), counter);
  EXPECT_EQ(claim(*second, request), counter);  // Held once all the same.
  EXPECT_FALSE(first->write(counter, 0));
  first.reset();
  retire(5);
  EXPECT_EQ(second->read(counter).value(), PMU_FIRST_COUNT + 15);
  second->release(PMU_BIT(counter)).value();
  EXPECT_EQ(changed_register(), 0U);
}

TEST_P(Owners, ManyAtOnceOnBothCpusLeaveNothing) {
  const auto churn = [](int cpu) {
    move_to(cpu);
    for (int round = 0; round < 40; ++round) {
      const auto access = open_access(round % 2);
      const int shared = claim(*access, {.config = instructions, .shared = 1});
      const int own = claim(*access, {.config = branches});
      EXPECT_EQ(access->intact(everything), PMU_BIT(shared) | PMU_BIT(own));
    }
  };
  const std::jthread first{churn, 0}, second{churn, 1};
}

TEST_P(Owners, ACounterThatAStrangerTakesOverIsReportedAndLeftToThem) {
  auto access = open_access();
  const int counter = claim(*access, {.config = branches});
  model().registers.select[counter] = 0xc5 | PMU_USER | PMU_ENABLE;
  remember_registers();
  EXPECT_EQ(access->intact(everything), 0U);
  EXPECT_FALSE(access->write(counter, 0));
}

TEST_P(Owners, ACounterThatWillNotBeRestoredIsTriedAgain) {
  auto access = open_access();
  claim(*access, {.config = branches});
  pmu_model_fail_write(&model(), 1, true);
  access.reset();
  EXPECT_THAT(kernel_log(), HasSubstr("perftally: cannot restore"));
  pmu_model_fail_write(&model(), 0, false);
  EXPECT_EQ(claim(*open_access(), {.config = branches}), 0);
}

TEST_P(Owners, UnloadingIsRefusedWhileOneIsOpen) {
  unload();
  ASSERT_EQ(load_module("perftally_modelled"), 0);
  auto access = open_access();
  claim(*access, {.config = branches});
  EXPECT_EQ(unload_module("perftally_modelled"), EWOULDBLOCK);
  access.reset();
  EXPECT_EQ(unload_module("perftally_modelled"), 0);
  EXPECT_FALSE(open_device());
}

TEST_P(Owners, ACpuThatGoesOfflineIsRestoredAndItsCountersAreLost) {
  const auto access = open_access();
  const int counter = claim(*access, {.config = branches});
  write_file("/sys/devices/system/cpu/cpu1/online", "0");
  EXPECT_EQ(changed_register(), 0U);
  EXPECT_TRUE(perf_could_reserve());
  EXPECT_EQ(command(open_device(), PERFTALLY_CLAIM, claim_of(branches)), ENXIO);
  write_file("/sys/devices/system/cpu/cpu1/online", "1");

  const auto successor = open_access();
  EXPECT_EQ(claim(*successor, {.config = branches}), counter);
  EXPECT_EQ(access->intact(everything), 0U);
  access->release(everything).value();
  EXPECT_EQ(successor->intact(everything), PMU_BIT(counter));
}

TEST_P(Owners, ALostCounterDoesNotComeBackAsAnotherEvent) {
  const auto access = open_access();
  const int lost = claim(*access, {.config = branches});
  write_file("/sys/devices/system/cpu/cpu1/online", "0");
  write_file("/sys/devices/system/cpu/cpu1/online", "1");

  const int next = claim(*access, {.config = branches | PMU_KERNEL});
  EXPECT_EQ(access->intact(everything), PMU_BIT(next));
  EXPECT_NE(next, lost);
  access->release(PMU_BIT(lost)).value();
  EXPECT_EQ(claim(*access, {.config = branches}), lost);
}

TEST_P(Owners, CountersAreRestoredAndLostBeforeSleep) {
  const auto access = open_access(0);
  claim(*access, {.config = branches});
  // Opening this announces hibernation to the drivers, and closing it calls that off.
  ASSERT_TRUE(os::Descriptor{open("/dev/snapshot", O_RDONLY)});
  EXPECT_EQ(changed_register(), 0U);
  EXPECT_EQ(access->intact(everything), 0U);
}

TEST_P(Owners, BadInputIsRefused) {
  const auto device = open_device();
  perftally_claim claim = claim_of(branches);
  EXPECT_EQ(command(device, _IOWR(PERFTALLY_IOCTL_TYPE, 0x7f, perftally_claim), claim), ENOTTY);
  EXPECT_EQ(command(device, _IOWR(PERFTALLY_IOCTL_TYPE, 0x41, std::uint64_t), claim), ENOTTY);
  EXPECT_EQ(ioctl(device.get(), PERFTALLY_CLAIM, nullptr) == 0 ? 0 : errno, EFAULT);
  static const perftally_claim read_only{.cpu = 1, .count = 1, .requests = {{.config = branches}}};
  EXPECT_EQ(command(device, PERFTALLY_CLAIM, read_only), EFAULT);
  for (const std::uint32_t cpu : {2U, 1U << 31, ~0U}) {
    EXPECT_EQ(command(device, PERFTALLY_CLAIM, claim_of(branches, cpu)), ENXIO);
  }
  for (const std::uint32_t count : {PMU_MAX_REQUESTS + 1U, ~0U}) {
    EXPECT_EQ(command(device, PERFTALLY_CLAIM, perftally_claim{.count = count}), EINVAL);
  }
  EXPECT_EQ(command(device, PERFTALLY_DESCRIBE, perftally_description{.unused = 1}), EINVAL);
  EXPECT_EQ(command(device, PERFTALLY_RELEASE, perftally_counter_set{.unused = 1}), EINVAL);
  EXPECT_EQ(command(device, PERFTALLY_CHECK, perftally_counter_set{.unused = 1}), EINVAL);

  // An interrupt that no one would answer, reserved bits, and no mode.
  for (const std::uint64_t config : {branches | PMU_BIT(20), everything, std::uint64_t{0xc4}}) {
    claim = claim_of(config);
    EXPECT_EQ(command(device, PERFTALLY_CLAIM, claim), 0);
    EXPECT_EQ(claim.requests[0].counter, PMU_CANNOT_COUNT);
  }
  EXPECT_EQ(changed_register(), 0U);

  ASSERT_EQ(command(device, PERFTALLY_CLAIM, claim_of(branches)), 0);
  const perftally_register too_wide{
      .cpu = 1, .address = pmu_count_address(&open_access()->layout(), 0), .value = PMU_BIT(48)};
  EXPECT_EQ(command(device, PERFTALLY_WRITE, too_wide), EINVAL);
}

class Hybrid : public Modelled {};

TEST_F(Hybrid, EachTypeOfCoreHasItsOwnCounters) {
  use("lunarlake-p", "lunarlake-e");
  EXPECT_EQ(open_access(0)->layout().counters, 0xf000003ffU);
  EXPECT_EQ(open_access(1)->layout().counters, 0x77000000ffU);
}

/// Against the kernel's real bitmaps, which know only the registers of the CPU that it runs on.
class Reservation : public Modelled {
 protected:
  static std::vector<std::string> presets() {
    if (__builtin_cpu_is("intel")) return {"westmere", "skylake", "lunarlake-p"};
    return {"k10", "zen4"};
  }
};

TEST_F(Reservation, KeepsPerfOutUntilNothingIsHeld) {
  for (const std::string& preset : presets()) {
    SCOPED_TRACE(preset);
    use(preset);
    auto first = open_access(0), second = open_access(1);
    EXPECT_TRUE(perf_could_reserve());
    claim(*first, {.config = instructions});
    claim(*second, {.config = instructions});
    EXPECT_TRUE(second->check_claims());
    first.reset();
    for (unsigned counter = 0; (model().shape.general >> counter) != 0 && counter < 8; ++counter) {
      EXPECT_EQ(play_perf(MODEL_RESERVE_COUNT, counter), EBUSY);
      EXPECT_EQ(play_perf(MODEL_RESERVE_SELECT, counter), EBUSY);
    }
    second->release(everything).value();
    EXPECT_TRUE(perf_could_reserve());
  }
}

TEST_F(Reservation, YieldsToTheWatchdogAndRollsBack) {
  for (const std::string& preset : presets()) {
    use(preset);
    const auto access = open_access();
    for (const auto& [reserve, release] : {std::pair{MODEL_RESERVE_COUNT, MODEL_RELEASE_COUNT},
                                           std::pair{MODEL_RESERVE_SELECT, MODEL_RELEASE_SELECT}}) {
      SCOPED_TRACE(preset);
      const std::uint32_t writes = model().writes;
      ASSERT_EQ(play_perf(reserve, 3), 0);
      EXPECT_EQ(command(open_device(), PERFTALLY_CLAIM, claim_of(branches)), EBUSY);
      EXPECT_THROW(access->check_claims().value(), Exception);
      EXPECT_EQ(model().writes, writes);
      EXPECT_EQ(play_perf(reserve, 3), EBUSY) << "the module released what was not its own";
      play_perf(release, 3);
      EXPECT_TRUE(perf_could_reserve());
    }
    EXPECT_EQ(claim(*access, {.config = branches}), 0);
  }
}

TEST_F(Reservation, TheModuleLoadsWhilePerfHasIt) {
  unload();
  reset_models(presets()[0], presets()[0]);
  ASSERT_EQ(play_perf(MODEL_RESERVE_SELECT, 0), 0);
  EXPECT_EQ(load_module("perftally_modelled"), 0);
  EXPECT_EQ(model(0).writes, 0U);
  play_perf(MODEL_RELEASE_SELECT, 0);
}

}  // namespace
}  // namespace perftally::testing
