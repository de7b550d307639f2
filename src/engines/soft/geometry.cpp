#include "engines/soft/geometry.hpp"

#include <fmt/core.h>

#include <bit>

#include "base/text.hpp"
#include "translator/abi/tally.hpp"

namespace perftally::soft {
namespace {

using translator::CacheGeometry;
using translator::PredictorGeometry;
using Numbers = std::vector<std::uint64_t>;

constexpr std::string_view size_suffixes = "KMG";
/// Bounds the memory of a model: each thread has its own tables, with a word for each entry.
constexpr std::uint64_t most_entries = 1 << 24;
constexpr std::uint64_t smallest_page = 4096;

std::optional<std::uint64_t> parse_size(std::string_view text) {
  const std::string last = text.empty() ? " " : lowercase(text.substr(text.size() - 1));
  const std::size_t suffix = lowercase(size_suffixes).find(last);
  if (suffix != std::string::npos) text.remove_suffix(1);
  const auto number = parse_unsigned(text, 10);
  if (!number || *number > UINT32_MAX) return std::nullopt;
  return suffix == std::string::npos ? *number : *number << 10 * (suffix + 1);
}

std::string size_text(std::uint64_t size) {
  std::size_t steps = 0;
  for (; steps < size_suffixes.size() && size % 1024 == 0; ++steps) size /= 1024;
  return fmt::format("{}{}", size, steps == 0 ? "" : size_suffixes.substr(steps - 1, 1));
}

Error bad_geometry(std::string_view part, std::string_view cause, std::string fix) {
  return {Errc::invalid_argument, fmt::format("'{}' {}", part, cause), std::move(fix)};
}

/// Parses the numbers after the `=`. `numbers` holds the defaults for any that are omitted.
Result<Numbers> parse_numbers(std::string_view part, Numbers numbers, std::string_view form) {
  const auto given = split(part.substr(part.find('=') + 1), ':');
  for (std::size_t index = 0; index < given.size(); ++index) {
    const auto number = parse_size(trim(given[index]));
    if (!number || index >= numbers.size())
      return bad_geometry(part, "is malformed", fmt::format("write {}", form));
    numbers[index] = *number;
  }
  return numbers;
}

/// A cache's size is given in bytes, and a TLB's in entries.
Result<void> parse_cache(std::string_view part, CacheGeometry& cache, bool is_tlb,
                         std::uint64_t most_lines) {
  const std::uint64_t old_line = std::uint64_t{1} << cache.line_bits;
  const auto numbers = parse_numbers(
      part, {0, cache.ways, old_line},
      is_tlb ? "ENTRIES:WAYS:PAGE, as in 1536:12:4K" : "SIZE:WAYS:LINE, as in 32K:8:64");
  PERFTALLY_TRY(numbers);
  const std::uint64_t size = (*numbers)[0];
  const std::uint64_t ways = (*numbers)[1];
  const std::uint64_t line = (*numbers)[2];
  if (!std::has_single_bit(line) || line < (is_tlb ? smallest_page : 16) ||
      line > (is_tlb ? 1 << 30 : smallest_page)) {
    return bad_geometry(
        part, is_tlb ? "has an impossible page" : "has an impossible line",
        is_tlb ? "give a power of two from 4K to 1G" : "give a power of two from 16 to 4K");
  }
  const std::uint64_t unit = is_tlb ? 1 : line;
  if (ways == 0 || ways > size / unit)
    return bad_geometry(part, "is too small", "give it at least one way and one set");
  if (size / unit > most_lines) {
    return bad_geometry(
        part, "is too large",
        fmt::format("give it at most {} {}", size_text(most_lines), is_tlb ? "entries" : "lines"));
  }
  const std::uint64_t sets = std::bit_floor(size / unit / ways);
  if (sets * ways * unit != size) {
    return bad_geometry(
        part, "has a number of sets that is no power of two",
        fmt::format("change the ways, or with {} of them give {} or {}", ways,
                    size_text(sets * ways * unit), size_text(2 * sets * ways * unit)));
  }
  cache = {.sets = static_cast<std::uint32_t>(sets),
           .ways = static_cast<std::uint32_t>(ways),
           .line_bits = static_cast<std::uint32_t>(std::countr_zero(line))};
  return {};
}

Result<void> parse_predictor(std::string_view part, PredictorGeometry& predictor) {
  const auto numbers = parse_numbers(part, {0, predictor.history}, "ENTRIES:HISTORY, as in 64K:14");
  PERFTALLY_TRY(numbers);
  const std::uint64_t entries = (*numbers)[0];
  if (!std::has_single_bit(entries) || entries > most_entries)
    return bad_geometry(part, "has an impossible size", "give a power of two up to 16M");
  const auto index_bits = static_cast<std::uint64_t>(std::countr_zero(entries));
  if ((*numbers)[1] > index_bits) {
    return bad_geometry(part, "has more history than its table can tell apart",
                        fmt::format("write branch={}:{}", size_text(entries), index_bits));
  }
  predictor = {static_cast<std::uint32_t>(entries), static_cast<std::uint32_t>((*numbers)[1])};
  return {};
}

Result<void> parse_part(std::string_view part, translator::Geometry& geometry) {
  if (part.starts_with("l1d="))
    return parse_cache(part, geometry.l1d, false, translator::most_hinted_lines);
  if (part.starts_with("llc=")) return parse_cache(part, geometry.llc, false, most_entries);
  if (part.starts_with("dtlb="))
    return parse_cache(part, geometry.dtlb, true, translator::most_hinted_lines);
  if (part.starts_with("branch=")) return parse_predictor(part, geometry.branch);
  return bad_geometry(part, "names no model",
                      "write any of " + describe(geometry, translator::modelled_events));
}

}  // namespace

Result<translator::Geometry> parse_geometry(std::string_view text, translator::Geometry geometry) {
  for (const std::string_view part : split(text, ','))
    PERFTALLY_TRY(parse_part(trim(part), geometry));
  if (geometry.llc.line_bits < geometry.l1d.line_bits) {
    return bad_geometry(text, "gives llc a shorter line than l1d",
                        "give it at least l1d's, as in l1d=64K:8:128,llc=8M:16:128");
  }
  return geometry;
}

std::string describe(const translator::Geometry& geometry, unsigned models) {
  const auto wants = [models](translator::Event event) { return (models >> event & 1) != 0; };
  std::vector<std::string> parts;
  const auto add = [&parts](std::string_view name, const CacheGeometry& cache, bool is_tlb) {
    const std::uint64_t line = std::uint64_t{1} << cache.line_bits;
    parts.push_back(fmt::format("{}={}:{}:{}", name, size_text(cache.lines() * (is_tlb ? 1 : line)),
                                cache.ways, size_text(line)));
  };
  if (wants(translator::l1d_misses) || wants(translator::llc_misses))
    add("l1d", geometry.l1d, false);
  if (wants(translator::llc_misses)) add("llc", geometry.llc, false);
  if ((models & translator::tlb_events) != 0) add("dtlb", geometry.dtlb, true);
  if (wants(translator::branch_misses)) {
    parts.push_back(
        fmt::format("branch={}:{}", size_text(geometry.branch.entries), geometry.branch.history));
  }
  return join(parts, ",");
}

}  // namespace perftally::soft
