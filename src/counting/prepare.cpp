#include "counting/prepare.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "events/catalog.hpp"

namespace perftally::counting {
namespace {

Error no_such_engine(std::string_view name) {
  return {.code = Errc::invalid_argument,
          .cause = fmt::format("this build has no engine '{}' to choose", name),
          .fix = "choose auto or perf"};
}

}  // namespace

events::Plan plan_resolved(std::vector<events::Event> events, const events::Machine& machine) {
  const auto affinities = metrics::MetricSet{events}.affinities();
  return events::plan_groups(std::move(events), machine, affinities);
}

Result<events::Plan> plan_events(std::string_view list, const events::Machine& machine,
                                 const std::string& event_dir) {
  const auto catalog = events::Catalog::open(machine, {.event_dir = event_dir});
  PERFTALLY_TRY(catalog);
  auto resolved = catalog->resolve(list);
  PERFTALLY_TRY(resolved);
  return plan_resolved(std::move(*resolved), machine);
}

metrics::MetricSet metrics_of(const perf::Layout& layout) {
  std::vector<events::Event> opened;
  for (const perf::OpenEvent& open : layout.events) opened.push_back(open.event);
  return metrics::MetricSet{opened};
}

Result<Engine> parse_engine(std::string_view name) {
  for (const Engine engine : {Engine::automatic, Engine::perf}) {
    if (equal_ignoring_case(name, to_string(engine))) return engine;
  }
  return no_such_engine(name);
}

Result<Engine> choose_engine(Engine wanted) {
  if (wanted == Engine::automatic || wanted == Engine::perf) return Engine::perf;
  return no_such_engine(to_string(wanted));
}

}  // namespace perftally::counting
