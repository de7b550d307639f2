// The model is the judge of the other tests, so these check that it is a strict one.

#include <gmock/gmock.h>

#include "engines/direct/support/fake_processors.hpp"

namespace perftally::testing {
namespace {

constexpr std::uint64_t user = 1 << 16, kernel = 1 << 17, enable = 1 << 22;
constexpr std::uint64_t merge = 0xf004000ff, flops_event = 0x1f03;

constexpr std::uint64_t bit(unsigned number) { return std::uint64_t{1} << number; }

struct Core {
  explicit Core(const std::string& preset) : model(preset_cpus(preset, 1).front()) {}

  bool write(std::uint32_t address, std::uint64_t value) {
    return pmu_model_write(&model, address, value);
  }
  std::optional<std::uint64_t> read(std::uint32_t address) {
    std::uint64_t value = 0;
    return pmu_model_read(&model, address, &value) ? std::optional{value} : std::nullopt;
  }
  std::optional<std::uint64_t> rdpmc(std::uint32_t operand) {
    std::uint64_t value = 0;
    return pmu_model_rdpmc(&model, operand, &value) ? std::optional{value} : std::nullopt;
  }
  /// How far a counter moves when the event happens 7 times in user mode and 100 in the kernel.
  std::uint64_t rise(std::uint32_t operand, std::uint64_t config) {
    const std::uint64_t before = rdpmc(operand).value_or(0);
    pmu_model_occur(&model, config, PMU_MODEL_USER, 7);
    pmu_model_occur(&model, config, PMU_MODEL_KERNEL, 100);
    return rdpmc(operand).value_or(0) - before;
  }

  pmu_model model;
};

TEST(Model, FaultsOnAbsentRegisters) {
  struct Row {
    const char* preset;
    std::vector<std::uint32_t> present, absent;
  };
  const std::vector<Row> rows = {
      {"core2", {0xc2, 0x187, 0x30b, 0x38f}, {0xc3, 0x188, 0x30c, 0x345, 0x4c1, 0x391}},
      {"westmere", {0x345, 0xc4}, {0x4c1, 0x1900, 0xc0010000}},
      {"skylake", {0x4c4, 0x391}, {0x4c5, 0x18a, 0x30c, 0x1900, 0x1901, 0x1980}},
      {"lunarlake-p", {0x1924, 0x1925, 0x198c, 0xc1}, {0x1928, 0x1990}},
      {"lunarlake-e", {0x1990, 0x1998}, {0x1920, 0x198c, 0x30c}},
      {"k10", {0xc0010003, 0xc0010007}, {0xc0010008, 0xc0010200, 0x186, 0x38f}},
      {"zen2", {0xc0010000, 0xc001020b}, {0xc001020c, 0xc0000301}},
      {"zen4", {0xc0000300, 0xc0000301}, {0xc001020c, 0x345}},
      {"no-pmu", {}, {0xc1, 0x186, 0x309, 0x38f}},
  };
  for (const Row& row : rows) {
    Core core{row.preset};
    for (const auto address : row.present) EXPECT_TRUE(core.read(address)) << row.preset << address;
    for (const auto address : row.absent)
      EXPECT_FALSE(core.read(address) || core.write(address, 0)) << row.preset << address;
    EXPECT_EQ(core.model.faults, 2 * row.absent.size());
  }
  Core core{"skylake"};
  EXPECT_TRUE(core.rdpmc(3) && core.rdpmc(1 << 30 | 2));
  EXPECT_FALSE(core.rdpmc(4) || core.rdpmc(1 << 30 | 3) || core.rdpmc(32));
}

TEST(Model, FaultsOnReservedBits) {
  const std::vector<std::tuple<const char*, std::uint32_t, unsigned>> rows = {
      {"core2", 0x186, 21},     {"core2", 0x38d, 2},      {"core2", 0x309, 40},
      {"skylake", 0x186, 40},   {"skylake", 0x4c1, 48},   {"skylake", 0x38d, 12},
      {"skylake", 0x38f, 4},    {"skylake", 0x38f, 35},   {"skylake", 0x390, 4},
      {"skylake", 0x38e, 0},    {"icelake", 0x186, 21},   {"lunarlake-e", 0x38d, 13},
      {"zen4", 0xc0010200, 21}, {"zen4", 0xc0010200, 36}, {"zen4", 0xc0010201, 48},
      {"zen4", 0xc0000301, 6}};
  for (const auto& [preset, address, reserved] : rows) {
    Core core{preset};
    const pmu_model_registers before = core.model.registers;
    EXPECT_FALSE(core.write(address, bit(reserved))) << preset << ' ' << address << ' ' << reserved;
    EXPECT_EQ(pmu_model_difference(&core.model, &before), 0);
  }
}

TEST(Model, ALegacyWriteExtendsTheSignOf32Bits) {
  Core core{"skylake"};
  core.write(0xc1, 0x1234'8000'0001);
  EXPECT_EQ(core.read(0x4c1), 0xffff'8000'0001);
  core.write(0x4c1, 0x1234'8000'0001);
  EXPECT_EQ(core.read(0xc1), 0x1234'8000'0001);
}

TEST(Model, CountsOnlyWhenEveryEnableBitIsRight) {
  for (const auto& [preset, select, global] :
       {std::tuple{"skylake", 0x186U, 0x38fU}, std::tuple{"zen4", 0xc0010200U, 0xc0000301U}}) {
    for (unsigned on = 0; on < 16; ++on) {
      Core core{preset};
      core.write(select, 0xc0 | (on & 1) * user | (on >> 1 & 1) * kernel | (on >> 2 & 1) * enable);
      core.write(global, on >> 3);
      EXPECT_EQ(core.rise(0, 0xc0), on < 12 ? 0 : (on & 1) * 7 + (on >> 1 & 1) * 100) << on;
      EXPECT_EQ(core.rise(0, 0x01c0), 0);
    }
  }
  for (unsigned on = 0; on < 8; ++on) {
    Core core{"skylake"};
    core.write(0x38d, (on & 3) << 4);
    core.write(0x38f, on < 4 ? 0 : bit(33));
    EXPECT_EQ(core.rise(1 << 30 | 1, 0x3c), on < 4 ? 0 : (on & 1) * 100 + (on >> 1 & 1) * 7) << on;
  }
}

TEST(Model, AnEventCountsOnlyWhereItMay) {
  Core intel{"icelake"};
  for (const unsigned counter : {3U, 4U}) intel.write(0x186 + counter, 0x81d0 | user | enable);
  EXPECT_EQ(intel.rise(3, 0x81d0), 7);
  EXPECT_EQ(intel.rise(4, 0x81d0), 0);
  intel.write(0x186, 0x0300 | user | enable);
  EXPECT_EQ(intel.rise(0, 0x0300), 0);

  Core amd{"zen4"};
  amd.write(0xc0010200, 0x01a0 | user | enable);
  EXPECT_EQ(amd.rise(0, 0x1000001a0), 0);
}

TEST(Model, APairCountsOnlyIfItsOddCounterWasMergedFirst) {
  Core core{"zen4"};
  core.write(0xc0010200, flops_event | user | enable);
  EXPECT_EQ(core.rise(0, flops_event), 0);
  core.write(0xc0010202, merge);
  EXPECT_EQ(core.rise(0, flops_event), 0);
  core.write(0xc0010200, flops_event | user | enable);
  core.write(0xc0010201, bit(48) - 1);
  EXPECT_EQ(core.rise(0, flops_event), 7);
  EXPECT_EQ(core.read(0xc0010203), 1);

  core.write(0xc0010208, merge);
  core.write(0xc0010206, flops_event | user | enable);
  EXPECT_EQ(core.rise(3, flops_event), 0);
}

TEST(Model, AWrapSetsTheStatusUntilItIsCleared) {
  Core core{"core2"};
  core.write(0x186, 0xc0 | user | enable);
  core.write(0xc1, 0xffff'fffb);
  pmu_model_retire(&core.model, PMU_MODEL_USER, 15);
  EXPECT_EQ(core.read(0xc1), 10);
  EXPECT_EQ(core.read(0x38e), 1);
  core.write(0x390, 1);
  EXPECT_EQ(core.read(0x38e), 0);
}

TEST(Model, FailsOrForgetsWritesOnRequest) {
  Core core{"skylake"};
  const auto three_writes = [&] {
    return std::vector{core.write(0xc1, 1), core.write(0xc1, 2), core.write(0xc1, 3)};
  };
  pmu_model_fail_write(&core.model, 2, false);
  EXPECT_THAT(three_writes(), ::testing::ElementsAre(true, false, true));
  pmu_model_fail_write(&core.model, 2, true);
  EXPECT_THAT(three_writes(), ::testing::ElementsAre(true, false, false));
  pmu_model_fail_write(&core.model, 0, false);
  core.model.forgets = true;
  EXPECT_THAT(three_writes(), ::testing::Each(true));
  EXPECT_EQ(core.read(0xc1), 1);
}

}  // namespace
}  // namespace perftally::testing
