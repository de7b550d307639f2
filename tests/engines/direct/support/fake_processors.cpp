#include "engines/direct/support/fake_processors.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <filesystem>
#include <stdexcept>

#include "kmod/pmu/known_loop.h"

namespace perftally::testing {
namespace {

constexpr int most_cpus = 64;
FakeProcessors* innermost = nullptr;

std::uint64_t bit(int cpu) { return std::uint64_t{1} << cpu; }

/// As Linux names them, with their CPUs.
std::map<std::string, os::CpuList> core_pmus(std::span<const pmu_model> cpus) {
  std::map<std::string, os::CpuList> pmus;
  for (int cpu = 0; const pmu_model& model : cpus) {
    const bool hybrid = (pmu_model_cpuid(&model, 7, 0).edx >> 15 & 1) != 0;
    const char* type = model.shape.core_type == 0x20 ? "cpu_atom" : "cpu_core";
    if (hybrid) pmus.try_emplace("cpu_core");  // Even with none of its CPUs online.
    if (model.shape.general != 0) pmus[hybrid ? type : "cpu"].push_back(cpu);
    ++cpu;
  }
  return pmus;
}

}  // namespace

std::vector<pmu_model> preset_cpus(const std::string& name, std::size_t cpus) {
  pmu_model model;
  if (!pmu_model_init_preset(&model, name.c_str())) throw std::runtime_error{"no preset " + name};
  return {cpus, model};
}

std::vector<pmu_model> dumped_cpus(const std::string& path) {
  const auto dump = os::parse_cpuid_dump(os::read_file(path).value(), path).value();
  std::vector<pmu_model> models;
  for (const os::DumpedCpu& cpu : dump) {
    std::vector<pmu_model_leaf> leaves;
    leaves.reserve(cpu.leaves.size());
    for (const auto& [key, leaf] : cpu.leaves)
      leaves.push_back({key.first, key.second, leaf.eax, leaf.ebx, leaf.ecx, leaf.edx});
    pmu_model_init(&models.emplace_back(), leaves.data(), leaves.size());
  }
  return models;
}

// No locks: the stepper's signal handler comes here between any two instructions.
struct FakeProcessors::Thread {
  std::atomic<pid_t> id;
  std::atomic<int> cpu;
  std::atomic<std::uint64_t> allowed;
  std::atomic<std::uint64_t> switches;
};

struct FakeProcessors::Shared {
  int cpu_count;
  std::array<pmu_model, most_cpus> models;
  std::array<Thread, 1024> threads;
};

FakeProcessors::FakeProcessors(std::span<const pmu_model> cpus)
    : cpu_count_(static_cast<int>(cpus.size())),
      outer_(innermost),
      memory_(memfd_create("machine", MFD_CLOEXEC)),
      root_(std::make_unique<TempDir>()),
      files_(root_->path()) {
  if (cpus.empty() || cpu_count_ > most_cpus)
    throw std::runtime_error{"cannot model that many CPUs"};
  map_memory();
  std::filesystem::create_symlink(fmt::format("/proc/{}/fd/{}", getpid(), memory_.get()),
                                  files_.locate("/memory"));
  shared_->cpu_count = cpu_count_;
  std::copy(cpus.begin(), cpus.end(), shared_->models.begin());
  thread(0).allowed = ~std::uint64_t{0} >> (most_cpus - cpu_count_);

  // A device file holds its CPU's number, so a descriptor needs no record of ours.
  for (int cpu = 0; cpu < cpu_count_; ++cpu)
    write_file(fmt::format("/dev/cpu/{}/msr", cpu), std::string(1, static_cast<char>(cpu)));
  for (const auto& [name, list] : core_pmus(cpus)) {
    pmu_names_.push_back(name);
    if (name != "cpu")
      write_file("/sys/bus/event_source/devices/" + name + "/cpus", os::format_cpu_list(list));
  }
  write_file("/sys/devices/system/cpu/online", os::format_cpu_list(affinity(0)));
  write_file("/proc/sys/kernel/random/boot_id", "00000000-0000-4000-8000-000000000001");
  std::filesystem::create_directories(files_.locate("/run/lock"));
  set_rdpmc(2);
  set_watchdog(false);
  set_lockdown(false);
  set_allow_writes("default");
  innermost = this;
}

FakeProcessors::FakeProcessors(const Existing& machine)
    : outer_(innermost),
      memory_(::open((machine.root + "/memory").c_str(), O_RDWR | O_CLOEXEC)),
      files_(machine.root) {
  map_memory();
  cpu_count_ = shared_->cpu_count;
  innermost = this;
}

void FakeProcessors::map_memory() {
  void* memory =
      mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, memory_.get(), 0);
  if (memory == MAP_FAILED || ftruncate(memory_.get(), sizeof(Shared)) != 0)
    throw std::runtime_error{"cannot share the models"};
  shared_ = static_cast<Shared*>(memory);
}

FakeProcessors::~FakeProcessors() {
  innermost = outer_;
  munmap(shared_, sizeof(Shared));
}

pmu_model& FakeProcessors::model(int cpu) {
  if (cpu < 0 || cpu >= cpu_count_) throw std::out_of_range{"no such CPU"};
  return shared_->models[static_cast<std::size_t>(cpu)];
}

void FakeProcessors::write_file(std::string_view path, std::string_view text) {
  root_->write(path.substr(1), std::string{text} + '\n');
}

void FakeProcessors::remove_file(std::string_view path) {
  std::filesystem::remove_all(files_.locate(path));
}

void FakeProcessors::set_rdpmc(int setting) {
  for (const std::string& name : pmu_names_)
    write_file("/sys/bus/event_source/devices/" + name + "/rdpmc", std::to_string(setting));
}

void FakeProcessors::set_watchdog(bool on) {
  write_file("/proc/sys/kernel/nmi_watchdog", on ? "1" : "0");
}

void FakeProcessors::set_lockdown(bool on) {
  locked_down_ = on;
  write_file("/sys/kernel/security/lockdown",
             on ? "none [integrity] confidentiality" : "[none] integrity confidentiality");
}

void FakeProcessors::set_allow_writes(std::string_view setting) {
  writes_allowed_ = setting != "off";
  write_file("/sys/module/msr/parameters/allow_writes", setting);
}

void FakeProcessors::unload_msr_module() {
  remove_file("/dev/cpu");
  remove_file("/sys/module/msr");
}

int FakeProcessors::open_device(const std::string& path) {
  if (const auto error = open_errors.find(path); error != open_errors.end()) return -error->second;
  const int device = ::open(files_.locate(path).c_str(), O_RDWR | O_CLOEXEC);
  return device < 0 ? -errno : device;
}

int FakeProcessors::ioctl(int /*device*/, unsigned long /*request*/, void* /*argument*/) {
  return -ENOTTY;
}

pmu_model* FakeProcessors::model_behind(int device) {
  char cpu = 0;
  return pread(device, &cpu, 1, 0) == 1 ? &model(cpu) : nullptr;
}

int FakeProcessors::read_msr(int device, std::uint32_t address, std::uint64_t& value) {
  pmu_model* target = model_behind(device);
  if (target == nullptr) return -EBADF;
  if (read_error != 0) return -read_error;
  return pmu_model_read(target, address, &value) ? 0 : -EIO;
}

int FakeProcessors::write_msr(int device, std::uint32_t address, std::uint64_t value) {
  pmu_model* target = model_behind(device);
  if (target == nullptr) return -EBADF;
  if (locked_down_ || !writes_allowed_) return -EPERM;
  if (write_error != 0) return -write_error;
  return pmu_model_write(target, address, value) ? 0 : -EIO;
}

os::CpuidLeaf FakeProcessors::cpuid(std::uint32_t leaf, std::uint32_t subleaf) {
  const pmu_model_leaf answer = pmu_model_cpuid(&model(), leaf, subleaf);
  return {answer.eax, answer.ebx, answer.ecx, answer.edx};
}

std::uint64_t FakeProcessors::rdpmc(std::uint32_t operand) {
  std::uint64_t value = 0;
  if (!pmu_model_rdpmc(&model(), operand, &value)) throw std::runtime_error{"rdpmc faulted"};
  return value;
}

void FakeProcessors::run_known_loop(void (* /*loop*/)()) {
  pmu_model_run_loop(&model(), PMU_MODEL_USER, PMU_LOOP_TURNS);
}

FakeProcessors::Thread& FakeProcessors::thread(pid_t id) {
  if (id == 0) id = gettid();
  for (Thread& thread : shared_->threads) {
    pid_t found = 0;
    if (thread.id.compare_exchange_strong(found, id)) {
      thread.cpu = shared_->threads[0].cpu.load();
      thread.allowed = shared_->threads[0].allowed.load();
      return thread;
    }
    if (found == id) return thread;
  }
  throw std::runtime_error{"cannot model that many threads"};
}

int FakeProcessors::current() { return thread(0).cpu; }

os::CpuList FakeProcessors::affinity(pid_t id) {
  const std::uint64_t allowed = thread(id).allowed;
  os::CpuList cpus;
  for (int cpu = 0; cpu < cpu_count_; ++cpu) {
    if ((allowed & bit(cpu)) != 0) cpus.push_back(cpu);
  }
  return cpus;
}

int FakeProcessors::set_affinity(pid_t id, const os::CpuList& cpus) {
  if (affinity_error != 0) return -affinity_error;
  std::uint64_t allowed = 0;
  for (const int cpu : cpus) allowed |= cpu >= 0 && cpu < cpu_count_ ? bit(cpu) : 0;
  if (allowed == 0) return -EINVAL;
  Thread& moved = thread(id);
  moved.allowed = allowed;
  if ((allowed & bit(moved.cpu)) == 0) {
    moved.cpu = std::countr_zero(allowed);
    ++moved.switches;
  }
  return 0;
}

std::uint64_t FakeProcessors::context_switches() { return thread(0).switches; }

void FakeProcessors::preempt() { ++thread(0).switches; }

void FakeProcessors::migrate(int cpu) {
  thread(0).cpu = cpu;
  preempt();
}

}  // namespace perftally::testing

perftally::os::Processors& perftally::os::Processors::host() {
  if (testing::innermost == nullptr) {
    fmt::print(stderr, "the direct engine was used, and no FakeProcessors is alive\n");
    std::abort();
  }
  return *testing::innermost;
}
