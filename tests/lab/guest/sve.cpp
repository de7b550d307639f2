// Vector values that live across an edge, whose system call zeroes the SVE registers.

#include "guest.hpp"

#ifdef __ARM_FEATURE_SVE
#include <arm_sve.h>

#include <numeric>
#include <vector>

namespace {

[[gnu::noinline]] void across_stop(perftally::Counters& counters, const int* from, int* to) {
  counters.start();
  const svint32_t lanes = svld1(svptrue_b32(), from);
  counters.stop();
  svst1(svptrue_b32(), to, lanes);
}

[[gnu::noinline]] void into_region(const int* from, int* to) {
  const svint32_t lanes = svld1(svptrue_b32(), from);
  const perftally::Region region{"store"};
  svst1(svptrue_b32(), to, lanes);
}

}  // namespace

int main() {
  auto counters = perftally::Counters::open("page-faults").value();
  const perftally::Region outer{"outer"};
  const std::vector<int> ones(svcntw(), 1);
  std::vector<int> copies(2 * ones.size());
  across_stop(counters, ones.data(), copies.data());
  into_region(ones.data(), copies.data() + ones.size());
  show("lanes", copies.size());
  show("copied", static_cast<std::uint64_t>(std::accumulate(copies.begin(), copies.end(), 0)));
}
#endif
