// Marks the phases of a program. Run it under `perftally stat` to see each one's counts.

#include <algorithm>
#include <perftally/perftally.hpp>
#include <random>
#include <vector>

int main() {
  const perftally::Region all{"all"};
  std::vector<unsigned> numbers(200'000);
  std::minstd_rand random;
  for (int round = 0; round < 3; ++round) {
    {
      const perftally::Region region{"fill"};
      std::ranges::generate(numbers, std::ref(random));
    }
    const perftally::Region region{"sort"};
    std::ranges::sort(numbers);
  }
  perftally::keep(numbers);
}
