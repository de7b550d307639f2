// The six exact events, defined independently of the translator.
#pragma once

#include <array>
#include <cstdint>
#include <ostream>

namespace perftally::testing {

/// What an instruction does, as a set of bits.
using Traits = unsigned;
inline constexpr Traits plain = 0;
inline constexpr Traits branch = 1;
inline constexpr Traits conditional = 2 | branch;
inline constexpr Traits load = 4;
inline constexpr Traits store = 8;
inline constexpr Traits update = load | store;
inline constexpr Traits atomic = 16 | update;
inline constexpr Traits repeats = 32;  ///< A `rep` form: single-stepping stops in each iteration.

struct Events {
  static constexpr std::array names{"instructions", "branches", "conditional-branches",
                                    "loads",        "stores",   "atomics"};
  std::array<std::int64_t, names.size()> of{};

  /// The events of one instruction.
  static Events from(Traits traits) {
    const auto has = [&](Traits wanted) { return (traits & wanted) == wanted ? 1 : 0; };
    return {{1, has(branch), has(conditional), has(load), has(store), has(atomic)}};
  }

  bool operator==(const Events&) const = default;

  friend Events operator+(Events sum, const Events& other) {
    for (std::size_t event = 0; event < names.size(); ++event) sum.of[event] += other.of[event];
    return sum;
  }

  friend Events operator*(Events product, std::int64_t times) {
    for (std::int64_t& count : product.of) count *= times;
    return product;
  }

  friend Events operator-(const Events& left, const Events& right) { return left + right * -1; }

  friend std::ostream& operator<<(std::ostream& stream, const Events& events) {
    for (std::size_t event = 0; event < names.size(); ++event)
      stream << (event == 0 ? "" : ", ") << events.of[event] << ' ' << names[event];
    return stream;
  }
};

}  // namespace perftally::testing
