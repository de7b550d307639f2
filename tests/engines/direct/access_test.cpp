// Access, Session and Pin on the msr route, against the model.

#include "engines/direct/access.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/socket.h>

#include <csignal>
#include <thread>

#include "engines/direct/pin.hpp"
#include "engines/direct/session.hpp"
#include "engines/direct/support/child.hpp"
#include "engines/direct/support/cores.hpp"
#include "engines/direct/support/fake_processors.hpp"
#include "events/catalog.hpp"
#include "events/fixtures.hpp"
#include "events/planning/plan.hpp"
#include "kmod/pmu/known_loop.h"
#include "os/descriptor.hpp"

namespace perftally::testing {
namespace {

using direct::Pin;
using direct::PmuAccess;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr std::uint64_t all_counters = ~std::uint64_t{0};
constexpr pmu_request branches{.config = 0xc4 | PMU_USER};
constexpr pmu_request shared_instructions{.config = 0xc0 | PMU_USER, .shared = 1};

/// Two used cores. The tests count on the second, while they run on the first.
class UsedMachine : public FakeProcessors {
 public:
  explicit UsedMachine(const pmu_model& core) : FakeProcessors(std::vector(2, core)) {
    leave_used(model(1), false);
    found = model(1).registers;
  }
  explicit UsedMachine(const std::string& preset = "skylake")
      : UsedMachine(preset_cpus(preset, 1).front()) {}

  std::unique_ptr<PmuAccess> open() { return PmuAccess::open(1, *this).value(); }
  ::testing::AssertionResult is_as_found() {
    if (model(0).writes != 0) return ::testing::AssertionFailure() << "CPU 0 was written to";
    return is_as(model(1), found);
  }

  int write_msr(int device, std::uint32_t address, std::uint64_t value) override {
    if (--writes_to_live == 0) raise(SIGKILL);
    return FakeProcessors::write_msr(device, address, value);
  }

  pmu_model_registers found{};
  std::uint64_t writes_to_live = all_counters;
};

int claim_one(PmuAccess& access, pmu_request request) {
  access.claim({&request, 1}).value();
  return request.counter;
}

/// More requests than there are counters. On Zen the first is for a pair.
std::vector<pmu_request> greedy_requests(const pmu_model& core) {
  std::vector<pmu_request> requests;
  if (core.shape.family >= 0x17) requests.push_back({.config = 0x1f03 | PMU_USER});
  for (const unsigned counter : counters_of(core))
    requests.push_back({.config = event_for(counter) | PMU_USER});
  return requests;
}

template <class T>
std::string failure(const Result<T>& result) {
  return result ? "no failure" : result.error().message();
}

template <class T>
void expect_refusal(const Result<T>& result, Errc code, const char* cause, const char* fix) {
  ASSERT_FALSE(result) << cause;
  EXPECT_EQ(result.error().code, code) << cause;
  EXPECT_THAT(result.error().cause, HasSubstr(cause));
  EXPECT_THAT(result.error().fix, HasSubstr(fix));
}

Result<void> try_claim(PmuAccess& access) {
  pmu_request request = branches;
  return access.claim({&request, 1});
}

class MsrRoute : public EveryCore {};
INSTANTIATE_FOR_EVERY_CORE(MsrRoute);

TEST_P(MsrRoute, CountsOnTheCpuThatWasNamedAndRestoresIt) {
  for_each_core([](const pmu_model& core) {
    UsedMachine machine{core};
    auto access = machine.open();
    EXPECT_EQ(access->route(), direct::Route::msr);
    EXPECT_THAT(machine.affinity(0), ElementsAre(0, 1));
    EXPECT_TRUE(access->check_rdpmc() && access->check_claims());
    EXPECT_EQ(access->busy().value(), 0);
    EXPECT_EQ(machine.model(1).writes, 0);

    auto requests = greedy_requests(core);
    access->claim(requests).value();
    const std::uint64_t spoiled = pmu_model_tsx_takes_counter(&core) ? PMU_BIT(3) : 0;
    EXPECT_EQ(access->busy().value(), access->layout().counters & ~spoiled);
    for (const pmu_request& request : requests) {
      if (request.counter < 0) continue;
      const auto counter = static_cast<unsigned>(request.counter);
      access->write(counter, mask_of(core, counter) - 4).value();
      pmu_model_occur(&machine.model(1), request.config, PMU_MODEL_USER, 15);
      EXPECT_EQ(access->read(counter).value(), 10);
    }
    access.reset();
    EXPECT_TRUE(machine.is_as_found());
  });
}

TEST(MsrOwners, EachTypeOfCoreIsDescribedByItself) {
  FakeProcessors machine{
      std::vector{preset_cpus("lunarlake-p").front(), preset_cpus("lunarlake-e").front()}};
  EXPECT_EQ(PmuAccess::open(1, machine).value()->layout().counters, 0x77'0000'00ff);
  EXPECT_EQ(PmuAccess::open(0, machine).value()->layout().counters, 0xf'0000'03ff);
  machine.set_rdpmc(1);
  expect_refusal(PmuAccess::open(1, machine).value()->check_rdpmc(), Errc::permission, "rdpmc",
                 "echo 2 > /sys/bus/event_source/devices/cpu_core/rdpmc");
}

TEST(MsrOwners, TwoShareWhatTheyOnlyReadAndKeepTheRestApart) {
  UsedMachine machine;
  auto first = machine.open();
  auto second = machine.open();
  const int common = claim_one(*first, shared_instructions);
  EXPECT_EQ(claim_one(*second, shared_instructions), common);
  EXPECT_EQ(claim_one(*first, branches), 0);
  EXPECT_EQ(claim_one(*second, branches), 1);

  EXPECT_THAT(failure(second->write(0, 5)), HasSubstr("not ours"));
  EXPECT_THAT(failure(second->write(common, 5)), HasSubstr("not ours"));
  EXPECT_THAT(failure(second->read(99)), HasSubstr("not ours"));
  second->release(PMU_BIT(0)).value();
  EXPECT_EQ(first->intact(all_counters), PMU_BIT(0) | PMU_BIT(common));

  first.reset();
  EXPECT_EQ(second->busy().value(), PMU_BIT(1) | PMU_BIT(common));
  pmu_model_retire(&machine.model(1), PMU_MODEL_USER, 42);
  EXPECT_EQ(second->read(common).value(), PMU_FIRST_COUNT + 42);
  second.reset();
  EXPECT_TRUE(machine.is_as_found());
}

TEST(MsrOwners, ThoseWhoRaceNeverGetTheSameCounter) {
  UsedMachine machine{"icelake"};
  const auto come_and_go = [&](unsigned owner) {
    const auto access = machine.open();
    for (int round = 0; round < 200; ++round) {
      const int fixed = claim_one(*access, {.config = event_for(PMU_FIXED + owner) | PMU_USER});
      const int general = claim_one(*access, {.config = event_for(owner) | PMU_USER});
      ASSERT_EQ(access->intact(all_counters), PMU_BIT(fixed) | PMU_BIT(general));
      ASSERT_EQ(machine.model(1).registers.select[general] & 0xffff, event_for(owner));
      access->release(all_counters).value();
    }
  };
  std::thread other{come_and_go, 0};
  come_and_go(1);
  other.join();
  EXPECT_TRUE(machine.is_as_found());
}

TEST(MsrOwners, WithoutRunTheyStillLeaveEachOtherAlone) {
  UsedMachine machine;
  machine.write_file("/run/perftally", "a file is in the directory's way");
  auto first = machine.open();
  auto second = machine.open();
  const int counter = claim_one(*first, shared_instructions);
  EXPECT_NE(claim_one(*second, shared_instructions), counter);
  second.reset();
  EXPECT_EQ(first->intact(all_counters), PMU_BIT(counter));
  first.reset();
  EXPECT_TRUE(machine.is_as_found());
}

TEST(MsrOwners, OneKilledAtAnyWriteIsCleanedUpByTheNext) {
  for (const char* preset : {"westmere", "zen4"}) {
    UsedMachine machine{preset};
    int kills = 0;
    for (int status = SIGKILL; status == SIGKILL; ++kills) {
      status = in_child([&] {
        machine.writes_to_live = kills + 1;
        auto requests = greedy_requests(machine.model(1));
        machine.open()->claim(requests).value();
      });
      ASSERT_THAT(status, ::testing::AnyOf(0, SIGKILL));
      EXPECT_EQ(machine.is_as_found(), status == 0 || kills == 0) << preset << ' ' << kills;
      EXPECT_EQ(claim_one(*machine.open(), branches), 0);
      ASSERT_TRUE(machine.is_as_found()) << preset << ' ' << kills;
    }
    EXPECT_GT(kills, 30);
  }
}

TEST(MsrOwners, AKilledOneTakesNoSharedCounterWithIt) {
  UsedMachine machine;
  auto survivor = machine.open();
  const int common = claim_one(*survivor, shared_instructions);
  EXPECT_EQ(in_child([&] {
              const auto access = machine.open();
              EXPECT_EQ(claim_one(*access, shared_instructions), common);
              EXPECT_EQ(claim_one(*access, branches), 0);
              if (!HasFailure()) raise(SIGKILL);
            }),
            SIGKILL);
  EXPECT_EQ(claim_one(*machine.open(), branches), 0);
  EXPECT_EQ(survivor->busy().value(), PMU_BIT(common));
  EXPECT_EQ(survivor->intact(all_counters), PMU_BIT(common));
  survivor.reset();
  EXPECT_TRUE(machine.is_as_found());
}

TEST(MsrOwners, AChildThatOutlivesAKilledOneKeepsNothingHeld) {
  UsedMachine machine;
  std::array<int, 2> line{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, line.data()), 0);
  const os::Descriptor ours{line[0]}, theirs{line[1]};
  char byte = 0;
  ASSERT_EQ(in_child([&] {
              const auto access = machine.open();
              claim_one(*access, branches);
              if (fork() != 0) raise(SIGKILL);
              // It reports that it runs, and stays until the test hangs up.
              close(line[0]);
              _exit(write(line[1], &byte, 1) == 1 && read(line[1], &byte, 1) == 0 ? 0 : 1);
            }),
            SIGKILL);
  ASSERT_EQ(read(line[0], &byte, 1), 1);
  EXPECT_EQ(claim_one(*machine.open(), branches), 0);
  EXPECT_TRUE(machine.is_as_found());
}

TEST(MsrOwners, DescriptorsThatTheProgramReusedAreNeitherUsedNorClosed) {
  for (const char* path : {"/dev/cpu/0/msr", "/dev/cpu/1/msr"}) {  // Another file, and the same.
    UsedMachine machine;
    const auto is_open = [](int fd) { return fcntl(fd, F_GETFD) >= 0; };
    const os::Descriptor programs{machine.open_device(path)};
    std::vector<int> taken;
    for (int fd = 0; fd < 256; ++fd) {
      if (!is_open(fd)) taken.push_back(fd);
    }
    auto access = machine.open();
    claim_one(*access, branches);
    std::erase_if(taken, std::not_fn(is_open));
    ASSERT_EQ(taken.size(), 2);  // The device and the bank.
    for (const int fd : taken) dup2(programs.get(), fd);

    const auto reads = machine.model(0).reads + machine.model(1).reads;
    EXPECT_EQ(access->intact(all_counters), 0);
    access.reset();
    EXPECT_EQ(machine.model(0).reads + machine.model(1).reads, reads);
    for (const int fd : taken) EXPECT_EQ(close(fd), 0);
  }
}

TEST(Guests, AForgedModelLeavesOnlyArchitecturalEvents) {
  struct Guest : UsedMachine {
    using UsedMachine::UsedMachine;
    void run_known_loop(void (*loop)()) override {
      UsedMachine::run_known_loop(loop);
      pmu_model_occur(&model(), 0x01c4, PMU_MODEL_USER, conditional_branches);
    }
    std::uint64_t conditional_branches = PMU_LOOP_TURNS;
  } guest{"kvm-skylake"};
  constexpr pmu_request l1d_misses{.config = 0x0151 | PMU_USER};
  EXPECT_GE(claim_one(*guest.open(), l1d_misses), 0);
  guest.conditional_branches = 3;  // On an Ice Lake host, this code counts only the taken ones.
  EXPECT_EQ(claim_one(*guest.open(), l1d_misses), PMU_DOES_NOT_COUNT);
  EXPECT_GE(claim_one(*guest.open(), branches), 0);
  EXPECT_TRUE(guest.is_as_found());
}

TEST(MsrOwners, OneThatExitsWithoutClosingRestoresAll) {
  UsedMachine machine;
  EXPECT_EQ(in_child([&] {
              const auto access = machine.open();
              std::exit(claim_one(*access, branches));
            }),
            0);
  EXPECT_GT(machine.model(1).writes, 0);
  EXPECT_TRUE(machine.is_as_found());
}

TEST(MsrOwners, AForkedChildReleasesNothing) {
  UsedMachine machine;
  auto access = machine.open();
  ASSERT_EQ(claim_one(*access, branches), 0);
  const std::uint32_t writes = machine.model(1).writes;
  EXPECT_EQ(in_child([&] {
              EXPECT_THAT(failure(access->release(all_counters)), HasSubstr("fork"));
              EXPECT_THAT(failure(access->write(0, 1)), HasSubstr("fork"));
              EXPECT_THAT(failure(try_claim(*access)), HasSubstr("fork"));
              access.reset();
            }),
            0);
  EXPECT_EQ(in_child([] { std::exit(0); }), 0);
  EXPECT_EQ(machine.model(1).writes, writes);
  EXPECT_EQ(claim_one(*machine.open(), branches), 1);
  access.reset();
  EXPECT_TRUE(machine.is_as_found());
}

TEST(MsrOwners, WhatAFailureKeptFromBeingRestoredIsRestoredLater) {
  UsedMachine machine;
  for (const bool lasting : {false, true}) {
    for (std::uint32_t nth = 1; nth <= 3; ++nth) {
      auto access = machine.open();
      pmu_model_fail_write(&machine.model(1), nth, lasting);
      expect_refusal(try_claim(*access), Errc::io, "faulted", "--engine perf");
      EXPECT_TRUE(lasting || machine.is_as_found());
      access.reset();
      pmu_model_fail_write(&machine.model(1), 0, false);
      EXPECT_EQ(claim_one(*machine.open(), branches), 0);
      EXPECT_TRUE(machine.is_as_found());
    }
  }
}

TEST(MsrRefusals, OfOpeningNameTheirFix) {
  UsedMachine machine;
  EXPECT_THAT(failure(PmuAccess::open(7, machine)), HasSubstr("choose a CPU that is online"));
  machine.open_errors["/dev/cpu/1/msr"] = EPERM;
  expect_refusal(PmuAccess::open(1, machine), Errc::permission, "/dev/cpu/1/msr", "CAP_SYS_RAWIO");
  machine.open_errors = {{"/dev/perftally", EACCES}, {"/dev/cpu/1/msr", EACCES}};
  expect_refusal(PmuAccess::open(1, machine), Errc::permission, "/dev/perftally", "root");
  machine.open_errors.clear();
  machine.unload_msr_module();
  expect_refusal(PmuAccess::open(1, machine), Errc::unsupported, "module", "modprobe msr");
  EXPECT_THAT(machine.affinity(0), ElementsAre(0, 1));

  FakeProcessors guest{"no-pmu"};
  expect_refusal(PmuAccess::open(0, guest), Errc::unsupported, "no PMU", "virtual PMU");
  EXPECT_EQ(guest.model(0).reads + guest.model(0).writes, 0);
}

TEST(MsrRefusals, OfRdpmcNameTheSetting) {
  UsedMachine machine;
  for (const int setting : {0, 1}) {
    machine.set_rdpmc(setting);
    expect_refusal(machine.open()->check_rdpmc(), Errc::permission, "rdpmc",
                   "echo 2 > /sys/bus/event_source/devices/cpu/rdpmc");
  }
  machine.remove_file("/sys/bus");
  expect_refusal(machine.open()->check_rdpmc(), Errc::unsupported, "rdpmc", "/sys");
}

pmu_model as_a_guest(const std::string& preset) {
  pmu_model core = preset_cpus(preset, 1).front();
  for (pmu_model_leaf& leaf : core.leaves) {
    if (leaf.leaf == 1) leaf.ecx |= 1U << 31;
  }
  return core;
}

TEST(MsrRefusals, OfAGuestNameWhatItsHypervisorLacks) {
  UsedMachine machine{as_a_guest("skylake")};
  EXPECT_TRUE(machine.open()->check_rdpmc());
  machine.lacks_rdpmc = true;
  expect_refusal(machine.open()->check_rdpmc(), Errc::unsupported, "faults", "virtual PMU");

  FakeProcessors old_amd{std::vector{as_a_guest("k10")}};
  expect_refusal(PmuAccess::open(0, old_amd), Errc::unsupported, "no PMU", "perfctr_core");
}

TEST(MsrRefusals, OfWritesNameTheirFix) {
  UsedMachine machine;
  const auto access = machine.open();
  machine.set_allow_writes("off");
  for (const auto& result : {access->check_claims(), try_claim(*access)})
    expect_refusal(result, Errc::permission, "allow_writes", "parameters/allow_writes");
  machine.set_allow_writes("on");
  machine.set_lockdown(true);
  for (const auto& result : {access->check_claims(), try_claim(*access)})
    expect_refusal(result, Errc::permission, "lockdown", "Secure Boot");
  machine.remove_file("/sys/kernel/security");
  expect_refusal(try_claim(*access), Errc::permission, "lockdown", "Secure Boot");
  machine.set_lockdown(false);

  machine.model(1).forgets = true;
  expect_refusal(try_claim(*access), Errc::unsupported, "forget", "virtual PMU");
  machine.read_error = ENXIO;
  EXPECT_THAT(failure(access->busy()), HasSubstr("online"));
  EXPECT_TRUE(machine.is_as_found());
}

TEST(MsrRefusals, OfACounterNameTheWatchdog) {
  UsedMachine machine{"zen4"};
  machine.set_watchdog(true);
  start_as_stranger(machine.model(1), 0);
  const auto access = machine.open();
  std::vector<pmu_request> requests(6, branches);
  access->claim(requests).value();
  EXPECT_EQ(requests[4].counter, 5);
  EXPECT_THAT(access->refusal(requests[5]).fix, HasSubstr("kernel.nmi_watchdog=0"));
  machine.set_watchdog(false);
  EXPECT_THAT(access->refusal(requests[5]).fix, HasSubstr("fewer events"));
}

direct::Session open_session(UsedMachine& machine, std::string_view list) {
  const events::Machine host = events::fixtures::icelake();
  const auto plan =
      events::plan_groups(events::Catalog::open(host, {}).value().resolve(list).value(), host);
  return direct::Session::open(plan.events, "", machine.open()).value();
}

TEST(Session, EncodesForTheCoreThatItCountsOn) {
  UsedMachine machine{"zen4"};
  const direct::Session session = open_session(machine, "loads:u,cycles:k,ref-cycles,loads:u");
  const pmu_model_registers& registers = machine.model(1).registers;
  EXPECT_THAT(std::vector(registers.select, registers.select + 3),
              ElementsAre(0x41'0529, 0x42'0076, 0x1'0043'0120));
  EXPECT_THAT(session.counters(), ElementsAre(0, 1, 2));
  EXPECT_EQ(session.events().at(3).place, 0);
  EXPECT_TRUE(session.events().at(0).flags.has(Flag::proxy));
  EXPECT_EQ(session.reprogrammed(), 0);
  start_as_stranger(machine.model(1), 1);
  EXPECT_EQ(session.reprogrammed(), 0b10);
}

TEST(Session, SaysWhyAnEventHasNoCounter) {
  UsedMachine machine{"lunarlake-e"};
  const direct::Session session =
      open_session(machine, "r2000c4,cpu/event=0xb7,umask=1,config1=1/,page-faults,r400,branches");
  const auto& opened = session.events();
  EXPECT_THAT(opened.at(0).unavailable, HasSubstr("0x200000"));
  EXPECT_THAT(opened.at(1).unavailable, HasSubstr("--engine perf"));
  EXPECT_TRUE(opened.at(2).not_hardware);
  EXPECT_THAT(opened.at(3).unavailable, HasSubstr("no counter"));
  EXPECT_EQ(opened.at(4).place, 0);
  EXPECT_EQ(session.counters().size(), 1);
}

TEST(Pin, LastsUntilItsLastHolderGoesAndYieldsToTheUser) {
  FakeProcessors machine{"skylake", 4};
  machine.set_affinity(0, {1, 2, 3});
  machine.migrate(2);
  auto first = Pin::here(machine).value();
  auto second = Pin::here(machine).value();
  first.reset();
  EXPECT_THAT(machine.affinity(0), ElementsAre(2));
  std::thread{[&] { second.reset(); }}.join();
  EXPECT_THAT(machine.affinity(0), ElementsAre(1, 2, 3));

  first = Pin::here(machine).value();
  machine.set_affinity(0, {0, 1});
  first.reset();
  EXPECT_THAT(machine.affinity(0), ElementsAre(0, 1));
}

}  // namespace
}  // namespace perftally::testing
