#include "commands/doctor/doctor.hpp"

#include <fmt/core.h>

#include <bit>
#include <perftally/counters.hpp>

#include "base/text.hpp"
#include "commands/selftest/selftest.hpp"
#include "engines/bpf/meter.hpp"
#include "engines/soft/binaries.hpp"
#include "engines/soft/ledger/file.hpp"
#include "events/catalog.hpp"
#include "profile/sampling/session.hpp"

namespace perftally::tool {
namespace {

using events::Machine;

Finding try_event(std::string name, std::string_view event, std::string on_success = {}) {
  auto counters = Counters::open(event, {.engine = Engine::perf});
  if (!counters) return Finding::failure(std::move(name), counters.error());
  const Count count = counters->measure([] {}).at(0);
  if (!count.value()) return Finding::from_reason(std::move(name), CheckStatus::no, count.reason());
  return {std::move(name), CheckStatus::ok, std::move(on_success)};
}

Finding hardware_counters(const Machine& machine) {
  std::vector<std::string> pmus;
  pmus.reserve(machine.core_pmus.size());
  for (const events::CorePmu& pmu : machine.core_pmus) {
    pmus.push_back(fmt::format("{}: {} general, {} fixed", pmu.name,
                               std::popcount(pmu.counters & events::general_counters),
                               std::popcount(pmu.counters & ~events::general_counters)));
  }
  Finding finding = try_event("hardware counters", "instructions:u", join(pmus, "; "));
  if (finding.status == CheckStatus::no && machine.core_pmus.empty() && machine.under_hypervisor) {
    finding.fix = "enable the hypervisor's virtual PMU";
    if (!soft::image().empty()) finding.fix += ", or use `perftally run`";
  }
  return finding;
}

Finding instruction_translator() {
  constexpr const char* name = "instruction translator";
  if (soft::image().empty()) return {name, CheckStatus::skip, "x86-64 only"};
  // Launching a command also needs a ledger file, which the region below does not.
  if (const auto files = soft::LedgerFile::create(); !files)
    return Finding::failure(name, files.error());
  Finding finding = try_translator(name);
  if (finding.status == CheckStatus::ok) finding.detail = "known loop counted exactly";
  return finding;
}

const char* flags_that_work(const Finding& hardware, const Finding& translator) {
  if (hardware.status == CheckStatus::ok) return "-e instructions,cycles";
  return translator.status == CheckStatus::ok ? "--engine soft -e instructions"
                                              : "-e task-clock,page-faults";
}

Finding user_space_reads(const Machine& machine) {
  const auto uses_them = [](Reads reads) {
    const auto counters =
        Counters::open("instructions:u", {.engine = Engine::perf, .reads = reads});
    return counters && counters->reads_in_user_space();
  };
  Finding finding{.name = "user-space reads", .status = CheckStatus::no};
  const std::string setting =
      fmt::format("{}/{}/rdpmc", events::pmu_directory, machine.hybrid() ? "cpu_core" : "cpu");
  if (uses_them(Reads::user_space)) {
    finding.status = CheckStatus::ok;
    if (!uses_them(Reads::automatic)) finding.detail = "allowed, but read(2) is cheaper here";
  } else if (machine.files.read_integer("/proc/sys/kernel/perf_user_access") == 0) {
    finding.detail = "perf_user_access is 0, so regions use read(2)";
    finding.fix = "sudo sysctl kernel.perf_user_access=1";
  } else if (machine.files.read_integer(setting) == 0) {
    finding.detail = "rdpmc is turned off, so regions use read(2)";
    finding.fix = fmt::format("echo 1 | sudo tee {}", setting);
  } else if (machine.hybrid()) {
    finding.detail = "a thread that may change its type of core uses read(2)";
    finding.fix =
        fmt::format("taskset -c {} COMMAND", os::format_cpu_list(machine.core_pmus[0].cpus));
  } else {
    finding.detail = "the kernel does not allow them, or locked memory is spent";
    finding.fix = "raise `ulimit -l`; arm64 needs Linux 5.17";
  }
  return finding;
}

Finding watchdog(const Machine& machine) {
  if (!machine.nmi_watchdog)
    return {"all counters free", CheckStatus::ok, "the NMI watchdog is off"};
  return {"all counters free", CheckStatus::no, "the NMI watchdog holds one",
          "sudo sysctl kernel.nmi_watchdog=0"};
}

Finding breakpoints() {
  static std::uint64_t watched = 0;
  return try_event("breakpoints", fmt::format("mem:{}/8:w:u", static_cast<void*>(&watched)));
}

Finding sampling_events(const Machine& machine) {
  constexpr const char* name = "sampling";
  const auto session =
      sampling::SamplingSession::open({}, {.threads = {gettid()}}, os::Kernel::host(), machine);
  if (!session) return Finding::failure(name, session.error());
  const sampling::PlannedEvent& event = session->plan().events.front();
  const std::string_view mechanism = session->plan().mechanism(event);
  return {name, CheckStatus::ok,
          mechanism.empty() ? event.canonical + ", by interrupt: no PEBS or IBS"
                            : fmt::format("{}, precise with {}", event.canonical, mechanism)};
}

Finding vendor_names(const Machine& machine) {
  const auto catalog = events::Catalog::open(machine);
  const auto names =
      catalog ? std::ranges::count(catalog->list(), "libpfm", &events::Listing::source) : 0;
  if (names > 0)
    return {"vendor event names", CheckStatus::ok, fmt::format("{} from libpfm4", names)};
  return {"vendor event names", CheckStatus::no, "libpfm4 is missing, or does not know this CPU",
          "install libpfm4, or give tables with --event-dir"};
}

Finding bpf_counters() {
  constexpr const char* name = "BPF counters";
  if (const auto support = bpf::check_support(); !support) {
    return Finding::failure(name, support.error());
  }
  return {name, CheckStatus::ok, "the rights, libbpf and the kernel's BTF are there"};
}

}  // namespace

Findings examine_machine() {
  const Machine machine = Machine::host();
  const Finding software = try_event("software events", "page-faults:u");
  const Finding hardware = hardware_counters(machine);
  const Finding translator = instruction_translator();
  const auto given = [](const Finding& needed, const char* name, const auto& check) -> Finding {
    if (needed.status == CheckStatus::ok) return check();
    return {name, CheckStatus::skip, "needs " + needed.name};
  };

  Findings findings{.machine = MachineSummary::of_host(machine)};
  findings.checks = {
      software,
      given(software, "kernel mode", [] { return try_event("kernel mode", "context-switches"); }),
      translator,
      hardware,
      given(hardware, "user-space reads", [&] { return user_space_reads(machine); }),
      given(hardware, "all counters free", [&] { return watchdog(machine); }),
      given(hardware, "vendor event names", [&] { return vendor_names(machine); }),
      given(software, "sampling", [&] { return sampling_events(machine); }),
      given(software, "breakpoints", breakpoints),
      given(software, "tracepoints", [] { return try_event("tracepoints", "sched:sched_switch"); }),
      bpf_counters(),
  };
  for (Finding& finding : examine_direct_engine()) findings.checks.push_back(std::move(finding));
  findings.works_now =
      fmt::format("perftally stat {} -- ./app", flags_that_work(hardware, translator));
  return findings;
}

}  // namespace perftally::tool
