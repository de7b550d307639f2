// The C interface to named regions.

#include "capi/convert.hpp"

using namespace perftally;

struct perftally_regions {
  struct Totals {
    std::string name;
    std::uint64_t calls = 0;
    std::vector<Count> inclusive;
    std::vector<Count> exclusive;
  };
  std::vector<Totals> all;
};

int perftally_regions_configure(const char* events, const perftally_options* options,
                                perftally_error* error) {
  const auto converted = capi::to_options(options);
  if (!converted) return capi::report(converted.error(), error);
  const auto configured = configure_regions(events != nullptr ? events : "", *converted);
  return configured ? PERFTALLY_OK : capi::report(configured.error(), error);
}

const perftally_edge* perftally_enter_region(const char* name) {
  return detail::enter_region(name != nullptr ? name : "");
}

const perftally_edge* perftally_leave_region() { return detail::leave_region(); }

// The parentheses keep the macros of the same names away.
void(perftally_region_begin)(const char* name) { perftally_region_begin(name); }
void(perftally_region_end)() { perftally_region_end(); }

perftally_regions* perftally_regions_read() {
  auto* copy = new perftally_regions;
  for (const RegionCounts& region : regions()) {
    copy->all.push_back({.name = region.name,
                         .calls = region.calls,
                         .inclusive = {region.inclusive.begin(), region.inclusive.end()},
                         .exclusive = {region.exclusive.begin(), region.exclusive.end()}});
  }
  return copy;
}

void perftally_regions_free(perftally_regions* regions) { delete regions; }

size_t perftally_regions_size(const perftally_regions* regions) { return regions->all.size(); }

int perftally_regions_get(const perftally_regions* regions, size_t index,
                          perftally_region* region) {
  if (index >= regions->all.size()) return PERFTALLY_NOT_FOUND;
  const auto& totals = regions->all[index];
  return capi::fill(
      region,
      {.name = totals.name.c_str(), .calls = totals.calls, .events = totals.inclusive.size()});
}

int perftally_regions_count(const perftally_regions* regions, size_t index, size_t event,
                            perftally_count* inclusive, perftally_count* exclusive) {
  if (index >= regions->all.size() || event >= regions->all[index].inclusive.size()) {
    return PERFTALLY_NOT_FOUND;
  }
  const auto& totals = regions->all[index];
  const int code = inclusive != nullptr ? capi::describe(totals.inclusive[event], inclusive) : 0;
  if (code != PERFTALLY_OK || exclusive == nullptr) return code;
  return capi::describe(totals.exclusive[event], exclusive);
}
