// A program to sample, and the library's Sampler at work in it. It prints "NAME VALUE" lines.

#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <perftally/sampler.hpp>
#include <thread>

using perftally::Sample;
using perftally::Sampler;
using perftally::Samples;

constexpr long page_size = 64 << 10;  // At least one of the kernel's.

extern "C" {

[[gnu::noinline]] void spin_hot(long milliseconds) {
  while (std::clock() < milliseconds * (CLOCKS_PER_SEC / 1000)) {
    for (long round = 0; round < 1'000'000; ++round) perftally::keep(round);
  }
}

[[gnu::noinline]] char* touch_pages(long count) {
  const auto size = static_cast<std::size_t>(count * page_size);
  auto* pages = static_cast<char*>(
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  madvise(pages, size, MADV_NOHUGEPAGE);
  for (long page = 0; page < count; ++page) pages[page * page_size] = 1;
  return pages;
}

[[gnu::noinline]] void outer_caller(void (*work)(long), long amount) {
  work(amount);
  perftally::keep(amount);
}
}

namespace {

void show(const char* name, std::uint64_t value) { std::printf("%s %lu\n", name, value); }

std::uint64_t touches_in(const Samples& samples) {
  std::uint64_t touches = 0;
  samples.visit([&](const Sample& one) { touches += one.function() == "touch_pages"; }).value();
  return touches;
}

void sample_this_thread() {
  auto sampler =
      Sampler::open("{page-faults:u,minor-faults:u}:S",
                    {.period = 1, .call_graph = "fp", .user_registers = "ip", .memory = true})
          .value();
  static char* pages = nullptr;
  const Samples samples =
      sampler.measure([] { outer_caller([](long n) { pages = touch_pages(n); }, 1000); }).value();
  std::uint64_t right = 0;
  std::uint64_t total = 0;
  const auto judge = [&](const Sample& sample) {
    const auto callers = sample.call_chain_functions();
    ++total;
    right += sample.address() == reinterpret_cast<std::uint64_t>(pages + right * page_size) &&
             sample.user_register("ip") == sample.ip() && !sample.user_register("sp") &&
             sample.thread() == gettid() && sample.event() == "page-faults:u" &&
             sample.totals().size() == 2 && sample.totals()[0].value == total &&
             sample.totals()[1].event == "minor-faults:u" && !sample.latency() &&
             !sample.data_source() && callers.size() > 2 && callers[0] == "touch_pages";
  };
  samples.visit(judge).value();
  show("thread.right", right);
  samples.save("thread.data").value();
  show("thread.size", samples.size());
  const Samples again = sampler.measure([] { touch_pages(7); }).value();
  show("again", touches_in(again));
  again.visit([&](const Sample& sample) { total = sample.totals()[1].value; }).value();
  show("again.total", total);
  show("stop_alone_fails", !sampler.stop());
}

void sample_threads_but_no_child() {
  auto sampler =
      Sampler::open("page-faults:u", {.scope = perftally::Scope::process, .period = 1}).value();
  sampler.start().value();
  std::thread{touch_pages, 100}.join();
  std::fflush(stdout);
  if (fork() == 0) {
    touch_pages(1000);
    const bool refused = !sampler.stop() && !sampler.start();
    { const Sampler ended = std::move(sampler); }
    _exit(refused && Sampler::open("page-faults:u") ? 0 : 1);
  }
  int status = 0;
  wait(&status);
  touch_pages(20);
  show("child.status", static_cast<std::uint64_t>(status));
  show("process", touches_in(sampler.stop().value()));  // NOLINT(bugprone-use-after-move)
}

void lose_samples() {
  auto sampler =
      Sampler::open("page-faults:u", {.period = 1, .ring_pages = 1, .memory_limit = 20'000})
          .value();
  const Samples samples = sampler.measure([] { touch_pages(5000); }).value();
  show("limited.kept", samples.size());
  show("limited.lost", samples.lost());
}

void reuse_descriptors() {
  constexpr int end = 256;
  const int file = memfd_create("the program's", 0);
  {
    auto sampler = Sampler::open("page-faults:u").value();
    for (int fd = file + 1; fd < end; ++fd) dup2(file, fd);
    show("reused.start_fails", !sampler.start());
  }
  std::uint64_t closed = 0;
  for (int fd = file + 1; fd < end; ++fd) closed += close(fd) != 0;
  show("reused.closed", closed);
  show("reused.written", static_cast<std::uint64_t>(lseek(file, 0, SEEK_END)));
}

void* sample_though_cancelled(void* finished) {
  pthread_cancel(pthread_self());
  errno = EDOM;
  Sampler::open("page-faults:u").value().measure([] {}).value().save("cancelled.data").value();
  *static_cast<bool*>(finished) = errno == EDOM;
  pthread_testcancel();
  return nullptr;
}

void cancel_a_thread() {
  pthread_t thread{};
  bool finished = false;
  void* result = nullptr;
  pthread_create(&thread, nullptr, sample_though_cancelled, &finished);
  pthread_join(thread, &result);
  show("cancelled_afterwards", finished && result == PTHREAD_CANCELED);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view job = argc > 1 ? argv[1] : "";
  const long amount = argc > 2 ? std::atol(argv[2]) : 0;
  if (job == "spin") outer_caller(spin_hot, amount);
  if (job == "threads") std::thread{outer_caller, spin_hot, amount}.join();
  if (job == "touch") touch_pages(amount);
  if (job == "library") {
    sample_this_thread();
    sample_threads_but_no_child();
    lose_samples();
    cancel_a_thread();
    reuse_descriptors();
  }
}
