#include "counting/regions/setup.hpp"

#include <algorithm>
#include <atomic>

#include "counting/regions/channel.hpp"
#include "engines/assign/survey.hpp"

namespace perftally::counting {
namespace {

constexpr std::string_view default_events = "instructions,cycles,task-clock,page-faults";

// Never destroyed, because regions may still be entered while the program exits. It is set without
// a lock, because another thread could be holding that lock at a fork.
std::atomic<RegionSetup*> the_setup{nullptr};

bool install(std::unique_ptr<RegionSetup> setup) {
  RegionSetup* none = nullptr;
  return the_setup.compare_exchange_strong(none, setup.get()) && setup.release() != nullptr;
}

void add_missing(std::vector<events::Event>& own, const std::vector<events::Event>& wanted) {
  for (events::Event event : wanted) {
    if (std::ranges::count(own, event.name, &events::Event::name) > 0) continue;
    event.group.reset();
    own.push_back(std::move(event));
  }
}

}  // namespace

Result<std::unique_ptr<RegionSetup>> RegionSetup::create(std::optional<std::string_view> events,
                                                         Options options) {
  events::Machine machine = events::Machine::host();
  os::Kernel& kernel = os::Kernel::host();
  auto resolved = resolve_list(events.value_or(default_events), machine, options.event_dir);
  PERFTALLY_TRY(resolved);
  // An engine that cannot count regions is an error, even if `stat` is about to choose another.
  const EngineDemand demand{TargetKind::region, options.engine};
  PERFTALLY_TRY(assign({}, demand, survey({}, demand, machine, kernel)));
  Engine engine = options.engine;

  std::optional<RegionTable> offered = find_offered_table();
  if (offered) {
    const RegionRequest request = offered->request();
    if (const auto wanted =
            metrics::resolve({.events = request.events, .event_dir = request.event_dir}, machine)) {
      if (events) {
        add_missing(resolved->events, wanted->events);
      } else {
        resolved->events = wanted->events;
      }
    }
    if (request.engine != Engine::automatic) engine = request.engine;
  }
  const pid_t private_to = offered ? 0 : getpid();
  auto table = offered ? Result<RegionTable>{std::move(*offered)} : private_region_table();
  PERFTALLY_TRY(table);
  auto plan = plan_region(*resolved, engine, machine, kernel);
  std::vector<events::Event> all = plan ? plan->events : resolved->events;
  metrics::MetricSet metrics{all, resolved->selection};
  std::unique_ptr<RegionSetup> setup{new RegionSetup{
      std::move(machine), std::move(plan), std::move(all), std::move(metrics), std::move(options),
      std::make_shared<RegionTable>(std::move(*table)), private_to}};
  setup->totals();  // Registers with the table, so the tool knows that the library has run.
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
