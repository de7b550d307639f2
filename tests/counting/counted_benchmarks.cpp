// Benchmarks whose counts are known. The loop's own two instructions come on top of each body.

#include <sys/mman.h>
#include <unistd.h>

#include <perftally/benchmark.hpp>
#include <thread>

namespace {

using perftally::CountedState;

constexpr int iterations = 1000;

template <int Count>
[[gnu::always_inline]] inline void nops() {
  asm volatile(".rept %c0\n nop\n .endr" : : "i"(Count));
}

void fault(std::size_t pages) {
  const std::size_t size = pages * static_cast<std::size_t>(getpagesize());
  auto* memory = static_cast<volatile char*>(
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  for (std::size_t at = 0; at < size; at += size / pages) memory[at] = 1;
  munmap(const_cast<char*>(memory), size);
}

void one_line(benchmark::State& state) {
  for (auto _ : CountedState{state}) nops<100>();
}
BENCHMARK(one_line)->Iterations(iterations);

void per_item(benchmark::State& plain) {
  CountedState state{plain, "instructions,branches,instructions"};
  nops<500>();
  for (auto _ : state) nops<98>();
  nops<500>();
  state.SetItemsProcessed(state.iterations() * 10);
  state.SetBytesProcessed(state.iterations() * 50);
  state.SetLabel("mine");
}
BENCHMARK(per_item)->Iterations(iterations);

void paused(benchmark::State& plain) {
  CountedState state{plain};
  for (auto _ : state) {
    nops<40>();
    state.PauseTiming();
    nops<1000>();
    state.ResumeTiming();
    nops<60>();
  }
}
BENCHMARK(paused)->Iterations(iterations);

void plainly_paused(benchmark::State& plain) {
  for (auto _ : CountedState{plain, "instructions,page-faults:u"}) {
    plain.PauseTiming();
    nops<1000>();
    plain.ResumeTiming();
  }
}
BENCHMARK(plainly_paused)->Iterations(iterations);

void relabelled(benchmark::State& plain) {
  for (auto _ : CountedState{plain}) std::thread{nops<100>}.join();
  plain.SetLabel("mine");
}
BENCHMARK(relabelled)->Iterations(2);

/// The threads do 100 and 300 instructions, and only one of them sets the items.
void threaded(benchmark::State& plain) {
  CountedState state{plain};
  if (state.thread_index() == 0) {
    for (auto _ : state) nops<98>();
    state.SetItemsProcessed(state.iterations() * 4);
  } else {
    for (auto _ : state) nops<298>();
  }
}
BENCHMARK(threaded)->Iterations(iterations)->Threads(2);

void batches(benchmark::State& plain) {
  CountedState state{plain};
  while (state.KeepRunningBatch(300)) nops<30000>();
}
BENCHMARK(batches)->Iterations(iterations);

void faults(benchmark::State& plain) {
  CountedState state{plain, "page-faults:u"};
  while (state.KeepRunning()) {
    fault(3);
    state.PauseTiming();
    fault(20);
    state.ResumeTiming();
  }
}
BENCHMARK(faults)->Iterations(iterations)->ThreadRange(1, 2);

/// Counters refuse a thread that did not open them.
void lacking_on_one_thread(benchmark::State& plain) {
  std::optional<CountedState> state;
  const auto open = [&] { state.emplace(plain, "page-faults:u"); };
  plain.thread_index() == 0 ? open() : std::thread{open}.join();
  for (auto _ : *state) fault(1);
}
BENCHMARK(lacking_on_one_thread)->Iterations(iterations)->Threads(2);

void gives_up(benchmark::State& plain) {
  CountedState state{plain};
  for (auto _ : state) {
    state.SkipWithError("gave up");
    break;
  }
}
BENCHMARK(gives_up);

/// Google Benchmark calls it again and again, to find the number of iterations.
void calibrated(benchmark::State& state) {
  for (auto _ : CountedState{state}) nops<100>();
}
BENCHMARK(calibrated)->MinTime(0.02);

}  // namespace

BENCHMARK_MAIN();
