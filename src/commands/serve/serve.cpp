#include "commands/serve/serve.hpp"

#include <fmt/core.h>

#include "commands/serve/http_server.hpp"
#include "counting/prepare.hpp"
#include "launch/process_state.hpp"
#include "measure/cpus/meter_choice.hpp"
#include "measure/cpus/meter_target.hpp"

namespace perftally::tool {
namespace {

constexpr const char* front_page =
    "<!DOCTYPE html>\n<title>perftally</title>\n<h1>perftally</h1>\n"
    "<p>This machine's event counts, for Prometheus: <a href=\"metrics\">metrics</a>\n";

/// With nothing to count, an exporter would only look healthy.
Result<void> check_events(const Totals& totals, const ServeOutput& output) {
  bool counts = false;
  for (const ExportedEvent& event : totals.events()) {
    const std::string& reason = event.traits.unavailable;
    if (reason.empty()) {
      counts = true;
    } else {
      output.on_note(fmt::format("{} is unavailable: {}", event.label->event, reason));
    }
  }
  if (counts) return {};
  return Error{Errc::unsupported, "none of the events can be counted here",
               "add one that can, such as cpu-clock; see `perftally list`"};
}

/// Prometheus shows only the status of a refusal, so the reason goes to the log too, once.
auto access_check(Audience audience, const Address& address, const ServeOutput& output) {
  constexpr std::size_t most_logged = 100;
  audience.other_machines = !address.is_loopback();
  return [audience, &output, logged = std::set<std::string>{}](int connection) mutable {
    Result<void> admitted = audience.admit(identify_peer(connection), {});
    if (!admitted && logged.size() < most_logged && logged.insert(admitted.error().cause).second)
      output.on_note("refused a request: " + admitted.error().message());
    return admitted;
  };
}

Result<void> answer_scrapes(const Listener& listener, CpuMeter& meter, ProcessState& state,
                            const ServeOptions& options, const ServeOutput& output) {
  auto totals = Totals::of(meter.events(), options.totals);
  PERFTALLY_TRY(totals);
  PERFTALLY_TRY(check_events(*totals, output));
  const auto read = [&] {
    const Sweep sweep = meter.read();
    for (const std::string& note : sweep.notes) output.on_note(note);
    totals->add(sweep);
  };
  const auto scrape = [&] {
    read();
    totals->mark_scraped();
    return output.render(*totals);
  };
  read();
  PERFTALLY_TRY(output.on_ready(listener.address));
  return serve_http(
      listener.socket,
      {.pages = {{"/metrics", "text/plain; version=0.0.4; charset=utf-8", scrape},
                 {"/", "text/html; charset=utf-8", [] { return std::string{front_page}; }}},
       .admit = access_check(options.audience, listener.address, output),
       .tick = options.refresh,
       .on_tick = read,
       .alarm = state.signals(),
       .should_stop = [&] { return state.next_interruption().has_value(); }});
}

}  // namespace

Result<void> serve(const ServeOptions& options, const ServeOutput& output) {
  const events::Machine machine = events::Machine::host();
  const auto plan = counting::plan_events(options.events, machine, options.event_dir);
  PERFTALLY_TRY(plan);
  const auto target = meter_target(options.cpus, options.cgroups, machine.files);
  PERFTALLY_TRY(target);
  auto state = ProcessState::take_over();
  PERFTALLY_TRY(state);

  const auto listener = listen_on(options.address);
  PERFTALLY_TRY(listener);
  if (const auto warning = listener->address.warning()) output.on_note("warning: " + *warning);
  const auto meter = open_meter(options.engine, *plan, *target, machine);
  PERFTALLY_TRY(meter);
  if (target->cgroups) {
    for (const std::string& item : target->cgroups->unmatched())
      output.on_note(fmt::format("no cgroup matches '{}' yet", item));
  }
  return answer_scrapes(*listener, **meter, *state, options, output);
}

}  // namespace perftally::tool
