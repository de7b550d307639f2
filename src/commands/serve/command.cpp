#include "commands/serve/serve.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/event_flags.hpp"
#include "commands/serve/prometheus.hpp"
#include "os/files/output_file.hpp"

namespace perftally::tool {
namespace {

/// Four hardware events, which most CPUs can count at once.
constexpr const char* default_events =
    "cpu-clock,context-switches,cycles,instructions,branch-misses,llc-misses";

template <class Duration>
CliFlag::Handler duration(Duration& target, std::int64_t least) {
  return [&target, least](const std::string& text) -> Result<void> {
    const auto parsed = whole_number(text, least, Duration{std::chrono::hours{24}}.count());
    PERFTALLY_TRY(parsed);
    target = Duration{*parsed};
    return {};
  };
}

CliFlag::Handler address(Address& target) {
  return [&target](const std::string& text) -> Result<void> {
    auto parsed = Address::parse(text);
    PERFTALLY_TRY(parsed);
    target = std::move(*parsed);
    return {};
  };
}

Syntax syntax_of(EventFlags& events, ServeOptions& serve) {
  return {
      .command = "serve",
      .summary =
          "Counts the whole machine, or each of some cgroups, until it is stopped, and "
          "serves the totals to Prometheus at /metrics.",
      .flags = {
          events.events_flag(),
          events.metrics_flag(),
          events.event_dir_flag(),
          engine_flag(serve.engine, "how to count: perf, the default, or bpf"),
          cpus_flag(serve.cpus),
          cgroups_flag(serve.cgroups),
          {0, "sum-cpus", nullptr, "add the CPUs up, for fewer series", set(serve.totals.sum_cpus)},
          {0, "listen", "ADDRESS:PORT", "127.0.0.1:9771 by default; port 0 picks a free one",
           address(serve.address)},
          {0, "allow", "USERS", "also answer these local users, who may not count; or `all`",
           [&serve](const std::string& list) { return serve.audience.allow(list); }},
          {0, "refresh", "MS", "look for new cgroups this often, and at each scrape; 5000",
           duration(serve.refresh, 1)},
          {0, "linger", "SECONDS", "keep a vanished cgroup's or CPU's series this long; 30",
           duration(serve.totals.linger, 0)},
      }};
}

void log(const std::string& note) {
  // A log that cannot be written is no reason to stop counting.
  static_cast<void>(
      os::write_all(STDERR_FILENO, fmt::format("perftally: {}\n", printable(note)), "the log"));
}

Result<void> announce(const Address& address) {
  return print(fmt::format("Serving http://{}/metrics\n", address.text()));
}

}  // namespace

int serve_command(std::span<char*> arguments) {
  EventFlags events;
  ServeOptions options;
  const auto operands = parse(syntax_of(events, options), arguments);
  if (!operands) return fail(operands.error());
  if (!*operands) return 0;

  if (events.events.empty() && events.metrics.empty()) events.events = default_events;
  auto list = events.event_list();
  if (!list) return fail(list.error());
  options.events = std::move(*list);
  options.event_dir = events.event_dir;
  const auto served = serve(options, {.on_ready = announce, .on_note = log, .render = prometheus});
  return served ? 0 : fail(served.error());
}

}  // namespace perftally::tool
