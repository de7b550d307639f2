// The functions of libpfc.h.

#include <fmt/core.h>
#include <perftally/compat/libpfc.h>

#include <algorithm>
#include <atomic>
#include <cstdio>

#include "base/text.hpp"
#include "capi/libpfc/all_slots.hpp"
#include "capi/libpfc/bias.hpp"
#include "capi/libpfc/errors.hpp"
#include "capi/libpfc/event_string.hpp"
#include "capi/libpfc/platform_registers.hpp"
#include "counting/regions/per_process.hpp"
#include "engines/direct/access.hpp"
#include "os/process_wide.hpp"

using namespace perftally;
using namespace perftally::libpfc;

namespace {

/// A forked child stays initialised, and opens counters of its own when it needs them.
std::atomic<bool> initialised;

AllSlots& all_slots() {
  static constinit counting::PerProcess<AllSlots> slots;
  return slots.get([] { return AllSlots{}; });
}

/// A PFC_CFG does not say which CPU's event it is, so we remember what pfcParseCfg returned.
using ParsedEvents = os::ProcessWide<std::map<PFC_CFG, ParsedEvent>>;
/// The strings that pfcParseCfg understood only in part, by the value that it returned for them.
using MisreadStrings = os::ProcessWide<std::map<PFC_CFG, std::string>>;

/// The thread's state at its last call of perftally_pfc_disturbances.
struct LastCheck {
  std::optional<int> cpu;
  std::uint64_t switches = 0;
  std::uint64_t overwrites = 0;
};
thread_local LastCheck last_check;

pmu_layout callers_core() { return direct::describe_here(os::Processors::host()); }

Error not_initialised() {
  return {Errc::invalid_argument, "pfcInit has not succeeded, or pfcFini has undone it",
          "call pfcInit first"};
}

/// Checks the arguments, and returns how many of the `n` slots from `k` exist.
Result<std::size_t> slots_within(int k, int n, const void* array) {
  if (!initialised) return not_initialised();
  if (k < 0 || n < 0 || (array == nullptr && n > 0)) {
    return Error{Errc::invalid_argument, "a slot or count is negative, or the array is NULL",
                 "pass the first slot, the number of slots, and an array of that many"};
  }
  return static_cast<std::size_t>(std::clamp(static_cast<int>(slot_count) - k, 0, n));
}

/// Calls `step` on each slot and its `array` element. Returns the size in bytes, or -1 with errno.
template <class Element, class Step>
int transfer_slots(int k, int n, Element* array, const Step& step) {
  const auto count = slots_within(k, n, array);
  if (!count) return fail_with_errno(count.error());
  const auto done = all_slots().with_callers([&](CpuSlots& slots) -> Result<void> {
    for (std::size_t index = 0; index < *count; ++index) {
      PERFTALLY_TRY(step(slots, static_cast<std::size_t>(k) + index, array[index]));
    }
    return {};
  });
  return done ? static_cast<int>(*count * sizeof(Element)) : fail_with_errno(done.error());
}

template <class Element, class Step>
int transfer(int k, int n, Element* array, const Step& step) {
  return call_with_errno([&] { return transfer_slots(k, n, array, step); });
}

Result<std::uint64_t> checked_config(PFC_CFG config, const pmu_layout& core) {
  if (const MisreadStrings misread; misread->contains(config)) {
    return Error{Errc::invalid_argument,
                 fmt::format("only part of '{}' was understood", printable(misread->at(config))),
                 "write [*]event.umask[>=N|<N][:modes], with N up to 255"};
  }
  const auto parsed = [&]() -> std::optional<ParsedEvent> {
    const ParsedEvents events;
    const auto found = events->find(config & identity_bits);
    return found != events->end() ? std::optional{found->second} : std::nullopt;
  }();
  if (parsed && (config & PMU_ENABLE) != 0) PERFTALLY_TRY(check_meaning(*parsed, core));
  return config;
}

/// An error that names every slot that is off, and gives the first such slot's reason.
std::optional<Error> summary_of(const PerSlot<std::optional<Error>>& reasons) {
  std::optional<Error> first;
  for (std::size_t slot = 0; slot < slot_count; ++slot) {
    const std::optional<Error>& reason = reasons[slot];
    if (!reason) continue;
    if (first) {
      first->cause += fmt::format("; slot {} is off too", slot);
    } else {
      first = {reason->code, fmt::format("slot {} is off: {}", slot, reason->cause), reason->fix};
    }
  }
  return first;
}

}  // namespace

int pfcInit() {
  return counting::library_call([&]() -> int {
    int code = PFC_ERR_OPENING_SYSFILE;
    const auto ready = all_slots().with_callers([&](CpuSlots& slots) {
      code = PFC_ERR_CR4_PCE_NOT_SET;
      return slots.check_rdpmc();
    });
    if (!ready) return fail(code, ready.error());
    initialised = true;
    return PFC_ERR_OK;
  });
}

void pfcFini() {
  counting::library_call([&] {
    initialised = false;
    all_slots().close();
  });
}

int pfcPinThread(int core) {
  const int status = os::Processors::host().set_affinity(0, {core});
  if (status == 0) return PFC_ERR_OK;
  return fail(PFC_ERR_AFFINITY_FAILED,
              system_error(-status, fmt::format("cannot move the thread to CPU {}", core),
                           "choose a CPU that is online, and in this process's cpuset"));
}

int pfcWrCfgs(int k, int n, const PFC_CFG* cfg) {
  return counting::library_call([&]() -> int {
    const auto count = slots_within(k, n, cfg);
    if (!count) return fail(PFC_ERR_PWRITE_FAILED, count.error());
    PerSlot<AllSlots::SlotChange> changes;
    const pmu_layout core = callers_core();
    for (std::size_t index = 0; index < *count; ++index) {
      const std::size_t slot = static_cast<std::size_t>(k) + index;
      changes[slot] = slot < fixed_slots ? cfg[index] : checked_config(cfg[index], core);
    }
    const auto reasons = all_slots().configure(changes);
    if (!reasons) return fail(PFC_ERR_PWRITE_FAILED, reasons.error());
    perftally_pfc_disturbances();

    if (const auto error = summary_of(*reasons)) return fail(PFC_ERR_PWRITE_TOO_FEW, *error);
    if (*count == static_cast<std::size_t>(n)) return PFC_ERR_OK;
    return fail(PFC_ERR_PWRITE_TOO_FEW,
                {Errc::invalid_argument, "there is no slot after slot 6", "use slots 0 to 6"});
  });
}

int pfcRdCfgs(int k, int n, PFC_CFG* cfg) {
  return transfer(k, n, cfg, [](CpuSlots& slots, std::size_t slot, PFC_CFG& config) {
    config = slots.config(slot);
    return Result<void>{};
  });
}

int pfcWrCnts(int k, int n, const PFC_CNT* cnt) {
  return transfer(k, n, cnt, [](CpuSlots& slots, std::size_t slot, PFC_CNT count) {
    return slots.set_count(slot, static_cast<std::uint64_t>(count));
  });
}

int pfcRdCnts(int k, int n, PFC_CNT* cnt) {
  return transfer(k, n, cnt, [](CpuSlots& slots, std::size_t slot, PFC_CNT& out) -> Result<void> {
    const auto count = slots.count(slot);
    PERFTALLY_TRY(count);
    out = static_cast<PFC_CNT>(*count);
    return {};
  });
}

int pfcRdMSR(uint64_t address, uint64_t* value) {
  return call_with_errno([&]() -> int {
    if (value == nullptr) {
      return fail_with_errno({Errc::invalid_argument, "`value` is NULL", "pass a place for it"});
    }
    const auto read = read_platform_register(address, os::Processors::host());
    if (!read) return fail_with_errno(read.error());
    *value = *read;
    return sizeof *value;
  });
}

PFC_CFG pfcParseCfg(const char* text) {
  return call_with_errno([&]() -> PFC_CFG {
    if (text == nullptr || *text == '\0') return 0;  // The way to leave a slot off.
    const auto event = parse_event_string(text, callers_core());
    if (!event) {
      fail_with_errno(event.error());
      return 0;
    }
    if (const MisreadStrings misread; event->is_misread) {
      misread->insert_or_assign(event->select, text);
    } else {
      misread->erase(event->select);
    }
    const ParsedEvents parsed;
    parsed->insert_or_assign(event->select & identity_bits, *event);
    return event->select;
  });
}

void pfcDumpEvts() { std::fputs(list_event_strings(callers_core()).c_str(), stdout); }

void pfcRemoveBias(PFC_CNT* counts, int64_t pairs) {
  if (const auto usable = slots_within(0, slot_count, counts); !usable) {
    fail_with_errno(usable.error());
    return;
  }
  remove_bias(std::span<PFC_CNT, slot_count>{counts, slot_count}, pairs,
              all_slots().callers_masks());
}

unsigned perftally_pfc_disturbances() {
  return counting::library_call([&]() -> unsigned {
    os::Processors& processors = os::Processors::host();
    const int cpu = processors.current();
    unsigned found =
        processors.context_switches() != last_check.switches ? PERFTALLY_PFC_PREEMPTED : 0;
    const auto overwrites = all_slots().overwrites_on(cpu);
    if (!overwrites || last_check.cpu.value_or(cpu) != cpu) {
      found |= PERFTALLY_PFC_MIGRATED;
    } else if (*overwrites != last_check.overwrites) {
      found |= PERFTALLY_PFC_REPROGRAMMED;
    }
    if (all_slots().has_unproven_on(cpu)) found |= PERFTALLY_PFC_UNPROVEN;
    last_check = {cpu, processors.context_switches(), overwrites.value_or(0)};
    return found;
  });
}
