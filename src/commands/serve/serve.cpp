#include "commands/serve/serve.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/console.hpp"
#include "commands/serve/http_server.hpp"
#include "commands/serve/prometheus.hpp"
#include "engines/assign/assign.hpp"
#include "launch/process_state.hpp"
#include "measure/cpus/meter_choice.hpp"
#include "measure/cpus/meter_target.hpp"
#include "metrics/selection.hpp"
#include "os/files/output_file.hpp"

namespace perftally::tool {
namespace {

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

}  // namespace

Result<void> serve(const ServeOptions& options) {
  EventFlags asked = options.events;
  if (asked.events.empty() && asked.metrics.empty()) asked.events = default_events;
  const auto list = asked.event_list();
  PERFTALLY_TRY(list);
  const events::Machine machine = events::Machine::host();
  const auto resolved = metrics::resolve({.events = *list, .event_dir = asked.event_dir}, machine);
  PERFTALLY_TRY(resolved);
  const auto assigned =
      assign(resolved->events, {.subject = Subject::cpus, .engine = options.engine});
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

}  // namespace perftally::tool
