// Counts one piece of work, and gives the figures for each element.

#include <iostream>
#include <numeric>
#include <perftally/perftally.hpp>
#include <vector>

int main() {
  auto counters = perftally::Counters::open("instructions:u,cycles:u,page-faults");
  if (!counters) {
    std::cerr << counters.error().message() << '\n';
    return 1;
  }

  constexpr int elements = 1'000'000;
  const perftally::Counts counts = counters->measure([] {
    std::vector<int> numbers(elements);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
  });
  std::cout << counts.per(elements);
}
