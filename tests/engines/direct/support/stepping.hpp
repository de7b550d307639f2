// Joins the stepper to a fake machine, so that its counters count the instructions that really run.
#pragma once

#include <functional>
#include <vector>

#include "engines/direct/support/fake_processors.hpp"
#include "engines/direct/support/stepper.h"

namespace perftally::testing {

/// While it lives, the model of a thread's CPU answers its rdpmc and retires its instructions, in
/// user mode. Only one at a time. A step takes microseconds, so keep `patience` just above the
/// longest run of instructions between two rdpmc that must be counted: see stepper.h.
class Stepping {
 public:
  explicit Stepping(FakeProcessors& processors, std::uint64_t patience = 200)
      : processors_(&processors) {
    stepper_install({.retire = retire, .rdpmc = rdpmc, .context = this}, patience);
  }
  Stepping(const Stepping&) = delete;
  Stepping& operator=(const Stepping&) = delete;
  ~Stepping() { stepper_remove(); }

  /// More events that every instruction causes once, besides those of pmu_model_retire().
  std::vector<std::uint64_t> events;
  /// After each instruction. It runs in a signal handler, so it must not allocate.
  std::function<void(const unsigned char* instruction)> on_retire;

 private:
  static void retire(void* context, const unsigned char* instruction) {
    auto& self = *static_cast<Stepping*>(context);
    pmu_model& model = self.processors_->model();
    pmu_model_retire(&model, PMU_MODEL_USER, 1);
    for (const std::uint64_t event : self.events) pmu_model_occur(&model, event, PMU_MODEL_USER, 1);
    if (self.on_retire) self.on_retire(instruction);
  }

  static bool rdpmc(void* context, std::uint32_t operand, std::uint64_t* value) {
    return pmu_model_rdpmc(&static_cast<Stepping*>(context)->processors_->model(), operand, value);
  }

  FakeProcessors* processors_;
};

}  // namespace perftally::testing

#define SKIP_UNLESS_RDPMC_FAULTS() \
  if (!stepper_can_start()) GTEST_SKIP() << "rdpmc is allowed here, so the model cannot answer it"
