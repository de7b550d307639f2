#include "kmod/guest/machine.hpp"

#include <fcntl.h>
#include <grp.h>
#include <sys/klog.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <fstream>

namespace perftally::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::Not;

/// The presets that the module was loaded on. Empty if it is not loaded, or on changed ones.
std::string& loaded_on() {
  static std::string presets;
  return presets;
}

const os::Descriptor& model_device() {
  static const os::Descriptor device = (load_module("pmu_model"), open_device(MODEL_DEVICE));
  return device;
}

/// What earlier users would have left: with zeros, clearing would pass for restoring.
void leave_traces(pmu_model& model) {
  for (unsigned index = 0; index < PMU_MODEL_GENERAL; ++index) {
    if ((model.shape.general >> index & 1) == 0) continue;
    model.registers.select[index] = 0x300c5 + index;
    model.registers.general[index] = 7000 + index;
  }
  for (unsigned index = 0; index < PMU_MODEL_FIXED; ++index) {
    if ((model.shape.fixed >> index & 1) != 0) model.registers.fixed[index] = 9000 + index;
  }
  if (model.shape.has_globals) model.registers.global_control = 0b10;
}

}  // namespace

int load_module(const std::string& name) {
  const os::Descriptor file{open((name + ".ko").c_str(), O_RDONLY | O_CLOEXEC)};
  return syscall(SYS_finit_module, file.get(), "", 0) == 0 ? 0 : errno;
}

int unload_module(const std::string& name) {
  return syscall(SYS_delete_module, name.c_str(), O_NONBLOCK) == 0 ? 0 : errno;
}

std::string kernel_log() {
  constexpr int read_and_clear = 4;
  std::string log(1 << 17, '\0');
  log.resize(std::max(0, klogctl(read_and_clear, log.data(), static_cast<int>(log.size()))));
  return log;
}

void write_file(const std::string& path, const std::string& text) {
  EXPECT_TRUE(std::ofstream{path} << text << std::flush) << path;
}

void move_to(int cpu) { ASSERT_EQ(os::Processors::host().set_affinity(0, {cpu}), 0); }

int in_child(const std::function<int()>& body) {
  const pid_t child = fork();
  if (child == 0) [&]() noexcept { _exit(body()); }();
  int status = -1;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void become_nobody() {
  constexpr unsigned nobody = 65534;
  if (setgroups(0, nullptr) != 0 || setgid(nobody) != 0 || setuid(nobody) != 0) abort();
}

os::Descriptor open_device(const char* path) {
  return os::Descriptor{open(path, O_RDWR | O_CLOEXEC)};
}

model_machine& machine() {
  static void* const memory = mmap(nullptr, sizeof(model_machine), PROT_READ | PROT_WRITE,
                                   MAP_SHARED, model_device().get(), 0);
  if (memory == MAP_FAILED) throw std::runtime_error{"cannot map the models: " + kernel_log()};
  return *static_cast<model_machine*>(memory);
}

int play_perf(unsigned long request, unsigned counter) {
  const bool is_count = request == MODEL_RESERVE_COUNT || request == MODEL_RELEASE_COUNT;
  const unsigned long on_intel = (is_count ? 0xc1 : 0x186) + counter;
  const unsigned long on_amd = (is_count ? 0xc0010201 : 0xc0010200) + 2 * counter;
  const unsigned long address = __builtin_cpu_is("intel") ? on_intel : on_amd;
  return ioctl(model_device().get(), request, address) == 0 ? 0 : errno;
}

bool perf_could_reserve() {
  for (unsigned counter = 0; counter < PMU_MODEL_GENERAL; ++counter) {
    if (play_perf(MODEL_RESERVE_COUNT, counter) != 0) return false;
    play_perf(MODEL_RELEASE_COUNT, counter);
    if (play_perf(MODEL_RESERVE_SELECT, counter) != 0) return false;
    play_perf(MODEL_RELEASE_SELECT, counter);
  }
  return true;
}

void InGuest::TearDown() {
  EXPECT_THAT(kernel_log(), Not(ContainsRegex("WARNING|BUG|Oops|Call Trace|unchecked MSR")));
  constexpr unsigned died = 1 << 7, warned = 1 << 9;
  unsigned taints = ~0U;
  std::ifstream{"/proc/sys/kernel/tainted"} >> taints;
  EXPECT_EQ(taints & (died | warned), 0U);
}

void InGuest::unload() {
  loaded_on().clear();
  for (const char* name : {"pmu_client", "perftally_modelled"}) {
    EXPECT_THAT(unload_module(name), ::testing::AnyOf(0, ENOENT)) << name;
  }
}

void Modelled::TearDown() {
  EXPECT_EQ(changed_register(), 0U);
  EXPECT_TRUE(perf_could_reserve());
  for (const pmu_model& cpu : machine().cpus) EXPECT_EQ(cpu.faults, 0U) << cpu.last_fault;
  InGuest::TearDown();
  if (!HasFailure()) return;
  // So that the next test does not fail for it.
  unload();
  for (unsigned counter = 0; counter < PMU_MODEL_GENERAL; ++counter) {
    for (const auto request : {MODEL_RELEASE_COUNT, MODEL_RELEASE_SELECT})
      play_perf(request, counter);
  }
}

void Modelled::reset_models(const std::string& first, const std::string& second) {
  machine() = {.rdpmc_allowed = true};
  ASSERT_TRUE(pmu_model_init_preset(&model(0), first.c_str()));
  ASSERT_TRUE(pmu_model_init_preset(&model(1), second.c_str()));
  for (pmu_model& cpu : machine().cpus) leave_traces(cpu);
  remember_registers();
  move_to(0);
}

void Modelled::use(const std::string& first, const std::string& second) {
  if (loaded_on() != first + second) unload();
  reset_models(first, second);
  if (!loaded_on().empty()) return;
  ASSERT_EQ(load_module("perftally_modelled"), 0) << kernel_log();
  ASSERT_EQ(load_module("pmu_client"), 0) << kernel_log();
  loaded_on() = first + second;
}

void Modelled::remember_registers() {
  for (int cpu = 0; cpu < MODEL_CPUS; ++cpu) remembered_[cpu] = model(cpu).registers;
}

std::uint32_t Modelled::changed_register() const {
  const std::uint32_t first = pmu_model_difference(&model(0), &remembered_[0]);
  return first != 0 ? first : pmu_model_difference(&model(1), &remembered_[1]);
}

std::unique_ptr<direct::PmuAccess> Modelled::open_access(int cpu) {
  return direct::PmuAccess::open(cpu, os::Processors::host()).value();
}

int Modelled::claim(direct::PmuAccess& access, pmu_request request) {
  access.claim({&request, 1}).value();
  return request.counter;
}

}  // namespace perftally::testing
