// Usage: threads BATCHES THREADS STEPS
// Runs batches of threads, one batch after another. All threads take STEPS steps in the same code,
// and share no data.

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

namespace {

std::uint64_t multiply(std::uint64_t value) { return value * 6364136223846793005 + 1; }
std::uint64_t shift(std::uint64_t value) { return value ^ (value >> 29); }

void work(long steps) {
  using Step = std::uint64_t (*)(std::uint64_t);
  const volatile Step choices[] = {multiply, shift};
  std::uint64_t value = 1;
  for (long step = 0; step < steps; ++step) value = choices[step % 2](value);
}

}  // namespace

int main(int count, char** words) {
  if (count != 4) {
    std::fputs("usage: threads BATCHES THREADS STEPS\n", stderr);
    return 2;
  }
  for (long batches = std::atol(words[1]); batches > 0; --batches) {
    std::vector<std::thread> threads(std::atol(words[2]));
    for (std::thread& thread : threads) thread = std::thread{work, std::atol(words[3])};
    for (std::thread& thread : threads) thread.join();
  }
}
