#include "events/planning/placement.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>
#include <vector>

namespace perftally::events {
namespace {

constexpr CounterSet even_counters = 0x5555'5555;

/// A bipartite matching of events to counters, grown along augmenting paths.
class Matching {
 public:
  bool add(CounterSet allowed) {
    CounterSet visited = 0;
    return place(allowed, visited);
  }

 private:
  bool place(CounterSet allowed, CounterSet& visited) {
    while (const CounterSet untried = allowed & ~visited) {
      const auto counter = static_cast<std::size_t>(std::countr_zero(untried));
      visited |= CounterSet{1} << counter;
      if (holder_[counter] == 0 || place(holder_[counter], visited)) {
        holder_[counter] = allowed;
        return true;
      }
    }
    return false;
  }

  std::array<CounterSet, 64> holder_{};  ///< For each counter, where its event may go; 0 if free.
};

/// Intel loads config1 into a register that goes with the event number, and events share it only
/// if they agree on the value. There are two for off-core responses.
bool extra_registers_suffice(std::span<const Encoding* const> encodings) {
  constexpr std::uint64_t offcore = 0xb7;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> loaded;
  for (const Encoding* encoding : encodings) {
    if (encoding->kind != PmuKind::core || encoding->config1 == 0) continue;
    std::uint64_t event = encoding->config & 0xff;
    if (event == 0xbb || event == 0x2a || event == 0x2b) event = offcore;
    const std::pair use{event, encoding->config1};
    if (std::ranges::count(loaded, use) > 0) continue;
    loaded.push_back(use);
    const auto values = std::ranges::count(loaded, event, &decltype(loaded)::value_type::first);
    if (values > (event == offcore ? 2 : 1)) return false;
  }
  return true;
}

}  // namespace

bool can_place(std::span<const Encoding* const> encodings, Vendor vendor) {
  Matching matching;
  for (const Encoding* encoding : encodings) {
    if (encoding->kind != PmuKind::core) continue;
    // Any even and any odd counter stand for a pair: where there are pairs, counters are all alike.
    const bool placed = encoding->takes_pair ? matching.add(encoding->counters & even_counters) &&
                                                   matching.add(encoding->counters & ~even_counters)
                                             : matching.add(encoding->counters);
    if (!placed) return false;
  }
  return vendor != Vendor::intel || extra_registers_suffice(encodings);
}

}  // namespace perftally::events
