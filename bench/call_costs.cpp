// The CPU time of each call of the C and C++ interfaces, on a small and a large input.
// Usage: call_costs small|large DIRECTORY. Prints a line for each call: its name, a tab, and
// nanoseconds. The events are the kernel's own, so that no PMU is needed.

#include <linux/perf_event.h>
#include <perftally/perftally.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <ctime>
#include <perftally/perftally.hpp>
#include <perftally/sampler.hpp>
#include <sstream>
#include <thread>

namespace {

using perftally::Counters;
using perftally::keep;

struct Input {
  int events = 0;
  int names = 0;
  double sampled_ns = 0;

  /// The last event is the one that is looked up by name.
  [[nodiscard]] std::string event_list() const {
    std::string list;
    for (int event = 2; event < events; ++event) list += "minor-faults:u,";
    return list + "task-clock,page-faults:u";
  }
};

double cpu_ns() {
  timespec now{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) * 1e9 + static_cast<double>(now.tv_nsec);
}

void show(const char* name, double ns) { std::printf("%s\t%.0f\n", name, ns); }

/// The least of five loops, each of which takes at least 2 ms.
template <class Call>
void time_call(const char* name, const Call& call) {
  const auto loop = [&](long calls) {
    const double start = cpu_ns();
    for (long done = 0; done < calls; ++done) call();
    return cpu_ns() - start;
  };
  call();
  long calls = 1;
  double least = loop(calls);
  while (least < 2e6) least = loop(calls *= 2);
  for (int attempt = 1; attempt < 5; ++attempt) least = std::min(least, loop(calls));
  show(name, least / static_cast<double>(calls));
}

/// The least that any library can do: one group, opened and read with bare system calls.
void bare_system_calls(const Input& input) {
  std::vector<int> group;
  const auto open_group = [&] {
    perf_event_attr attributes{.type = PERF_TYPE_SOFTWARE,
                               .size = sizeof attributes,
                               .config = PERF_COUNT_SW_PAGE_FAULTS,
                               .read_format = PERF_FORMAT_GROUP,
                               .exclude_kernel = 1};
    for (int event = 0; event < input.events; ++event) {
      const int leader = group.empty() ? -1 : group.front();
      group.push_back(
          static_cast<int>(syscall(SYS_perf_event_open, &attributes, 0, -1, leader, 0)));
    }
  };
  const auto close_group = [&] {
    for (const int fd : std::exchange(group, {})) close(fd);
  };
  time_call("bare open", [&] { open_group(), close_group(); });
  open_group();
  std::array<std::uint64_t, 64> values{};
  const auto read_group = [&] { keep(read(group.front(), values.data(), sizeof values)); };
  time_call("bare pair", [&] { read_group(), read_group(); });
  close_group();
}

void counters_in_cpp(const Input& input) {
  const std::string events = input.event_list();
  auto counters = Counters::open(events).value();
  time_call("Counters::open and closing", [&] { keep(Counters::open(events).value()); });
  time_call("  with a metric", [&] { keep(Counters::open(events + ",ipc").value()); });
  time_call("start and stop", [&] {
    counters.start();
    keep(counters.stop());
  });
  time_call("measure", [&] { keep(counters.measure([] {})); });
  time_call("notes", [&] { keep(counters.notes()); });

  const perftally::Counts counts = counters.measure([] {});
  time_call("Counts::at", [&] { keep(counts.at(counts.size() - 1).value()); });
  time_call("Counts::operator[]", [&] { keep(counts["page-faults:u"].value()); });
  time_call("Counts::per", [&] { keep(counts.per(10)["page-faults:u"].value()); });
  time_call("Counts::metric", [&] { keep(counts.metric("ipc").value()); });
  time_call("Counts::metrics", [&] { keep(counts.metrics()); });
  time_call("printing Counts", [&] { keep(std::ostringstream{} << counts); });
}

void counters_in_c(const Input& input) {
  const std::string events = input.event_list();
  perftally_counters* counters = perftally_open(events.c_str(), nullptr, nullptr);
  time_call("perftally_open and _close",
            [&] { perftally_close(perftally_open(events.c_str(), nullptr, nullptr)); });
  time_call("perftally_start and _stop", [&] {
    perftally_start(counters);
    perftally_stop(counters);
  });
  const auto measure = [&] {
    perftally_measure(
        counters, [](void*) {}, nullptr);
  };
  time_call("perftally_measure", measure);
  perftally_count count{sizeof count};
  perftally_metric metric{sizeof metric};
  time_call("  and _get_metric", [&] { measure(), perftally_get_metric(counters, 0, &metric); });
  time_call("  and _find_metric",
            [&] { measure(), perftally_find_metric(counters, "ipc", &metric); });
  time_call("perftally_get",
            [&] { perftally_get(counters, perftally_size(counters) - 1, &count); });
  time_call("perftally_find", [&] { perftally_find(counters, "page-faults:u", &count); });
  perftally_close(counters);
}

void named_regions(const Input& input) {
  const double start = cpu_ns();
  perftally::configure_regions(Input{.events = 2}.event_list()).value();
  show("configure_regions", cpu_ns() - start);

  std::vector<std::string> names;
  for (int name = 0; name < input.names; ++name) {
    const perftally::Region region{names.emplace_back("region " + std::to_string(name))};
  }
  std::size_t turn = 0;
  const auto next_name = [&] { return names[turn++ % names.size()].c_str(); };
  time_call("Region", [&] { const perftally::Region region{next_name()}; });
  time_call("  a new thread's first",
            [&] { std::thread{[&] { const perftally::Region region{next_name()}; }}.join(); });
  time_call("perftally_region_begin and _end", [&] {
    perftally_region_begin(next_name());
    perftally_region_end();
  });
  time_call("regions", [] { keep(perftally::regions()); });
  time_call("perftally_regions_read and _free",
            [] { perftally_regions_free(perftally_regions_read()); });
  perftally_regions* all = perftally_regions_read();
  perftally_region region{sizeof region};
  perftally_count count{sizeof count};
  time_call("perftally_regions_get and _count", [&] {
    perftally_regions_get(all, names.size() - 1, &region);
    perftally_regions_count(all, names.size() - 1, 0, &count, &count);
  });
  perftally_regions_free(all);
}

void sampler(const Input& input, const std::string& directory) {
  using perftally::Sample;
  const auto open = [] {
    return perftally::Sampler::open("cpu-clock:u", {.period = 50'000}).value();
  };
  auto sampling = open();
  time_call("Sampler::open and closing", [&] { keep(open()); });
  time_call("Sampler::start and stop", [&] { keep(sampling.measure([] {}).value()); });
  const auto spin = [&, end = cpu_ns() + input.sampled_ns] {
    while (cpu_ns() < end) {
      for (int round = 0; round < 10'000; ++round) keep(round);
    }
  };
  const auto samples = sampling.measure(spin).value();
  time_call("Samples::visit",
            [&] { samples.visit([](const Sample& one) { keep(one.ip()); }).value(); });
  time_call("  with function names",
            [&] { samples.visit([](const Sample& one) { keep(one.function()); }).value(); });
  time_call("Samples::save", [&] { samples.save(directory + "/samples.data").value(); });
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (argc != 3) return 2;
  const Input input = argv[1] == std::string{"large"} ? Input{32, 10'000, 5e8} : Input{2, 1, 5e6};
  bare_system_calls(input);
  counters_in_cpp(input);
  counters_in_c(input);
  named_regions(input);
  sampler(input, argv[2]);
}
