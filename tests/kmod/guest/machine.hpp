// The guest's kernel, with the module on modelled PMUs.
#pragma once

#include <gmock/gmock.h>
#include <sys/ioctl.h>

#include <functional>

#include "engines/direct/access.hpp"
#include "kmod/device.h"
#include "kmod/modules/control.h"
#include "os/descriptor.hpp"

namespace perftally::testing {

// Calls that return int give 0 or errno.

int load_module(const std::string& name);
int unload_module(const std::string& name);
/// What the kernel has logged since the last call.
std::string kernel_log();
void write_file(const std::string& path, const std::string& text);
void move_to(int cpu);
/// The exit status of a child that runs `body`, and returns that.
int in_child(const std::function<int()>& body);
void become_nobody();

os::Descriptor open_device(const char* path = PERFTALLY_DEVICE);

template <class Argument>
int command(const os::Descriptor& device, unsigned long request, Argument&& argument) {
  return ioctl(device.get(), request, &argument) == 0 ? 0 : errno;
}

/// The memory that the module's register accesses go to.
model_machine& machine();

/// Reserves or releases a register of general counter `counter`, as perf would on the real CPU.
int play_perf(unsigned long request, unsigned counter);
/// Whether perf could take every counter now.
bool perf_could_reserve();

/// Fails if the kernel warns.
class InGuest : public ::testing::Test {
 protected:
  void SetUp() override { kernel_log(); }
  void TearDown() override;

  /// Leaves only the models loaded.
  static void unload();
};

/// Fails also unless, in the end, every register is as it was and nothing is reserved.
class Modelled : public InGuest {
 protected:
  void TearDown() override;

  /// Resets the models to these presets, and has the module loaded on them.
  void use(const std::string& preset) { use(preset, preset); }
  void use(const std::string& first, const std::string& second);
  /// The first half of that, for a test that changes the models before it loads the module.
  void reset_models(const std::string& first, const std::string& second);

  /// From now on, the registers are to be left as they are now.
  void remember_registers();
  /// The address of one that is not, or 0.
  [[nodiscard]] std::uint32_t changed_register() const;

  static pmu_model& model(int cpu = 1) { return machine().cpus[cpu]; }
  static void retire(std::uint64_t instructions, int cpu = 1) {
    pmu_model_retire(&model(cpu), PMU_MODEL_USER, instructions);
  }

  /// The test itself runs on CPU 0, so by default the module has to reach across.
  static std::unique_ptr<direct::PmuAccess> open_access(int cpu = 1);
  /// The counter that the request gets, or its pmu_refusal. Throws if the claim fails.
  static int claim(direct::PmuAccess& access, pmu_request request);

 private:
  std::array<pmu_model_registers, MODEL_CPUS> remembered_{};
};

class OnPreset : public Modelled, public ::testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    Modelled::SetUp();
    use(GetParam());
  }
};

constexpr std::uint64_t instructions = 0xc0 | PMU_USER;
/// Any general counter of any vendor can count it, and no fixed one.
constexpr std::uint64_t branches = 0xc4 | PMU_USER;
constexpr unsigned amd_flops = 0xff03;

}  // namespace perftally::testing

/// A suite to each preset, so that its tests run together and the module is loaded once for them.
#define ON_PRESET(suite, name, preset) \
  INSTANTIATE_TEST_SUITE_P(name, suite, ::testing::Values(preset))
