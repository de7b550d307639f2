// Why a region has no count from the translator.
#pragma once

#include <cstdint>

namespace perftally::soft {

enum class CountGap : std::uint8_t { none, not_attached, went_native };

inline const char* describe(CountGap count_gap) {
  if (count_gap == CountGap::not_attached) {
    return "the translator could not take the thread over; fix: check the limits on memory, and "
           "that no system call filter is in the way";
  }
  return "the thread met code that cannot be translated, such as a far jump or single-stepping, "
         "and went on natively; fix: keep that code out of the region";
}

}  // namespace perftally::soft
