// Parses the input as a list of events, then resolves and plans it for made-up machines.
#include <algorithm>

#include "base/text.hpp"
#include "events/catalog.hpp"
#include "events/names/syntax.hpp"
#include "events/planning/plan.hpp"
#include "events/snapshot.hpp"
#include "fuzz/target.hpp"

namespace perftally::fuzz {
namespace {

using namespace events;

bool has_wrong_name(const Catalog& catalog, std::string_view list) {
  const auto specs = parse_event_list(list);
  const auto is_wrong = [&](const EventSpec& spec) { return !catalog.find(spec.text); };
  return specs && std::ranges::any_of(*specs, is_wrong);
}

bool resolves_on(const Machine& machine, std::string_view list) {
  const Catalog catalog = Catalog::open(machine).value();
  // Looking for names to suggest is slow, so only some of the wrong lists get that far.
  if (list.size() % 32 != 31 && has_wrong_name(catalog, list)) return false;
  const auto found = catalog.resolve(list);
  if (!found) {
    const std::string message = found.error().message();
    require(printable(message) == message, "an error cannot drive a terminal");
    return false;
  }
  require(found->size() <= max_events, "the number of events is limited");
  const Plan plan = plan_groups(*found, machine);
  for (const Group& group : plan.groups) {
    require(!group.members.empty(), "a group has a leader");
    for (const Member& member : group.members) {
      require(member.event < plan.events.size(), "a group's members exist");
    }
  }
  return true;
}

}  // namespace

bool try_input(std::string_view input) {
  static const Machine hybrid = Machine::from_cpuid_dump(MACHINES "/hybrid.txt").value();
  static const Machine amd = Machine::from_cpuid_dump(MACHINES "/zen4.txt").value();
  static const Machine arm = perftally::events::fixtures::snapshot(MACHINES "/arm");
  bool accepted = false;
  for (const Machine* machine : {&hybrid, &amd, &arm}) accepted |= resolves_on(*machine, input);
  return accepted;
}

std::vector<std::string> seeds() {
  return {"cycles,instructions:u,task-clock,page-faults:k,duration_time",
          "{cycles:ppp,branch-misses}:u,{L1-dcache-load-misses,r1c2}",
          "cpu/event=0x3c,umask=1,edge,cmask=2,name='a,b',period=1000/uk",
          "cpu_atom/cycles/,cpu_core/config=0xc0,config1=3/:D",
          "armv8_pmuv3/inst_retired/,armv8_pmuv3/event=0x11/",
          "mem:0x1000/8:rw,software/config=2/,cycles/period=9/",
          "sched:sched_switch,sched:*"};
}

}  // namespace perftally::fuzz
