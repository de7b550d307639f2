#include "engines/direct/support/cores.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <map>

#include "engines/direct/support/fake_processors.hpp"

namespace perftally::testing {
namespace {

constexpr unsigned first_fixed = 32;

std::uint64_t all_counters(const pmu_model& model) {
  return model.shape.general | std::uint64_t{model.shape.fixed} << first_fixed;
}

std::map<std::string, pmu_model> presets() {
  std::map<std::string, pmu_model> cores;
  for (std::size_t i = 0; const char* name = pmu_model_preset_name(i); ++i)
    cores.emplace(name, preset_cpus(name, 1).front());
  return cores;
}

std::map<std::string, pmu_model> dumps() {
  std::map<std::string, pmu_model> cores;
  for (const auto& file : std::filesystem::directory_iterator{corpus() + "/cpuid"}) {
    const std::string name = file.path().filename();
    if (!name.ends_with(".txt") || name.starts_with("LICENSE")) continue;
    for (const pmu_model& model : dumped_cpus(file.path()))
      cores.emplace(fmt::format("{}, core type {:#x}", name, model.shape.core_type), model);
  }
  return cores;
}

}  // namespace

std::vector<unsigned> counters_of(const pmu_model& model) {
  std::vector<unsigned> counters;
  for (unsigned counter = 0; counter < 64; ++counter) {
    if ((all_counters(model) >> counter & 1) != 0) counters.push_back(counter);
  }
  return counters;
}

std::uint64_t& count_of(pmu_model& model, unsigned counter) {
  return counter < first_fixed ? model.registers.general[counter]
                               : model.registers.fixed[counter - first_fixed];
}

std::uint64_t mask_of(const pmu_model& model, unsigned counter) {
  const auto width = counter < first_fixed ? model.shape.general_width : model.shape.fixed_width;
  return ~std::uint64_t{0} >> (64 - width);
}

std::uint64_t event_for(unsigned counter) {
  return counter < first_fixed ? (0x40 + counter) << 8 | 0xc4 : (counter - first_fixed + 1) << 8;
}

void leave_used(pmu_model& model, bool enabled_globally) {
  pmu_model_registers& registers = model.registers;
  for (const unsigned counter : counters_of(model)) {
    const bool general = counter < first_fixed;
    // Where only 32 bits can be written, no software could put back any other value.
    const bool narrow = general && model.shape.intel && !model.shape.full_width_writes;
    const std::uint64_t high = narrow ? 0x7000'0000 : 0xab'8765'4321;
    count_of(model, counter) =
        counter % 2 == 0 ? mask_of(model, counter) - counter : high + counter;
    // What perf leaves: all but the enable bits.
    if (general) registers.select[counter] = 0x13'00c5 + (counter << 8);
    if (!general) registers.fixed_control |= std::uint64_t{8} << 4 * (counter - first_fixed);
  }
  if (!model.shape.has_globals) return;
  registers.global_control = enabled_globally ? all_counters(model) : 0;
  registers.global_status = all_counters(model) & 0x2'0000'0002;
}

void start_as_stranger(pmu_model& model, unsigned counter) {
  pmu_model_registers& registers = model.registers;
  if (counter < first_fixed) {
    registers.select[counter] = 0x53'77c5;
  } else {
    registers.fixed_control |= std::uint64_t{0xb} << 4 * (counter - first_fixed);
  }
  count_of(model, counter) = mask_of(model, counter) - 1'000'000;
  if (model.shape.has_globals) registers.global_control |= std::uint64_t{1} << counter;
}

::testing::AssertionResult is_as(const pmu_model& model, const pmu_model_registers& snapshot) {
  if (model.faults != 0)
    return ::testing::AssertionFailure() << fmt::format("{:#x} faulted", model.last_fault);
  if (const std::uint32_t address = pmu_model_difference(&model, &snapshot))
    return ::testing::AssertionFailure() << fmt::format("register {:#x} differs", address);
  return ::testing::AssertionSuccess();
}

void EveryCore::SetUp() {
  if (GetParam() == "corpus") {
    SKIP_WITHOUT_CORPUS();
  }
}

void EveryCore::for_each_core(const std::function<void(const pmu_model&)>& test) {
  const auto cores = GetParam() == "corpus" ? dumps() : presets();
  ASSERT_FALSE(cores.empty());
  for (const auto& [name, model] : cores) {
    SCOPED_TRACE(name);
    if (model.shape.general != 0) test(model);
    if (HasFailure()) return;
  }
}

}  // namespace perftally::testing
