// What x86's core PMU looks like to a program, for the emulated PMU of tools/pmu/.
#pragma once

#include "translator/linux/system_calls.hpp"

namespace perftally::translator::pmu {

/// A file or directory of the PMU in sysfs.
struct Node {
  char path[24];  ///< Relative to the list of PMUs.
  int parent;     ///< An index into `nodes`.
  char text[16];  ///< Empty for a directory.
};

enum : int { no_node = -1, list_of_pmus, core_directory, format_directory };

/// What Intel's and AMD's drivers have in common.
inline constexpr Node nodes[] = {
    {"", no_node, ""},
    {"cpu", list_of_pmus, ""},
    {"cpu/format", core_directory, ""},
    {"cpu/type", core_directory, "4\n"},
    {"cpu/rdpmc", core_directory, "1\n"},
    {"cpu/perftally_emulated", core_directory, "1\n"},  // Our own `auto` engine looks for it.
    {"cpu/format/event", format_directory, "config:0-7\n"},
    {"cpu/format/umask", format_directory, "config:8-15\n"},
    {"cpu/format/edge", format_directory, "config:18\n"},
    {"cpu/format/inv", format_directory, "config:23\n"},
    {"cpu/format/cmask", format_directory, "config:24-31\n"},
};

inline constexpr unsigned counter_width = 48;
/// Intel's fixed instruction counter. Some programs read it without checking the event's mmap page.
inline constexpr std::uint32_t fixed_instruction_counter = 1 << 30;
/// The number of the counter that the rdpmc at the pc asks for.
inline std::uint32_t counter_to_read(const Context& context) {
  return static_cast<std::uint32_t>(context.registers[rcx]);
}
/// Completes that rdpmc with `value`, and moves the pc past it.
void finish_counter_read(Context& context, Word value);
/// A register, by its number in perf's samples.
Word sampled_register(const Context& context, unsigned number);
// These two take the config of a PERF_TYPE_RAW event, which depends on the CPU's vendor.
std::optional<Event> source_of_raw_event(Word config);
bool is_raw_cycles(Word config);

}  // namespace perftally::translator::pmu
