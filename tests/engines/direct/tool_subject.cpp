// A command for `stat --engine direct` to count. It does as its arguments say, in turn, on the
// modelled machine of the test that $MACHINE names.

#include <unistd.h>

#include <csignal>
#include <functional>
#include <map>
#include <perftally/region.hpp>

#include "engines/direct/support/stepping.hpp"

namespace {

using perftally::testing::FakeProcessors;

constexpr std::uint64_t branch_misses = 0xc5;

/// Until the tool has read the counters at least once more, if it counts just one event.
void await_reading(const pmu_model& model) {
  const volatile std::uint32_t& reads = model.reads;
  for (const std::uint32_t before = reads; reads - before < 8;) usleep(1000);
}

void miss_in_region(FakeProcessors& machine, std::uint64_t times) {
  new perftally::testing::Stepping{machine, 0};  // Regions are read again as the program exits.
  const perftally::Region region{"work"};
  pmu_model_occur(&machine.model(), branch_misses, PMU_MODEL_USER, times);
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (argc == 2 && argv[1] == std::string_view{"no-machine"}) {  // It is out of a sandbox's reach.
    perftally::configure_regions("page-faults").value();
    const perftally::Region region{"sandboxed"};
    return 0;
  }
  // It outlives the library's own clean-up.
  static auto& machine = *new FakeProcessors{FakeProcessors::Existing{std::getenv("MACHINE")}};
  const auto occur = [](std::uint64_t event) {
    return
        [event](std::uint64_t n) { pmu_model_occur(&machine.model(), event, PMU_MODEL_USER, n); };
  };
  const std::map<std::string, std::function<void(std::uint64_t)>> actions{
      {"retire", [](auto n) { pmu_model_retire(&machine.model(), PMU_MODEL_USER, n); }},
      {"in-kernel", [](auto n) { pmu_model_retire(&machine.model(), PMU_MODEL_KERNEL, n); }},
      {"stall", occur(0x3c)},
      {"miss", occur(branch_misses)},
      {"region", [](auto n) { miss_in_region(machine, n); }},
      {"sleep", [](auto ms) { usleep(static_cast<useconds_t>(ms * 1000)); }},
      {"await", [](auto) { await_reading(machine.model()); }},
      {"move", [](auto cpu) { machine.set_affinity(0, {static_cast<int>(cpu)}); }},
      {"reprogram",
       [](auto) {
         for (std::uint64_t& select : machine.model().registers.select) select ^= select ? 1 : 0;
       }},
      {"clear", [](auto) { std::ranges::fill(machine.model().registers.general, 0); }},
      {"signal-tool", [](auto signal) { kill(getppid(), static_cast<int>(signal)); }},
      {"exit", [](auto status) { _exit(static_cast<int>(status)); }},
  };
  for (int index = 1; index < argc; ++index) {
    const std::string word = argv[index];
    const std::size_t equals = word.find('=');
    const std::string name = word.substr(0, equals);
    const std::string operand = equals == std::string::npos ? "0" : word.substr(equals + 1);
    if (name != "sh") {
      actions.at(name)(std::stoull(operand, nullptr, 0));
    } else if (std::system(operand.c_str()) != 0) {
      return 1;
    }
  }
}
