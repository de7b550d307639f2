#include "engines/assign/assign.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "engines/soft/events.hpp"

namespace perftally {
namespace {

struct Choice {
  Engine engine = Engine::perf;
  std::string note;
};

Result<void> check_target_kind(TargetKind target, Engine engine) {
  const auto cannot_count = [&](Errc code, const char* what, const char* fix) {
    return Error{code, fmt::format("the {} engine cannot count {}", to_string(engine), what), fix};
  };
  if (target == TargetKind::cpus && engine != Engine::perf && engine != Engine::bpf)
    return cannot_count(Errc::invalid_argument, "whole CPUs or cgroups", "choose perf or bpf");
  if (target == TargetKind::core && engine != Engine::perf && engine != Engine::direct)
    return cannot_count(Errc::unsupported, "a core", "choose auto, perf or direct");
  if (target == TargetKind::region && (engine == Engine::bpf || engine == Engine::rusage)) {
    return cannot_count(Errc::invalid_argument, "regions of code",
                        "choose auto, perf, soft or direct");
  }
  return {};
}

/// `auto` chooses perf, unless there is no PMU and the soft engine can be used instead.
Result<Choice> choose_automatically(std::span<const events::Event> events, TargetKind target,
                                    const EngineLimits& limits) {
  if (target == TargetKind::cpus || target == TargetKind::core) return Choice{};
  if (limits.no_pmu.empty() || !soft::counts_any(events)) return Choice{};
  if (const auto& refusal = limits.untranslatable) {
    if (target != TargetKind::command) return Choice{.note = refusal->message()};
    // The command is worth running natively only if the kernel has something to count.
    if (std::ranges::none_of(events, soft::stays_with_kernel)) return *refusal;
    return Choice{.note = refusal->cause};
  }
  if (limits.no_translator) return Choice{.note = limits.no_translator->message()};
  if (target == TargetKind::region) {
    const std::string cause = limits.pmu_opens ? limits.no_pmu : "no hardware event opens here";
    return Choice{Engine::soft, cause + ", so the soft engine counts, in user mode"};
  }
  return Choice{Engine::soft, "the soft engine counted user mode, since " + limits.no_pmu};
}

Result<Choice> choose(std::span<const events::Event> events, const EngineDemand& demand,
                      const EngineLimits& limits) {
  const Engine engine = demand.needs_translator ? Engine::soft : demand.engine;
  if (engine == Engine::automatic) return choose_automatically(events, demand.target, limits);
  PERFTALLY_TRY(check_target_kind(demand.target, engine));
  if (engine == Engine::soft && limits.no_translator) return *limits.no_translator;
  if (engine == Engine::soft && limits.untranslatable) return *limits.untranslatable;
  return Choice{engine};
}

/// The direct engine also tries events that the kernel does not offer, since it needs no driver.
bool may_need_a_register(const events::Event& event) {
  if (event.encodings.empty()) return !soft::stays_with_kernel(event);
  return event.encodings.front().kind == events::PmuKind::core;
}

bool takes(Engine engine, const events::Event& event) {
  if (engine == Engine::soft) return soft::tally_index(event).has_value();
  return engine != Engine::direct || may_need_a_register(event);
}

}  // namespace

Result<Assignment> assign(std::vector<events::Event> events, const EngineDemand& demand,
                          const EngineLimits& limits) {
  auto choice = choose(events, demand, limits);
  PERFTALLY_TRY(choice);
  Assignment assignment{{{choice->engine}, {Engine::perf}}, std::move(choice->note)};
  for (std::size_t position = 0; position < events.size(); ++position) {
    events::Event& event = events[position];
    const bool taken = takes(choice->engine, event);
    if (!taken && choice->engine == Engine::soft && !soft::stays_with_kernel(event)) {
      // The PMU would count the translator's code, and not the program's.
      event.unavailable = soft::why_uncounted(event);
      event.encodings.clear();
    }
    EngineShare& share = assignment.shares[taken ? 0 : 1];
    share.events.push_back(std::move(event));
    share.positions.push_back(position);
  }
  if (assignment.shares.back().events.empty()) assignment.shares.pop_back();
  return assignment;
}

Engine engine_for_regions(const EngineDemand& demand, const EngineLimits& limits) {
  const bool stands_in = !limits.no_pmu.empty() && !limits.no_translator;
  if (demand.needs_translator || (demand.engine == Engine::automatic && stands_in))
    return Engine::soft;
  return demand.engine == Engine::bpf ? Engine::perf : demand.engine;
}

Result<Engine> parse_engine(std::string_view name) {
  for (const Engine engine :
       {Engine::automatic, Engine::perf, Engine::soft, Engine::direct, Engine::bpf}) {
    if (equal_ignoring_case(name, to_string(engine))) return engine;
  }
  return Error{Errc::invalid_argument, fmt::format("this build has no engine '{}' to choose", name),
               "choose auto, perf, soft, direct or bpf"};
}

}  // namespace perftally
