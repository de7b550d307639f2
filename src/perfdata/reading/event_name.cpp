// Derives event names from attributes, for files that store no names (if perf was killed, say).

#include "perfdata/reading/recording_builder.hpp"

#include <fmt/core.h>

#include <cstdint>
#include <string_view>

#include "base/text.hpp"

namespace perftally::perfdata {
namespace {

/// One of the space-separated `words`, or an empty string if there are too few.
std::string nth(std::string_view words, std::uint64_t index) {
  const auto all = split(words, ' ');
  return index < all.size() ? std::string{all[index]} : "";
}

std::string cache_name(std::uint64_t config) {
  const std::string cache = nth("L1-dcache L1-icache LLC dTLB iTLB branch node", config & 0xff);
  const std::string_view accesses = "loads stores prefetches";
  const std::string_view misses = "load-misses store-misses prefetch-misses";
  const std::string what = nth(config >> 16 == 0 ? accesses : misses, config >> 8 & 0xff);
  return cache.empty() || what.empty() || config >> 16 > 1 ? "" : cache + '-' + what;
}

std::string generic_name(const perf_event_attr& attributes) {
  const std::uint64_t config = attributes.config & UINT32_MAX;  // The upper half selects a PMU.
  switch (attributes.type) {
    case PERF_TYPE_HARDWARE:
      return nth(
          "cycles instructions cache-references cache-misses branches branch-misses bus-cycles "
          "stalled-cycles-frontend stalled-cycles-backend ref-cycles",
          config);
    case PERF_TYPE_SOFTWARE:
      return nth(
          "cpu-clock task-clock page-faults context-switches cpu-migrations minor-faults "
          "major-faults alignment-faults emulation-faults dummy bpf-output cgroup-switches",
          attributes.config);
    case PERF_TYPE_HW_CACHE:
      return cache_name(config);
    default:
      return "";
  }
}

std::string numbered_name(const perf_event_attr& attributes) {
  switch (attributes.type) {
    case PERF_TYPE_RAW:
      return fmt::format("r{:x}", attributes.config);
    case PERF_TYPE_TRACEPOINT:
      return fmt::format("tracepoint/config={}/", attributes.config);
    case PERF_TYPE_BREAKPOINT:
      return fmt::format("mem:{:#x}", attributes.bp_addr);
    default:
      return fmt::format("type{}/config={:#x}/", attributes.type, attributes.config);
  }
}

std::string modifiers(const perf_event_attr& attributes) {
  std::string letters;
  const auto unless = [&](bool excluded, char letter) {
    if (!excluded) letters += letter;
  };
  if (attributes.exclude_kernel || attributes.exclude_user || attributes.exclude_hv) {
    unless(attributes.exclude_kernel, 'k');
    unless(attributes.exclude_user, 'u');
    unless(attributes.exclude_hv, 'h');
  }
  letters.append(attributes.precise_ip, 'p');
  // By default perf excludes guests from an event only if the event has no modifiers.
  if (attributes.exclude_host || (attributes.exclude_guest != 0) != letters.empty()) {
    unless(attributes.exclude_host, 'H');
    unless(attributes.exclude_guest, 'G');
  }
  return letters;
}

}  // namespace

std::string name_from_attributes(const perf_event_attr& attributes) {
  std::string name = generic_name(attributes);
  if (name.empty()) name = numbered_name(attributes);
  const std::string letters = modifiers(attributes);
  return letters.empty() || name.ends_with('/') ? name + letters : name + ':' + letters;
}

bool has_generic_name(const perf_event_attr& attributes) {
  return !generic_name(attributes).empty();
}

}  // namespace perftally::perfdata
