// The library where the kernel gets in its way. Usage: scenarios NAME

#include <perftally/perftally.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <barrier>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <map>
#include <semaphore>
#include <thread>

#include "guest.hpp"

using perftally::Counters;
using perftally::Counts;
using perftally::Region;

namespace {

Counters instructions() { return Counters::open("instructions:u").value(); }

void multiplexed() {
  auto counters = Counters::open(
                      "instructions:u,cycles:u,r08:u,r11:u,inst_retired:u,cpu_cycles:u,"
                      "r08:uh,r11:uh,r08:uH,r11:uH,instructions:uh,cycles:uh")
                      .value();
  int index = 0;
  for (const auto& count : counters.measure([] { spin(100'000'000); })) {
    show(std::to_string(index++), count);
  }
}

void wrap() {
  auto counters = instructions();
  show("user_space", counters.reads_in_user_space() ? 1 : 0);
  for (const std::uint64_t rounds : {std::uint64_t{1}, std::uint64_t{2'200'000'001}}) {
    show(rounds == 1 ? "short" : "long", counters.measure([rounds] { spin(rounds); }));
  }
}

void six_counters() {
  auto counters =
      Counters::open("instructions:u,cycles:u,r08:u,r08:u,r08:u,r08:u,page-faults").value();
  show("user_space", counters.reads_in_user_space() ? 1 : 0);
  int index = 0;
  for (const auto& count : counters.measure([] { NOPS(1000); }))
    show(std::to_string(index++), count);
}

void access_withdrawn() {
  auto counters = instructions();
  const auto ten = [] { NOPS(10); };
  show("before", counters.measure(ten));
  counters.start();
  const int status = std::system("echo 0 >/proc/sys/kernel/perf_user_access");
  show("across", counters.stop());
  show("after", counters.measure(ten));
  show("status", static_cast<std::uint64_t>(status));
}

/// Regions that a competing process keeps interrupting, in their edges too.
void preempted() {
  const pid_t rival = fork();
  if (rival == 0) {
    for (;;) usleep(7);
  }
  auto counters = instructions();
  std::uint64_t wrong = 0;
  std::uint64_t disturbed = 0;
  for (int round = 0; round < 100'000; ++round) {
    const perftally::Count count = counters.measure([] { NOPS(10); }).at(0);
    if (count.flags().has(perftally::Flag::disturbed)) {
      ++disturbed;
    } else if (count.value() != 10 || count.status() != perftally::Status::counted) {
      ++wrong;
    }
  }
  kill(rival, SIGKILL);
  show("wrong", wrong);
  show("disturbed", disturbed);
}

void forked() {
  auto counters = instructions();
  counters.start();
  const pid_t child = _Fork();  // Runs no pthread_atfork handler.
  const Counts across = counters.stop();
  if (child == 0) {
    show("child.across", across);
    show("child.again", counters.measure([] { NOPS(10); }));
    show("child.own", instructions().measure([] { NOPS(10); }));
    return;
  }
  int status = -1;
  waitpid(child, &status, 0);
  show("child.exit", static_cast<std::uint64_t>(status));
  show("parent", counters.measure([] { NOPS(10); }));

  std::fflush(stdout);
  pid_t second = 0;
  const Counts forking = counters.measure([&] { second = _Fork(); });
  show(second == 0 ? "child.body" : "parent.body", forking);
  if (second != 0) waitpid(second, nullptr, 0);
}

void whole_process() {
  std::barrier gate{2};
  std::thread parked{[&] {
    gate.arrive_and_wait();
    spin(1'000'000);
  }};
  auto counters = Counters::open("instructions:u", perftally::Scope::process).value();
  show("empty", counters.measure([] {}));
  counters.start();
  gate.arrive_and_wait();
  parked.join();
  std::thread{[] { spin(2'000'000); }}.join();
  show("all", counters.stop());
}

void from_any_thread() {
  std::optional<Counters> counters;
  std::array<std::binary_semaphore, 3> turns{std::binary_semaphore{0}, std::binary_semaphore{0},
                                             std::binary_semaphore{0}};
  const auto measure = [&](const std::string& name) {
    usleep(1000);  // Until the others are parked.
    show(name, counters->measure([] { NOPS(100); }));
  };
  std::vector<std::thread> pool;
  pool.reserve(turns.size());
  for (auto& turn : turns) {
    pool.emplace_back(
        [&] { turn.acquire(), measure("worker" + std::to_string(&turn - turns.data())); });
  }
  counters = Counters::open("instructions:u,page-faults", perftally::Scope::process).value();
  measure("opener");
  for (std::size_t index = 0; index < pool.size(); ++index)
    turns[index].release(), pool[index].join();
  std::thread{measure, "newcomer"}.join();
}

void nest() {
  const Region outer{"outer"};
  NOPS(100);
  {
    const Region inner{"inner"};
    NOPS(10);
  }
  {
    const Region inner{"inner"};
    NOPS(10);
    const Region empty{"empty"};
  }
  NOPS(1);
}

void show_regions() {
  for (const perftally::RegionCounts& region : perftally::regions()) {
    show(region.name + ".calls", region.calls);
    show(region.name + ".inclusive", region.inclusive);
    show(region.name + ".exclusive", region.exclusive);
  }
}

void named() {
  perftally::configure_regions("instructions:u").value();
  nest();
  std::thread{nest}.join();
  show_regions();
}

[[gnu::noinline]] void nops_under(const char* name) {
  const Region region{name};
  NOPS(7);
}

[[gnu::noinline]] void recurse(int depth) {
  const Region region{"recurse"};
  if (depth > 1) recurse(depth - 1);
}

/// Only a name's second call can take the quick paths, so everything here is repeated.
void named_often() {
  perftally::configure_regions("instructions:u", {.reads = perftally::Reads::user_space}).value();
  for (int round = 0; round < 300; ++round) {
    nest();
    // Names at one address that differ in one byte, for each way of comparing them.
    std::array<char, 32> name{};
    for (const char* text : {"xax", "xbx", "xxxxa", "xxxxb", "xxxxxxxxaxxxxxxxx",
                             "xxxxxxxxbxxxxxxxx", "xxxxxxxxbxxxxxxxx"})
      nops_under(std::strcpy(name.data(), text));  // NOLINT(clang-analyzer-security.*)
    recurse(40);
    perftally_region_begin("c");
    NOPS(5);
    perftally_region_end();
    const Region sleeps{"sleeps"};  // The kernel rewrites the page meanwhile.
    usleep(1);
  }
  show_regions();
}

volatile std::sig_atomic_t handled = 0;

void named_with_signals() {
  perftally::configure_regions("instructions:u", {.reads = perftally::Reads::user_space}).value();
  nest();
  std::signal(SIGALRM, [](int) {
    nops_under("handler");
    handled = handled + 1;
  });
  ualarm(37, 37);
  for (int round = 0; round < 20'000; ++round) nest();
  ualarm(0, 0);
  show("handled", static_cast<std::uint64_t>(handled));
  show_regions();
}

void threads() {
  const auto work = [](const char* name, std::uint64_t rounds) {
    pthread_setname_np(pthread_self(), name);
    for (int turn = 0; turn < 10; ++turn) {
      spin(rounds / 10);
      sched_yield();
    }
  };
  std::thread light{work, "light", 5'000'000};
  std::thread heavy{work, "heavy", 20'000'000};
  light.join();
  heavy.join();
}

void long_spin() { spin(500'000'000); }

}  // namespace

int main(int /*argc*/, char** argv) {  // NOLINT(bugprone-exception-escape)
  const std::map<std::string, void (*)()> scenarios{{"multiplexed", multiplexed},
                                                    {"wrap", wrap},
                                                    {"six_counters", six_counters},
                                                    {"access_withdrawn", access_withdrawn},
                                                    {"preempted", preempted},
                                                    {"forked", forked},
                                                    {"whole_process", whole_process},
                                                    {"from_any_thread", from_any_thread},
                                                    {"named", named},
                                                    {"named_often", named_often},
                                                    {"named_with_signals", named_with_signals},
                                                    {"nest", nest},
                                                    {"threads", threads},
                                                    {"long_spin", long_spin}};
  scenarios.at(argv[1])();
}
