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
  if (limits.no_pmu.empty() || !soft_may_stand_in(events, target)) return Choice{};
  if (const auto& refusal = limits.untranslatable) {
    if (target != TargetKind::command) return Choice{.note = refusal->message()};
    // The command is worth running natively only if the kernel has something to count.
    if (std::ranges::none_of(events, soft::stays_with_kernel)) return *refusal;
    return Choice{.note = refusal->cause};
  }
  if (limits.no_translator) return Choice{.note = limits.no_translator->message()};
  if (target == TargetKind::region)
    return Choice{Engine::soft, limits.no_pmu + ", so the soft engine counts, in user mode"};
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
  Assignment assignment{
      .shares = {{choice->engine}, {Engine::perf}},
      .note = std::move(choice->note),
      .by_cpu = demand.target == TargetKind::cpus || choice->engine == Engine::bpf};
  // If `auto` had no decision to make, the program may still need one for events of its own.
  if (demand.engine != Engine::automatic || demand.needs_translator || !assignment.note.empty())
    assignment.region_engine = choice->engine == Engine::bpf ? Engine::perf : choice->engine;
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

bool soft_may_stand_in(std::span<const events::Event> events, TargetKind target) {
  return target != TargetKind::cpus && target != TargetKind::core && soft::counts_any(events);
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
