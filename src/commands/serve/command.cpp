// `perftally serve`: counts continuously, and exports the totals over HTTP for Prometheus.
#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/event_flags.hpp"
#include "commands/serve/address.hpp"
#include "commands/serve/audience.hpp"
#include "commands/serve/http_server.hpp"
#include "commands/serve/totals.hpp"
#include "engines/assign/assign.hpp"
#include "launch/process_state.hpp"
#include "measure/cpus/meter_target.hpp"
#include "measure/cpus/open_meter.hpp"
#include "metrics/selection.hpp"
#include "os/files/output_file.hpp"

namespace perftally::tool {
namespace {

struct ServeOptions {
  EventFlags events;
  Engine engine = Engine::automatic;
  os::CpuList cpus;
  std::string cgroups;  ///< The list of --for-each-cgroup.
  Address address;
  Audience audience;
  TotalsOptions totals;
  /// The counters are read this often between scrapes. Each read also finds new cgroups.
  std::chrono::milliseconds refresh{5000};
};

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

/// Four hardware events, which most CPUs can count at once.
constexpr const char* default_events =
    "cpu-clock,context-switches,cycles,instructions,branch-misses,llc-misses";

constexpr const char* front_page =
    "<!DOCTYPE html>\n<title>perftally</title>\n<h1>perftally</h1>\n"
    "<p>This machine's event counts, for Prometheus: <a href=\"metrics\">metrics</a>\n";

void log_note(const std::string& note) {
  // A log that cannot be written is no reason to stop counting.
  static_cast<void>(
      os::write_all(STDERR_FILENO, fmt::format("perftally: {}\n", printable(note)), "the log"));
}

/// Fails if no event can be counted, since such an exporter would wrongly look healthy.
Result<void> check_events(const Totals& totals) {
  bool counts = false;
  for (const ExportedEvent& event : totals.events()) {
    const std::string& reason = event.traits.unavailable;
    if (reason.empty()) {
      counts = true;
    } else {
      log_note(fmt::format("{} is unavailable: {}", event.label->event, reason));
    }
  }
  if (counts) return {};
  return Error{Errc::unsupported, "none of the events can be counted here",
               "add one that can, such as cpu-clock; see `perftally list`"};
}

/// Prometheus shows only the status of a refusal, so the reason goes to the log too, once.
auto access_check(Audience audience, const Address& address) {
  constexpr std::size_t most_logged = 100;
  audience.other_machines = !address.is_loopback();
  return [audience, logged = std::set<std::string>{}](int connection) mutable {
    Result<void> admitted = audience.admit(identify_peer(connection), {});
    if (!admitted && logged.size() < most_logged && logged.insert(admitted.error().cause).second)
      log_note("refused a request: " + admitted.error().message());
    return admitted;
  };
}

Result<void> answer_scrapes(const Listener& listener, CpuMeter& meter, ProcessState& state,
                            const ServeOptions& options) {
  auto totals = Totals::of(meter.events(), options.totals);
  PERFTALLY_TRY(totals);
  PERFTALLY_TRY(check_events(*totals));
  const auto read = [&] {
    const Sweep sweep = meter.read();
    for (const std::string& note : sweep.notes) log_note(note);
    totals->add(sweep);
  };
  const auto scrape = [&] {
    read();
    totals->mark_scraped();
    return prometheus(*totals);
  };
  read();
  PERFTALLY_TRY(print(fmt::format("Serving http://{}/metrics\n", listener.address.text())));
  return serve_http(
      listener.socket,
      {.pages = {{"/metrics", "text/plain; version=0.0.4; charset=utf-8", scrape},
                 {"/", "text/html; charset=utf-8", [] { return std::string{front_page}; }}},
       .admit = access_check(options.audience, listener.address),
       .tick = options.refresh,
       .on_tick = read,
       .alarm = state.signals(),
       .should_stop = [&] { return state.next_interruption().has_value(); }});
}

/// Serves until a signal asks the tool to stop.
Result<void> serve(const ServeOptions& options) {
  EventFlags asked = options.events;
  if (asked.events.empty() && asked.metrics.empty()) asked.events = default_events;
  const auto list = asked.event_list();
  PERFTALLY_TRY(list);
  const events::Machine machine = events::Machine::host();
  const auto resolved = metrics::resolve({.events = *list, .event_dir = asked.event_dir}, machine);
  PERFTALLY_TRY(resolved);
  const auto assigned =
      assign(resolved->events, {.target = TargetKind::cpus, .engine = options.engine});
  PERFTALLY_TRY(assigned);
  const events::Plan plan = metrics::plan_for_metrics(assigned->shares.front().events, machine);
  const auto target = meter_target(options.cpus, options.cgroups, machine.files);
  PERFTALLY_TRY(target);
  auto state = ProcessState::take_over();
  PERFTALLY_TRY(state);

  const auto listener = listen_on(options.address);
  PERFTALLY_TRY(listener);
  if (const auto warning = listener->address.warning()) log_note("warning: " + *warning);
  const auto meter = open_meter(assigned->engine(), plan, *target, machine);
  PERFTALLY_TRY(meter);
  if (target->cgroups) {
    for (const std::string& item : target->cgroups->unmatched())
      log_note(fmt::format("no cgroup matches '{}' yet", item));
  }
  return answer_scrapes(*listener, **meter, *state, options);
}

}  // namespace

int serve_command(std::span<char*> arguments) {
  ServeOptions options;
  const auto operands = parse(syntax_of(options), arguments);
  if (!operands) return fail(operands.error());
  return *operands ? exit_status_of(serve(options)) : 0;
}

}  // namespace perftally::tool
