// The C interface to named regions.

#include "counting/regions/regions.hpp"

#include "capi/convert.hpp"
#include "counting/library_call.hpp"

using namespace perftally;
using counting::library_call;

namespace {

template <class CountOrMetric>
struct InclusiveAndExclusive {
  std::vector<CountOrMetric> inclusive;
  std::vector<CountOrMetric> exclusive;

  template <class Structure>
  int describe(std::size_t index, Structure* with_inner, Structure* without) const {
    if (index >= inclusive.size()) return PERFTALLY_NOT_FOUND;
    const int code = with_inner != nullptr ? capi::describe(inclusive[index], with_inner) : 0;
    if (code != PERFTALLY_OK || without == nullptr) return code;
    return capi::describe(exclusive[index], without);
  }
};

}  // namespace

struct perftally_regions {
  struct Totals {
    std::string name;
    std::uint64_t calls = 0;
    InclusiveAndExclusive<Count> counts;
    InclusiveAndExclusive<Metric> metrics;
  };
  std::vector<Totals> all;
};

int perftally_regions_configure(const char* events, const perftally_options* options,
                                perftally_error* error) {
  return library_call([&]() -> int {
    const auto converted = capi::to_options(options);
    if (!converted) return capi::report(converted.error(), error);
    const auto configured = configure_regions(events != nullptr ? events : "", *converted);
    return configured ? PERFTALLY_OK : capi::report(configured.error(), error);
  });
}

const perftally_edge* perftally_enter_region(const char* name) {
  return counting::enter_unowned_region(name, __builtin_dwarf_cfa());
}

const perftally_edge* perftally_leave_region() {
  return counting::leave_unowned_region(__builtin_dwarf_cfa());
}

// The parentheses stop the macros of the same names from expanding.
void(perftally_region_begin)(const char* name) {
  PERFTALLY_AFTER_STOP_EDGE(
      PERFTALLY_START_EDGE(counting::enter_unowned_region(name, __builtin_dwarf_cfa())));
}
void(perftally_region_end)() {
  PERFTALLY_AFTER_STOP_EDGE(
      PERFTALLY_START_EDGE(counting::leave_unowned_region(__builtin_dwarf_cfa())));
}

perftally_regions* perftally_regions_read() {
  return library_call([] {
    auto* copy = new perftally_regions;
    for (const RegionCounts& region : regions()) {
      copy->all.push_back({.name = region.name,
                           .calls = region.calls,
                           .counts = {{region.inclusive.begin(), region.inclusive.end()},
                                      {region.exclusive.begin(), region.exclusive.end()}},
                           .metrics = {region.inclusive.metrics(), region.exclusive.metrics()}});
    }
    return copy;
  });
}

void perftally_regions_free(perftally_regions* regions) {
  library_call([&] { delete regions; });
}

size_t perftally_regions_size(const perftally_regions* regions) { return regions->all.size(); }

int perftally_regions_get(const perftally_regions* regions, size_t index,
                          perftally_region* region) {
  if (index >= regions->all.size()) return PERFTALLY_NOT_FOUND;
  const auto& totals = regions->all[index];
  return capi::fill(region, {.name = totals.name.c_str(),
                             .calls = totals.calls,
                             .events = totals.counts.inclusive.size(),
                             .metrics = totals.metrics.inclusive.size()});
}

int perftally_regions_count(const perftally_regions* regions, size_t index, size_t event,
                            perftally_count* inclusive, perftally_count* exclusive) {
  if (index >= regions->all.size()) return PERFTALLY_NOT_FOUND;
  return regions->all[index].counts.describe(event, inclusive, exclusive);
}

int perftally_regions_metric(const perftally_regions* regions, size_t index, size_t metric,
                             perftally_metric* inclusive, perftally_metric* exclusive) {
  if (index >= regions->all.size()) return PERFTALLY_NOT_FOUND;
  return regions->all[index].metrics.describe(metric, inclusive, exclusive);
}
