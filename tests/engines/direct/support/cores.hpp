// Every type of core that we have a model of, and what tests do to one.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "engines/direct/model/pmu_model.h"

namespace perftally::testing {

/// Counters have the numbers of their bits in Intel's global control.
std::vector<unsigned> counters_of(const pmu_model& model);
std::uint64_t& count_of(pmu_model& model, unsigned counter);
std::uint64_t mask_of(const pmu_model& model, unsigned counter);
/// An event that `counter` can count, and that is no other counter's event_for().
std::uint64_t event_for(unsigned counter);

/// Fills the registers as earlier users might have left them, with every counter stopped.
void leave_used(pmu_model& model, bool enabled_globally);
/// Someone else starts `counter` as perf does, for an event of their own.
void start_as_stranger(pmu_model& model, unsigned counter);

/// Also fails if any access has faulted.
::testing::AssertionResult is_as(const pmu_model& model, const pmu_model_registers& snapshot);

/// Instantiate it with "presets" and "corpus".
class EveryCore : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  /// With a fresh model of each type of core that has counters.
  static void for_each_core(const std::function<void(const pmu_model&)>& test);
};

}  // namespace perftally::testing

#define INSTANTIATE_FOR_EVERY_CORE(suite)                                   \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::Values("presets", "corpus"), \
                           [](const auto& source) { return source.param; })
