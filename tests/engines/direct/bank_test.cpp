// The register logic of kmod/pmu, against the model.

#include "kmod/pmu/bank.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <bit>
#include <random>

#include "base/text.hpp"
#include "engines/direct/support/cores.hpp"
#include "engines/direct/support/fake_processors.hpp"
#include "kmod/pmu/events.h"
#include "kmod/pmu/registers.h"

namespace perftally::testing {
namespace {

using Requests = std::vector<pmu_request>;
using ::testing::ElementsAre;

constexpr std::uint64_t both_modes = PMU_USER | PMU_KERNEL;
constexpr std::uint64_t everything = ~std::uint64_t{0};
constexpr std::uint64_t flops = 0x1f03;

bool has_pairs(const pmu_model& model) { return model.shape.amd && model.shape.family >= 0x17; }

/// Those that CPUID tells of. Alder Lake's big cores have three more, which stay unused.
std::vector<unsigned> listed_counters(pmu_model model) {
  if (model.shape.model == 0x97 && model.shape.core_type == 0x40) {
    model.shape.general = 0x3f;
    model.shape.fixed = 0x7;
  }
  return counters_of(model);
}

/// Of those, the ones that no erratum spoils.
std::vector<unsigned> sound_counters(const pmu_model& model) {
  std::vector<unsigned> counters = listed_counters(model);
  if (pmu_model_tsx_takes_counter(&model)) std::erase(counters, 3);
  return counters;
}

pmu_port port_to(pmu_model& model) {
  return {.cpuid =
              [](void* context, std::uint32_t leaf, std::uint32_t subleaf) {
                const auto got = pmu_model_cpuid(static_cast<pmu_model*>(context), leaf, subleaf);
                return pmu_cpuid{got.eax, got.ebx, got.ecx, got.edx};
              },
          .read =
              [](void* context, std::uint32_t address, std::uint64_t* value) {
                return pmu_model_read(static_cast<pmu_model*>(context), address, value);
              },
          .write =
              [](void* context, std::uint32_t address, std::uint64_t value) {
                return pmu_model_write(static_cast<pmu_model*>(context), address, value);
              },
          .context = &model};
}

/// A core that has been used before, and the register logic on it.
struct Rig {
  explicit Rig(const pmu_model& fresh, bool enabled_globally = false) : model(fresh) {
    leave_used(model, enabled_globally);
    found = model.registers;
    EXPECT_TRUE(pmu_describe(&cpu.port, &cpu.layout));
  }
  explicit Rig(const std::string& preset) : Rig(preset_cpus(preset, 1).front()) {}
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;

  pmu_status try_claim(Requests& requests) {
    return pmu_claim(&cpu, requests.data(), static_cast<unsigned>(requests.size()));
  }
  Requests claim(Requests requests) {
    EXPECT_EQ(try_claim(requests), PMU_OK);
    return requests;
  }
  std::vector<int> place(const Requests& requests) {
    std::vector<int> counters;
    for (const pmu_request& request : claim(requests)) counters.push_back(request.counter);
    return counters;
  }

  /// One request for each counter.
  [[nodiscard]] Requests all(std::uint64_t modes = both_modes) const {
    Requests requests;
    for (const unsigned counter : sound_counters(model))
      requests.push_back({.config = event_for(counter) | modes});
    return requests;
  }
  /// As many, with a pair first where there are pairs.
  [[nodiscard]] Requests all_kinds() const {
    Requests requests = all();
    if (has_pairs(model)) requests.front().config = flops | both_modes;
    return requests;
  }

  [[nodiscard]] std::uint64_t sound() const {
    std::uint64_t counters = 0;
    for (const unsigned counter : sound_counters(model)) counters |= PMU_BIT(counter);
    return counters;
  }

  std::uint64_t rdpmc(int counter) {
    std::uint64_t value = 0;
    const auto number = static_cast<unsigned>(counter);
    EXPECT_TRUE(counter >= 0 && pmu_model_rdpmc(&model, pmu_rdpmc_operand(number), &value));
    return value;
  }
  /// What its counter shows when the event happens 7 times in user mode and 100 in the kernel.
  std::uint64_t rise(const pmu_request& request) {
    const std::uint64_t before = rdpmc(request.counter);
    pmu_model_occur(&model, request.config, PMU_MODEL_USER, 7);
    pmu_model_occur(&model, request.config, PMU_MODEL_KERNEL, 100);
    return rdpmc(request.counter) - before;
  }

  ::testing::AssertionResult closes_cleanly() {
    if (pmu_release(&cpu, everything) != PMU_OK || bank.held != 0)
      return ::testing::AssertionFailure() << "counters are still held";
    return is_as(model, found);
  }

  pmu_model model;
  pmu_model_registers found{};
  pmu_bank bank{};
  pmu_cpu cpu{.port = port_to(model), .bank = &bank};
};

std::uint64_t set_of(const pmu_request& request) {
  return request.counter < 0 ? 0 : PMU_BIT(request.counter);
}

class Bank : public EveryCore {
 protected:
  /// With the global control clear, and then set.
  static void for_each_state(const std::function<void(const pmu_model&, bool)>& test) {
    for_each_core([&](const pmu_model& model) {
      test(model, false);
      if (model.shape.has_globals) test(model, true);
    });
  }
};
INSTANTIATE_FOR_EVERY_CORE(Bank);

// Describing.

TEST_P(Bank, FindsTheCountersThatAreThere) {
  for_each_core([](const pmu_model& model) {
    Rig rig{model};
    std::uint64_t listed = 0;
    for (const unsigned counter : listed_counters(model)) {
      listed |= PMU_BIT(counter);
      EXPECT_EQ(pmu_mask(&rig.cpu.layout, counter), mask_of(model, counter));
    }
    EXPECT_EQ(rig.cpu.layout.counters, listed);
    EXPECT_EQ(rig.cpu.layout.select_bits & ~model.shape.select_bits, 0);
    EXPECT_EQ(rig.model.writes, 0);
    EXPECT_TRUE(is_as(rig.model, rig.found));
  });
}

void expect_as_in_manifest(ManifestRow& row, pmu_model model) {
  const auto number = [&](const char* column) { return parse_unsigned(row[column]).value_or(0); };
  const pmu_port port = port_to(model);
  pmu_layout layout;
  ASSERT_EQ(pmu_describe(&port, &layout), number("gp_counters") != 0);
  EXPECT_EQ(model.faults, 0);
  EXPECT_EQ((layout.traits & PMU_UNDER_HYPERVISOR) != 0, row["hypervisor"] != "no");
  const bool has_masks = row["leaf23_gp_mask"] != "-";
  EXPECT_EQ(layout.counters & PMU_ALL_GENERAL,
            has_masks ? number("leaf23_gp_mask") : PMU_BIT(number("gp_counters")) - 1);
  EXPECT_EQ(layout.counters >> PMU_FIXED,
            has_masks ? number("leaf23_fixed_mask") : PMU_BIT(number("fixed_counters")) - 1);
  EXPECT_EQ(layout.general_width, number("gp_width"));
  EXPECT_EQ(layout.fixed_width, number("fixed_width"));
  if (row["core_type"] != "-") {
    EXPECT_EQ(pmu_name_core(&layout).linux_pmu, "cpu_" + row["core_type"]);
  }
}

TEST(BankCorpus, EveryCpuOfEveryDumpAgreesWithTheManifest) {
  SKIP_WITHOUT_CORPUS();
  for (ManifestRow& row : cpuid_manifest()) {
    SCOPED_TRACE(row["file"]);
    const auto models = dumped_cpus(corpus() + "/cpuid/" + row["file"]);
    const os::CpuList cpus = os::parse_cpu_list(row["logical_cpus"]).value_or(os::CpuList{});
    EXPECT_FALSE(cpus.empty());
    for (const int cpu : cpus) expect_as_in_manifest(row, models.at(cpu));
  }
}

TEST(BankPresets, AGuestWithNoPmuIsRefusedUntouched) {
  pmu_model model = preset_cpus("no-pmu", 1).front();
  const pmu_port port = port_to(model);
  pmu_layout layout;
  EXPECT_FALSE(pmu_describe(&port, &layout));
  EXPECT_EQ(layout.scheme, PMU_NONE);
  EXPECT_EQ(model.reads + model.writes, 0);
}

TEST_P(Bank, OnlyRegistersOfThePmuPassForCounterRegisters) {
  for_each_core([](const pmu_model& model) {
    Rig rig{model};
    std::size_t passed = 0;
    for (const std::uint32_t base : {0U, 0xc0000000U, 0xc0010000U}) {
      for (std::uint32_t address = base; address < base + (base == 0 ? 0x2000 : 0x400); ++address) {
        if (!pmu_is_counter_register(&rig.cpu.layout, address)) continue;
        std::uint64_t value = 0;
        EXPECT_TRUE(pmu_model_read(&rig.model, address, &value)) << std::hex << address;
        ++passed;
      }
    }
    EXPECT_GE(passed, 2 * std::popcount(rig.cpu.layout.counters & PMU_ALL_GENERAL));
  });
}

// Counting.

TEST_P(Bank, AllCountersCountAtOnceInTheModesAskedFor) {
  for_each_state([](const pmu_model& model, bool enabled_globally) {
    for (const auto& [modes, expected] :
         {std::pair{PMU_USER, 7U}, std::pair{PMU_KERNEL, 100U}, std::pair{both_modes, 107U}}) {
      Rig rig{model, enabled_globally};
      const Requests requests = rig.claim(rig.all(modes));
      for (const pmu_request& request : requests) EXPECT_EQ(rig.rise(request), expected);
      for (const pmu_request& request : requests)
        EXPECT_EQ(rig.rdpmc(request.counter), PMU_FIRST_COUNT + expected);
      EXPECT_EQ(pmu_intact(&rig.cpu, everything), rig.sound());
      EXPECT_THAT(rig.place({{.config = 0xc4 | modes}}), ElementsAre(PMU_NO_FREE_COUNTER));
      EXPECT_TRUE(rig.closes_cleanly());
    }
  });
}

Requests portable_events(const pmu_layout& layout) {
  Requests requests;
  for (const char* name :
       {"instructions", "cycles", "ref-cycles", "branches", "branch-misses", "conditional-branches",
        "loads", "stores", "atomics", "l1d-misses", "llc-misses", "dtlb-misses"}) {
    std::uint64_t config = 0;
    bool proxy = false;
    if (pmu_portable_event(&layout, name, &config, &proxy))
      requests.push_back({.config = config | both_modes});
  }
  return requests;
}

TEST_P(Bank, EveryPortableEventCountsAloneAndInCompany) {
  for_each_core([](const pmu_model& model) {
    Rig rig{model};
    Requests events = portable_events(rig.cpu.layout);
    ASSERT_GE(events.size(), 4);
    for (std::size_t turn = 0; turn < events.size(); ++turn) {
      const Requests requests = rig.claim(events);
      EXPECT_GE(requests.front().counter, 0);
      for (const pmu_request& request : requests) {
        if (request.counter == PMU_NO_FREE_COUNTER) continue;
        EXPECT_EQ(rig.rise(request), 107) << std::hex << request.config;
      }
      EXPECT_TRUE(rig.closes_cleanly());
      std::rotate(events.begin(), events.begin() + 1, events.end());
    }
  });
}

TEST_P(Bank, PortableInstructionsAndCyclesAreThoseThatRetire) {
  for_each_core([](const pmu_model& model) {
    Rig rig{model};
    const Requests requests = rig.claim(portable_events(rig.cpu.layout));
    pmu_model_retire(&rig.model, PMU_MODEL_USER, 1234);
    EXPECT_EQ(rig.rdpmc(requests.at(0).counter), PMU_FIRST_COUNT + 1234);
    EXPECT_EQ(rig.rdpmc(requests.at(1).counter), PMU_FIRST_COUNT + 1234);
  });
}

TEST_P(Bank, NoEventIsOfferedACounterThatCannotCountIt) {
  for_each_core([](const pmu_model& model) {
    Rig rig{model};
    for (std::uint64_t event = 1; event <= 0xff; ++event) {
      const std::uint64_t config = 0x0100 | event | both_modes;
      const std::uint64_t offered = pmu_counters_for(&rig.cpu.layout, config);
      if (offered == 0) continue;
      // The limits that the model knows all leave out the lowest counter or the highest.
      for (const int counter : {std::countr_zero(offered), 63 - std::countl_zero(offered)}) {
        const pmu_request request = rig.claim({{config, PMU_BIT(counter)}}).front();
        ASSERT_EQ(request.counter, counter);
        ASSERT_EQ(rig.rise(request), 107) << std::hex << config << " on " << counter;
        ASSERT_TRUE(rig.closes_cleanly());
      }
    }
  });
}

TEST(BankPresets, FreeEventsMakeWayForThoseWithFewChoices) {
  Rig rig{"icelake"};
  Requests requests;
  for (unsigned i = 0; i < 4; ++i) requests.push_back({.config = event_for(i) | both_modes});
  for (const std::uint64_t load : {0x81d0, 0x82d0, 0x01d1, 0x02d1, 0x04d1})
    requests.push_back({.config = load | both_modes});
  requests = rig.claim(requests);
  EXPECT_EQ(requests.back().counter, PMU_NO_FREE_COUNTER);
  requests.pop_back();
  for (const pmu_request& request : requests) EXPECT_EQ(rig.rise(request), 107);
}

TEST(BankPresets, AFixedCountersEventFallsBackToAGeneralOneOnlyIfThatCanCountIt) {
  Rig rig{"skylake"};
  const pmu_request instructions{.config = 0xc0 | PMU_USER}, reference{.config = 0x300 | PMU_USER};
  EXPECT_THAT(rig.place({instructions, instructions, reference, reference}),
              ElementsAre(PMU_FIXED, 0, PMU_FIXED + 2, PMU_NO_FREE_COUNTER));
  EXPECT_THAT(
      rig.place({{.config = 0x400 | PMU_USER}, {.config = 0x81d0 | PMU_USER, .within = 16}}),
      ElementsAre(PMU_CANNOT_COUNT, PMU_CANNOT_COUNT));
  // A fixed counter has no threshold.
  EXPECT_THAT(rig.place({{.config = 0x0100'003c | PMU_USER}}), ElementsAre(1));
}

TEST(BankPresets, RequestsBeyondTheLimitAreRefused) {
  Rig rig{"skylake"};
  const Requests requests(PMU_MAX_REQUESTS + 2, {.config = 0xc0 | PMU_USER, .shared = 1});
  const std::vector<int> counters = rig.place(requests);
  EXPECT_EQ(std::ranges::count(counters, PMU_FIXED), PMU_MAX_REQUESTS);
  EXPECT_EQ(counters.back(), PMU_NO_FREE_COUNTER);
}

TEST_P(Bank, AmdEventsHaveTwelveBits) {
  for_each_core([](const pmu_model& model) {
    Rig rig{model};
    const pmu_request request = rig.claim({{.config = 0x1'0000'01c1 | both_modes}}).front();
    if (model.shape.intel) {
      EXPECT_EQ(request.counter, PMU_CANNOT_COUNT);
      return;
    }
    EXPECT_EQ(rig.rise(request), 107);
    EXPECT_EQ(rig.rise({.config = 0x01c1, .counter = request.counter}), 0);
  });
}

TEST_P(Bank, APairTakesAnEvenCounterAndTheNext) {
  for_each_state([](const pmu_model& model, bool enabled_globally) {
    if (!has_pairs(model)) return;
    Rig rig{model, enabled_globally};
    start_as_stranger(rig.model, 1);
    rig.found = rig.model.registers;
    const pmu_request pair{.config = flops | both_modes}, single{.config = 0xc0 | both_modes};
    const Requests requests = rig.claim({single, pair, pair, pair, single});
    std::vector<int> counters;
    for (const pmu_request& request : requests) counters.push_back(request.counter);
    ASSERT_THAT(counters, ElementsAre(0, 2, 4, PMU_NO_FREE_COUNTER, PMU_NO_FREE_COUNTER));
    for (const int i : {0, 1, 2}) EXPECT_EQ(rig.rise(requests[i]), 107);

    EXPECT_EQ(pmu_release(&rig.cpu, PMU_BIT(3)), PMU_OK);
    EXPECT_EQ(rig.rise(requests[1]), 107) << "the second counter goes only with the first";
    EXPECT_EQ(pmu_release(&rig.cpu, PMU_BIT(2)), PMU_OK);
    EXPECT_EQ(rig.bank.held, 0b110001);
    rig.model.registers.select[5] = 0;
    EXPECT_EQ(pmu_intact(&rig.cpu, 0b10001), 1);
    EXPECT_TRUE(rig.closes_cleanly());
  });
}

TEST_P(Bank, ACounterThatWrapsLosesNothing) {
  for_each_state([](const pmu_model& model, bool enabled_globally) {
    Rig rig{model, enabled_globally};
    for (const pmu_request& request : rig.claim(rig.all_kinds())) {
      if (request.counter == PMU_NO_FREE_COUNTER) continue;
      const auto counter = static_cast<unsigned>(request.counter);
      const std::uint64_t mask = pmu_mask(&rig.cpu.layout, counter);
      const std::uint64_t leap = mask_of(model, counter) - 12'345;
      std::uint64_t total = rig.rdpmc(request.counter);
      for (std::uint64_t leaps = 1; leaps <= 3; ++leaps) {
        pmu_model_occur(&rig.model, request.config, PMU_MODEL_USER, leap);
        total = pmu_extend(total, rig.rdpmc(request.counter), mask);
        EXPECT_EQ(total, PMU_FIRST_COUNT + leaps * leap);
      }
    }
    EXPECT_TRUE(rig.closes_cleanly()) << "the overflow status too";
  });
}

TEST_P(Bank, ForbiddenSelectBitsReachNoRegister) {
  for_each_core([](const pmu_model& model) {
    constexpr std::uint64_t pin_control = PMU_BIT(19), interrupt = PMU_BIT(20);
    const std::uint64_t guest_or_host = model.shape.amd ? PMU_BIT(40) | PMU_BIT(41) : 0;
    const std::uint64_t forbidden =
        ~model.shape.select_bits | pin_control | interrupt | PMU_ENABLE | guest_or_host;
    Rig rig{model};
    Requests requests = {{.config = 0xc0},
                         {.config = both_modes | (model.shape.amd ? 0xf000000ff : 0)}};
    for (unsigned bit = 0; bit < 64; ++bit) {
      if ((forbidden & PMU_BIT(bit)) != 0) requests.push_back({0xc0 | both_modes | PMU_BIT(bit)});
    }
    for (const pmu_request& request : requests)
      EXPECT_THAT(rig.place({request}), ElementsAre(PMU_CANNOT_COUNT))
          << std::hex << request.config;
    EXPECT_EQ(rig.model.writes, 0);
  });
}

// Living with others.

TEST_P(Bank, ABusyCounterIsLeftAlone) {
  for_each_state([](const pmu_model& model, bool enabled_globally) {
    for (const unsigned counter : sound_counters(model)) {
      Rig rig{model, enabled_globally};
      start_as_stranger(rig.model, counter);
      rig.found = rig.model.registers;
      const std::uint64_t theirs = count_of(rig.model, counter);
      std::uint64_t busy = 0;
      EXPECT_EQ(pmu_find_busy(&rig.cpu, &busy), PMU_OK);
      EXPECT_EQ(busy, PMU_BIT(counter));

      rig.claim(rig.all());
      EXPECT_EQ(rig.bank.held, rig.sound() & ~PMU_BIT(counter));
      pmu_model unchanged = rig.model;
      start_as_stranger(unchanged, counter);
      EXPECT_TRUE(is_as(rig.model, unchanged.registers)) << counter;
      EXPECT_EQ(count_of(rig.model, counter), theirs);
      EXPECT_TRUE(rig.closes_cleanly()) << counter;
    }
  });
}

TEST_P(Bank, ACounterThatSomeoneTookOverIsLeftToThem) {
  for_each_state([](const pmu_model& model, bool enabled_globally) {
    for (const unsigned counter : sound_counters(model)) {
      Rig rig{model, enabled_globally};
      pmu_model expected = rig.model;
      start_as_stranger(expected, counter);
      rig.found = expected.registers;

      rig.claim(rig.all());
      start_as_stranger(rig.model, counter);
      EXPECT_EQ(pmu_intact(&rig.cpu, everything), rig.sound() & ~PMU_BIT(counter));
      EXPECT_TRUE(rig.closes_cleanly()) << counter;
    }
  });
}

TEST_P(Bank, ACounterThatWasStoppedGloballyIsNotIntact) {
  for_each_core([](const pmu_model& model) {
    if (!model.shape.has_globals) return;
    Rig rig{model};
    rig.claim(rig.all());
    rig.model.registers.global_control &= ~PMU_BIT(1);
    EXPECT_EQ(pmu_intact(&rig.cpu, everything), rig.sound() & ~PMU_BIT(1));
    EXPECT_TRUE(rig.closes_cleanly());
  });
}

TEST_P(Bank, OnlyReadersOfTheSameEventShareACounter) {
  for_each_core([](const pmu_model& model) {
    Rig rig{model};
    const pmu_request reader{.config = 0xc0 | PMU_USER, .shared = 1};
    const std::vector<int> first = rig.place({reader, reader});
    EXPECT_THAT(first, ElementsAre(::testing::Ge(0), first[0]));
    pmu_model_retire(&rig.model, PMU_MODEL_USER, 5);

    const std::uint32_t writes = rig.model.writes;
    EXPECT_THAT(rig.place({reader}), ElementsAre(first[0]));
    EXPECT_EQ(rig.model.writes, writes);
    EXPECT_EQ(rig.rdpmc(first[0]), PMU_FIRST_COUNT + 5);

    const int own = rig.place({{.config = reader.config}}).front();
    EXPECT_NE(own, first[0]);
    EXPECT_THAT(rig.place({{reader.config, PMU_BIT(own), 1}}), ElementsAre(PMU_NO_FREE_COUNTER));
    EXPECT_NE(rig.place({{.config = 0xc0 | both_modes, .shared = 1}}).front(), first[0]);
    start_as_stranger(rig.model, static_cast<unsigned>(first[0]));
    EXPECT_NE(rig.place({reader}).front(), first[0]);
  });
}

// Failing.

using Fail = void (*)(pmu_model*, std::uint32_t nth, bool lasting);

/// Fails each access of a claim in turn, beside a counter that is held. Returns how many there
/// were.
std::uint32_t fail_claim(const pmu_model& model, bool enabled_globally, Fail fail, bool lasting) {
  for (std::uint32_t nth = 1;; ++nth) {
    Rig rig{model, enabled_globally};
    Requests requests = rig.all_kinds();
    const std::uint64_t earlier = set_of(rig.claim({requests.back()}).front());
    const pmu_model_registers before = rig.model.registers;
    rig.model.reads = rig.model.writes = 0;
    fail(&rig.model, nth, lasting);
    const pmu_status status = rig.try_claim(requests);
    fail(&rig.model, 0, false);
    const bool of_writes = fail == pmu_model_fail_write;
    if ((of_writes ? rig.model.writes : rig.model.reads) < nth) return nth - 1;

    SCOPED_TRACE(nth);
    // A read that only asks whether a counter can be shared may fail without harm.
    if (status == PMU_OK && !of_writes && rig.closes_cleanly()) continue;
    EXPECT_EQ(status, of_writes ? PMU_WRITE_FAILED : PMU_READ_FAILED);
    if (lasting) pmu_release(&rig.cpu, ~earlier);  // Nothing could be undone until now.
    EXPECT_EQ(rig.bank.held, earlier);
    EXPECT_TRUE(is_as(rig.model, before));
    EXPECT_TRUE(rig.closes_cleanly());
  }
}

TEST_P(Bank, AFailureAtEachWriteOfAClaimLeavesEveryRegisterAsItWas) {
  for_each_state([](const pmu_model& model, bool enabled_globally) {
    const std::uint32_t writes = fail_claim(model, enabled_globally, pmu_model_fail_write, false);
    EXPECT_GE(writes, 2 * (sound_counters(model).size() - 2));
    EXPECT_EQ(fail_claim(model, enabled_globally, pmu_model_fail_write, true), writes);
  });
}

TEST_P(Bank, AFailureAtEachReadOfAClaimLeavesEveryRegisterAsItWas) {
  for_each_core([](const pmu_model& model) {
    EXPECT_GT(fail_claim(model, false, pmu_model_fail_read, false), sound_counters(model).size());
  });
}

void claim_all_and_wrap(Rig& rig) {
  for (const pmu_request& request : rig.claim(rig.all_kinds()))
    pmu_model_occur(&rig.model, request.config, PMU_MODEL_USER, PMU_BIT(48));
  rig.model.reads = rig.model.writes = 0;
}

TEST_P(Bank, AFailureAtEachAccessOfAReleaseLeavesEveryRegisterAsItWas) {
  for_each_state([](const pmu_model& model, bool enabled_globally) {
    Rig rig{model, enabled_globally};
    claim_all_and_wrap(rig);
    const pmu_model running = rig.model;
    const pmu_bank held = rig.bank;
    ASSERT_TRUE(rig.closes_cleanly());
    const auto release_failing = [&](Fail fail, std::uint32_t nth, bool lasting) {
      rig.model = running;
      rig.bank = held;
      fail(&rig.model, nth, lasting);
      EXPECT_EQ(pmu_release(&rig.cpu, everything) != PMU_OK, lasting) << nth;
      EXPECT_EQ(rig.bank.held != 0, lasting) << nth;
      fail(&rig.model, 0, false);
      EXPECT_TRUE(rig.closes_cleanly()) << nth;
    };
    const std::uint32_t reads = rig.model.reads, writes = rig.model.writes;
    for (const bool lasting : {false, true}) {
      for (std::uint32_t nth = 1; nth <= writes; ++nth)
        release_failing(pmu_model_fail_write, nth, lasting);
      for (std::uint32_t nth = 1; nth <= reads; ++nth)
        release_failing(pmu_model_fail_read, nth, lasting);
    }
  });
}

TEST_P(Bank, RegistersThatForgetAreNoticed) {
  for_each_core([](const pmu_model& model) {
    for (const pmu_request& request : Rig{model}.all_kinds()) {
      Rig rig{model};
      rig.model.forgets = true;
      Requests requests = {request};
      EXPECT_EQ(rig.try_claim(requests), PMU_NOT_KEPT);
      EXPECT_EQ(rig.bank.held, 0);
    }
  });
}

/// Owners who come and go at random, while writes fail now and then.
void run_owners(const pmu_model& model, unsigned seed) {
  std::mt19937 random{seed};
  Rig rig{model, seed % 2 == 0};
  if (seed % 3 == 0) start_as_stranger(rig.model, random() % 2);
  rig.found = rig.model.registers;
  Requests menu = portable_events(rig.cpu.layout);
  menu.push_back(rig.all_kinds().front());
  std::array<Requests, 3> owners;

  for (int step = 0; step < 30; ++step) {
    Requests& owner = owners.at(random() % owners.size());
    std::uint64_t leaving = 0;
    for (const pmu_request& request : std::exchange(owner, {})) leaving |= set_of(request);
    for (const Requests& other : owners) {
      for (const pmu_request& request : other) leaving &= ~set_of(request);
    }
    pmu_model_fail_write(&rig.model, random() % 40, false);
    ASSERT_EQ(pmu_release(&rig.cpu, leaving), PMU_OK);

    for (auto wanted = random() % 5; wanted > 0; --wanted) {
      owner.push_back(menu.at(random() % menu.size()));
      owner.back().shared = random() % 2;
    }
    if (rig.try_claim(owner) != PMU_OK) owner.clear();
    std::erase_if(owner, [](const pmu_request& request) { return request.counter < 0; });

    std::map<int, int> holders;
    for (const Requests& any : owners) {
      for (const pmu_request& request : any) {
        ASSERT_EQ(rig.rise(request), 107) << "step " << step;
        holders[request.counter] += request.shared != 0 ? 1 : 100;
        ASSERT_LE(holders[request.counter], 100) << "step " << step;
      }
    }
  }
  EXPECT_TRUE(rig.closes_cleanly());
}

TEST_P(Bank, OwnersWhoComeAndGoNeverDisturbEachOther) {
  for_each_core([](const pmu_model& model) {
    for (unsigned seed = 1; seed <= 6; ++seed) {
      SCOPED_TRACE(seed);
      run_owners(model, seed);
    }
  });
}

}  // namespace
}  // namespace perftally::testing
