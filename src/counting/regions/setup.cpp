#include "counting/regions/setup.hpp"

#include <algorithm>
#include <atomic>

#include "counting/prepare.hpp"
#include "counting/region_metrics.hpp"
#include "counting/regions/channel.hpp"

namespace perftally::counting {
namespace {

constexpr std::string_view default_events = "instructions,cycles,task-clock,page-faults";

// Never destroyed, since regions may still be entered while the program exits; and set without
// a lock, since a fork could catch another thread holding one.
std::atomic<RegionSetup*> the_setup{nullptr};

bool install(std::unique_ptr<RegionSetup> setup) {
  RegionSetup* none = nullptr;
  return the_setup.compare_exchange_strong(none, setup.get()) && setup.release() != nullptr;
}

/// `own` with those events of `wanted` that it lacks.
events::Plan united(events::Plan own, const events::Plan& wanted, const events::Machine& machine,
                    const metrics::Selection& selection) {
  std::vector<events::Event> all = std::move(own.events);
  for (events::Event event : wanted.events) {
    if (std::ranges::count(all, event.name, &events::Event::name) > 0) continue;
    event.group.reset();
    all.push_back(std::move(event));
  }
  return plan_resolved(std::move(all), machine, selection);
}

}  // namespace

Result<std::unique_ptr<RegionSetup>> RegionSetup::create(std::optional<std::string_view> events,
                                                         Options options) {
  events::Machine machine = events::Machine::host();
  auto planned = plan_list(events.value_or(default_events), machine, options.event_dir);
  PERFTALLY_TRY(planned);
  events::Plan& plan = planned->plan;
  PERFTALLY_TRY(choose_engine(options.engine, plan, machine, os::Kernel::host()));

  std::optional<RegionTable> offered = find_offered_table();
  if (offered) {
    const RegionRequest request = offered->request();
    if (auto wanted = plan_events(request.events, machine, request.event_dir)) {
      plan = events ? united(std::move(plan), *wanted, machine, planned->selection)
                    : std::move(*wanted);
    }
    if (request.engine != Engine::automatic) options.engine = request.engine;
  }
  const pid_t private_to = offered ? 0 : getpid();
  auto table = offered ? Result<RegionTable>{std::move(*offered)} : private_region_table();
  PERFTALLY_TRY(table);
  metrics::MetricSet metrics{plan.events, planned->selection};
  std::unique_ptr<RegionSetup> setup{
      new RegionSetup{std::move(machine), std::move(plan), std::move(metrics), std::move(options),
                      std::make_shared<RegionTable>(std::move(*table)), private_to}};
  setup->totals();  // Tells the tool that its count includes work of ours.
  return setup;
}

RegionSetup* RegionSetup::peek() { return the_setup; }

RegionSetup* RegionSetup::get() {
  if (peek() == nullptr) {
    if (auto setup = create(std::nullopt, {})) install(std::move(*setup));
  }
  return peek();
}

Result<void> RegionSetup::configure(std::string_view events, const Options& options) {
  if (options.scope != Scope::thread) {
    return Error{Errc::invalid_argument, "a named region counts its own thread",
                 "leave the scope at the thread, or use Counters"};
  }
  auto setup = create(events, options);
  PERFTALLY_TRY(setup);
  if (install(std::move(*setup))) return {};
  return Error{Errc::invalid_argument, "the events of named regions are already chosen",
               "configure them once, before the first region"};
}

ProcessTotals& RegionSetup::totals() {
  return per_process.get([&] {
    std::shared_ptr<RegionTable> table = first_table;
    // The children of a server would otherwise fill their parent's table.
    if (private_to != 0 && private_to != getpid()) {
      if (auto own = private_region_table()) table = std::make_shared<RegionTable>(std::move(*own));
    }
    return ProcessTotals{table, {.number = table->new_owner()}};
  });
}

}  // namespace perftally::counting
