#include "commands/serve/serve.hpp"

#include "cli/commands.hpp"
#include "cli/console.hpp"

namespace perftally::tool {
namespace {

constexpr std::int64_t seconds_per_day = 86'400;

Syntax syntax_of(ServeOptions& serve) {
  return {
      .command = "serve",
      .summary =
          "Counts the whole machine, or each of some cgroups, until it is stopped, and "
          "serves the totals to Prometheus at /metrics.",
      .flags = {
          serve.events.events_flag(),
          serve.events.metrics_flag(),
          serve.events.event_dir_flag(),
          engine_flag(serve.engine, "how to count: perf, the default, or bpf"),
          cpus_flag(serve.cpus),
          cgroups_flag(serve.cgroups),
          {0, "sum-cpus", nullptr, "add the CPUs up, for fewer series", set(serve.totals.sum_cpus)},
          {0, "listen", "ADDRESS:PORT", "127.0.0.1:9771 by default; port 0 picks a free one",
           store_parsed(serve.address, Address::parse)},
          {0, "allow", "USERS", "also answer these local users, who may not count; or `all`",
           [&serve](const std::string& list) { return serve.audience.allow(list); }},
          {0, "refresh", "MS", "look for new cgroups this often, and at each scrape; 5000",
           store_number(serve.refresh, 1, 1000 * seconds_per_day)},
          {0, "linger", "SECONDS", "keep a vanished cgroup's or CPU's series this long; 30",
           store_number(serve.totals.linger, 0, seconds_per_day)},
      }};
}

}  // namespace

int serve_command(std::span<char*> arguments) {
  ServeOptions options;
  const auto operands = parse(syntax_of(options), arguments);
  if (!operands) return fail(operands.error());
  return *operands ? exit_status_of(serve(options)) : 0;
}

}  // namespace perftally::tool
