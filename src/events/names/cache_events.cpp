#include "events/names/cache_events.hpp"

#include <fmt/core.h>

#include <array>

#include "base/text.hpp"

namespace perftally::events {
namespace {

// Each table is in the order of the kernel's numbers.

struct Cache {
  std::string_view name;
  std::string_view spellings;
  std::string_view description;
  unsigned operations = 0;  ///< A bit for each one that makes sense.
};

constexpr std::array<Cache, 7> caches = {{
    {"L1-dcache", "l1-dcache l1-data l1-d l1d", "the L1 data cache", 0b111},
    {"L1-icache", "l1-icache l1-instruction l1-i l1i", "the L1 instruction cache", 0b101},
    {"LLC", "llc", "the last-level cache", 0b111},
    {"dTLB", "dtlb d-tlb data-tlb", "the data TLB", 0b111},
    {"iTLB", "itlb i-tlb instruction-tlb", "the instruction TLB", 0b001},
    {"branch", "branch bpu btb bpc", "the branch predictor", 0b001},
    {"node", "node", "the local memory node", 0b111},
}};

struct Operation {
  std::string_view one;
  std::string_view many;
  std::string_view spellings;
};

constexpr std::array<Operation, 3> operations = {{
    {"load", "loads", "load loads read"},
    {"store", "stores", "store stores write"},
    {"prefetch", "prefetches", "prefetch prefetches speculative-read speculative-load"},
}};

/// Removes one of `spellings`, and the dash after it, from the start of `text`.
bool consume(std::string_view& text, std::string_view spellings) {
  for (const std::string_view word : split(spellings, ' ')) {
    if (!text.starts_with(word)) continue;
    const std::string_view rest = text.substr(word.size());
    if (rest.empty() || (rest.size() > 1 && rest.front() == '-')) {
      text = rest.substr(rest.empty() ? 0 : 1);
      return true;
    }
  }
  return false;
}

std::optional<CacheEvent> combine(std::size_t cache_id, std::size_t operation_id, bool misses) {
  const Cache& cache = caches[cache_id];
  const Operation& operation = operations[operation_id];
  if ((cache.operations >> operation_id & 1) == 0) return std::nullopt;
  return CacheEvent{
      .name = misses ? fmt::format("{}-{}-misses", cache.name, operation.one)
                     : fmt::format("{}-{}", cache.name, operation.many),
      .config = cache_id | operation_id << 8 | (misses ? 1U << 16 : 0),
      .description = fmt::format("The kernel's choice of event for {} that {} {}", operation.many,
                                 misses ? "miss" : "access", cache.description)};
}

}  // namespace

std::optional<CacheEvent> find_cache_event(std::string_view name) {
  std::size_t cache = 0;
  while (cache < caches.size() && !consume(name, caches[cache].spellings)) ++cache;
  // perf takes a bare "branch" or "l1d", but that is more often a slip than a request for loads.
  if (cache == caches.size() || name.empty()) return std::nullopt;

  std::size_t operation = 0;
  while (operation < operations.size() && !consume(name, operations[operation].spellings)) {
    ++operation;
  }
  const bool misses = consume(name, "misses miss");
  if (!misses) consume(name, "refs reference ops access");
  if (!name.empty()) return std::nullopt;
  return combine(cache, operation == operations.size() ? 0 : operation, misses);
}

std::vector<CacheEvent> cache_events() {
  std::vector<CacheEvent> all;
  for (std::size_t cache = 0; cache < caches.size(); ++cache) {
    for (std::size_t operation = 0; operation < operations.size(); ++operation) {
      for (const bool misses : {false, true}) {
        if (auto event = combine(cache, operation, misses)) all.push_back(std::move(*event));
      }
    }
  }
  return all;
}

}  // namespace perftally::events
