#include "commands/doctor/doctor.hpp"

#include <fmt/core.h>

#include <bit>

#include "base/text.hpp"
#include "commands/selftest/selftest.hpp"
#include "engines/direct/access.hpp"
#include "engines/direct/diagnosis.hpp"

namespace perftally::tool {
namespace {

using direct::PmuAccess;
using direct::Route;

constexpr const char* counters_name = "direct: counters";

std::string counters_text(const pmu_layout& layout) {
  const std::uint64_t general = layout.counters & PMU_ALL_GENERAL;
  const std::uint64_t fixed = layout.counters >> PMU_FIXED;
  const auto part = [](std::uint64_t mask, const char* kind, unsigned width) {
    return fmt::format("{} {} (mask {:#x}) of {} bits", std::popcount(mask), kind, mask, width);
  };
  return part(general, "general", layout.general_width) +
         (fixed == 0 ? "" : ", " + part(fixed, "fixed", layout.fixed_width));
}

Finding counters(const std::vector<CoreType>& types) {
  std::vector<std::string> texts;
  for (const CoreType& type : types) {
    if (type.layout.scheme == PMU_NONE)
      return Finding::failure(counters_name, direct::no_counters(type.layout));
    texts.push_back((types.size() > 1 ? fmt::format("CPU {}: ", type.cpu) : "") +
                    counters_text(type.layout));
  }
  return {counters_name, CheckStatus::ok, join(texts, "; ")};
}

Finding judged(const char* name, const Result<void>& check, const char* on_success) {
  return check ? Finding{name, CheckStatus::ok, on_success} : Finding::failure(name, check.error());
}

Finding registers(const Result<std::unique_ptr<PmuAccess>>& access) {
  constexpr const char* name = "direct: registers";
  if (!access) return Finding::failure(name, access.error());
  const auto busy = (*access)->busy();  // A device may open, and yet its registers fault.
  return judged(name, busy ? Result<void>{} : busy.error(),
                (*access)->route() == Route::module ? "through perftally's module"
                                                    : "through the kernel's msr module");
}

/// In the next two checks, `module` is null unless perftally's kernel module is in use.
Finding msr_writes(const PmuAccess* module, const os::FileTree& files) {
  constexpr const char* name = "direct: msr writes";
  if (module != nullptr) return {name, CheckStatus::skip, "not needed with the module"};
  return judged(name, direct::check_msr_writes(files), "no lockdown; allow_writes is not off");
}

Finding watchdog(PmuAccess* module, const os::FileTree& files) {
  constexpr const char* name = "direct: watchdog";
  // On Intel's PMU version 6, perf uses MSR addresses that the kernel's reservations do not cover.
  if (module != nullptr && (module->layout().scheme != PMU_INTEL_V6 || !module->check_claims()))
    return judged(name, module->check_claims(), "perf has reserved nothing");
  if (!direct::watchdog_is_on(files)) return {name, CheckStatus::ok, "off"};
  return {name, CheckStatus::no, "the NMI watchdog holds a counter",
          direct::perf_has_the_counters(files).fix};
}

Finding rdpmc(const Result<std::unique_ptr<PmuAccess>>& access, const os::FileTree& files) {
  return judged("direct: rdpmc",
                access ? (*access)->check_rdpmc() : direct::check_rdpmc_setting(files),
                "allowed in every process");
}

}  // namespace

std::vector<Finding> examine_direct_engine() {
#ifndef __x86_64__
  return {{counters_name, CheckStatus::skip, "x86-64 only"}};
#endif

  os::Processors& processors = os::Processors::host();
  const os::FileTree& files = processors.files();
  std::vector<CoreType> types = core_types(processors);
  for (CoreType& type : types) {  // The layout that the kernel module reports takes precedence.
    if (const auto opened = PmuAccess::open(type.cpu, processors))
      type.layout = (*opened)->layout();
  }
  const Finding found = counters(types);
  if (found.status != CheckStatus::ok)
    return {found, msr_writes(nullptr, files), watchdog(nullptr, files)};

  const auto access = PmuAccess::open(types.front().cpu, processors);
  PmuAccess* module = access && (*access)->route() == Route::module ? access->get() : nullptr;
  return {found, registers(access), rdpmc(access, files), msr_writes(module, files),
          watchdog(module, files)};
}

}  // namespace perftally::tool
