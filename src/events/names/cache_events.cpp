// perf's generic cache events. A name combines a cache, an operation and a result, as in
// "LLC-load-misses".
#include <fmt/core.h>
#include <linux/perf_event.h>

#include <array>

#include "base/text.hpp"
#include "events/names/builtin.hpp"
#include "events/planning/core_encoding.hpp"

namespace perftally::events {
namespace {

// The rows of both tables are in the order of the kernel's ids.

struct Cache {
  std::string_view name;
  std::string_view spellings;
  std::string_view description;
  unsigned operations = 0;  ///< Bit i: the cache has operations[i].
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

bool has_operation(std::size_t cache, std::size_t operation) {
  return (caches[cache].operations >> operation & 1) != 0;
}

std::string cache_event_name(const Cache& cache, const Operation& operation, bool misses) {
  return misses ? fmt::format("{}-{}-misses", cache.name, operation.one)
                : fmt::format("{}-{}", cache.name, operation.many);
}

}  // namespace

std::optional<Event> find_cache_event(const Machine& machine, std::string_view name) {
  std::size_t cache = 0;
  while (cache < caches.size() && !consume(name, caches[cache].spellings)) ++cache;
  // perf takes a bare "branch" or "l1d" to mean loads. We refuse it, as it is more often a typo.
  if (cache == caches.size() || name.empty()) return std::nullopt;

  std::size_t operation = 0;
  while (operation < operations.size() && !consume(name, operations[operation].spellings)) {
    ++operation;
  }
  const bool misses = consume(name, "misses miss");
  if (!misses) consume(name, "refs reference ops access");
  if (operation == operations.size()) operation = 0;
  if (!name.empty() || !has_operation(cache, operation)) return std::nullopt;
  return generic_event(machine, cache_event_name(caches[cache], operations[operation], misses),
                       PERF_TYPE_HW_CACHE, cache | operation << 8 | (misses ? 1U << 16 : 0));
}

std::vector<Listing> list_cache_events() {
  std::vector<Listing> all;
  for (std::size_t cache = 0; cache < caches.size(); ++cache) {
    for (std::size_t operation = 0; operation < operations.size(); ++operation) {
      if (!has_operation(cache, operation)) continue;
      for (const bool misses : {false, true}) {
        all.push_back({cache_event_name(caches[cache], operations[operation], misses), "cache",
                       fmt::format("The kernel's choice of event for {} that {} {}",
                                   operations[operation].many, misses ? "miss" : "access",
                                   caches[cache].description)});
      }
    }
  }
  return all;
}

}  // namespace perftally::events
