#include "profile/sampling/request.hpp"

#include <fmt/core.h>
#include <linux/perf_event.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"
#include "perfdata/registers.hpp"

namespace perftally::sampling {
namespace {

struct BranchFilter {
  std::string_view name;
  std::uint64_t bit;
};

constexpr BranchFilter branch_filters[] = {
    {"any", PERF_SAMPLE_BRANCH_ANY},
    {"any_call", PERF_SAMPLE_BRANCH_ANY_CALL},
    {"any_ret", PERF_SAMPLE_BRANCH_ANY_RETURN},
    {"ind_call", PERF_SAMPLE_BRANCH_IND_CALL},
    {"ind_jmp", PERF_SAMPLE_BRANCH_IND_JUMP},
    {"call", PERF_SAMPLE_BRANCH_CALL},
    {"cond", PERF_SAMPLE_BRANCH_COND},
    {"stack", PERF_SAMPLE_BRANCH_CALL_STACK},
    {"u", PERF_SAMPLE_BRANCH_USER},
    {"k", PERF_SAMPLE_BRANCH_KERNEL},
    {"hv", PERF_SAMPLE_BRANCH_HV},
    {"in_tx", PERF_SAMPLE_BRANCH_IN_TX},
    {"no_tx", PERF_SAMPLE_BRANCH_NO_TX},
    {"abort_tx", PERF_SAMPLE_BRANCH_ABORT_TX},
    {"no_flags", PERF_SAMPLE_BRANCH_NO_FLAGS},
    {"no_cycles", PERF_SAMPLE_BRANCH_NO_CYCLES},
    {"save_type", PERF_SAMPLE_BRANCH_TYPE_SAVE},
    {"hw_index", PERF_SAMPLE_BRANCH_HW_INDEX},
};

struct ClockName {
  std::string_view name;
  clockid_t clock;
};

constexpr ClockName clock_names[] = {
    {"monotonic", CLOCK_MONOTONIC},
    {"mono", CLOCK_MONOTONIC},
    {"monotonic_raw", CLOCK_MONOTONIC_RAW},
    {"raw", CLOCK_MONOTONIC_RAW},
    {"realtime", CLOCK_REALTIME},
    {"real", CLOCK_REALTIME},
    {"boottime", CLOCK_BOOTTIME},
    {"boot", CLOCK_BOOTTIME},
    {"tai", CLOCK_TAI},
    {"perf", perf_clock},
};

Error cannot_use(std::string_view text, std::string fix) {
  return {Errc::invalid_argument, fmt::format("cannot use '{}'", text), std::move(fix)};
}

/// A PEBS record has no segment registers, so asking for them would rule out large PEBS.
std::uint64_t all_registers(std::string_view arch) {
  std::uint64_t mask = perfdata::general_registers(arch);
  for (const char* segment : {"cs", "ss"}) {
    if (const auto number = perfdata::register_number(arch, segment)) mask &= ~(1ULL << *number);
  }
  return mask;
}

}  // namespace

Result<CallGraph> parse_call_graph(std::string_view text) {
  if (text == "fp") return CallGraph{CallGraph::frame_pointers};
  if (text == "lbr") return CallGraph{CallGraph::lbr};
  if (text == "dwarf") return CallGraph{CallGraph::dwarf};
  if (!text.starts_with("dwarf,")) return cannot_use(text, "give fp, dwarf, dwarf,BYTES or lbr");

  constexpr std::uint64_t most = 65'528;  // A record's size has 16 bits.
  const std::uint64_t bytes = parse_unsigned(trim(text.substr(6))).value_or(0);
  if (bytes == 0 || bytes > most) {
    return cannot_use(text, fmt::format("give from 8 to {} bytes of stack", most));
  }
  return CallGraph{CallGraph::dwarf, static_cast<std::uint32_t>((bytes + 7) / 8 * 8)};
}

Result<std::uint64_t> parse_registers(std::string_view text, std::string_view arch) {
  if (text == "all") return all_registers(arch);
  std::uint64_t mask = 0;
  for (const std::string_view name : split(text, ',')) {
    const auto number = perfdata::register_number(arch, trim(name));
    PERFTALLY_TRY(number);
    if (*number >= 64 || (perfdata::general_registers(arch) >> *number & 1) == 0) {
      return cannot_use(name, "give general registers: the kernel samples no others");
    }
    mask |= 1ULL << *number;
  }
  return mask;
}

Result<std::uint64_t> parse_branch_filter(std::string_view text) {
  std::uint64_t bits = 0;
  for (const std::string_view name : split(text, ',')) {
    const auto* filter =
        std::ranges::find(branch_filters, lowercase(trim(name)), &BranchFilter::name);
    if (filter == std::end(branch_filters)) {
      std::vector<std::string> names;
      for (const BranchFilter& known : branch_filters) names.emplace_back(known.name);
      return cannot_use(name, "choose from " + join(names, ", "));
    }
    bits |= filter->bit;
  }
  const bool only_levels = (bits & ~std::uint64_t{PERF_SAMPLE_BRANCH_PLM_ALL}) == 0;
  return only_levels ? bits | PERF_SAMPLE_BRANCH_ANY : bits;
}

Result<std::size_t> parse_ring_pages(std::string_view text) {
  constexpr std::uint64_t most_bytes = std::uint64_t{4} << 30;
  const auto page = static_cast<std::uint64_t>(getpagesize());
  const std::size_t suffix = std::string_view{"BKMG"}.find(text.empty() ? ' ' : text.back());
  const bool is_size = suffix != std::string_view::npos;
  const std::uint64_t unit = is_size ? std::uint64_t{1} << (10 * suffix) : page;
  const std::uint64_t number =
      parse_unsigned(text.substr(0, text.size() - is_size), 10).value_or(0);
  if (number == 0 || number > most_bytes / unit) {
    return cannot_use(text, "give a number of pages, or a size such as 512K or 8M, up to 4G");
  }
  return (number * unit + page - 1) / page;
}

Result<clockid_t> parse_clock(std::string_view text) {
  const std::string word = lowercase(text);
  for (const auto& [name, clock] : clock_names) {
    if (word == name || word == fmt::format("clock_{}", name)) return clock;
    if (clock != perf_clock && word == std::to_string(clock)) return clock;
  }
  return cannot_use(text, "give monotonic, monotonic_raw, realtime, boottime, tai or perf");
}

}  // namespace perftally::sampling
