#include "engines/direct/session.hpp"

#include <algorithm>

#include "events/catalog.hpp"

namespace perftally::direct {
namespace {

bool is_core_event(const events::Event& event) {
  return !event.encodings.empty() && event.encodings.front().kind == events::PmuKind::core;
}

/// `catalog` describes the bare core, which may have events that the host's kernel cannot count.
bool needs_counter(const events::Event& event, const events::Catalog& catalog) {
  if (!event.encodings.empty()) return is_core_event(event);
  return event.missing_pmu == events::MissingPmu::core ||
         is_core_event(catalog.find(event.spelling).value_or(events::Event{}));
}

/// Finds the core's raw code for an event, which may have been resolved to a generic kernel event.
events::Event resolve_again(events::Event event, const events::Catalog& catalog) {
  const auto again = catalog.resolve(event.spelling);
  event.encodings.clear();
  event.partial = false;
  event.unavailable = again ? "this type of core has no such event" : again.error().message();
  for (const events::Event& raw : again ? *again : std::vector<events::Event>{}) {
    if (raw.name != event.name) continue;
    event.encodings = raw.encodings;
    event.unavailable = raw.unavailable;
    event.proxy = raw.proxy;
  }
  return event;
}

OpenEvent describe(events::Event event, bool not_hardware) {
  const auto label = std::make_shared<const EventLabel>(
      EventLabel{.event = event.name,
                 .counted_as = event.counted_as(event.modifiers),
                 .unit = event.unit,
                 .scale = event.scale,
                 .engine = not_hardware ? Engine::perf : Engine::direct});
  const Flags flags = event.proxy ? Flag::proxy : Flags{};
  return {.event = std::move(event), .label = label, .not_hardware = not_hardware, .flags = flags};
}

}  // namespace

Result<Session> Session::open(std::span<const events::Event> events, const std::string& event_dir,
                              std::unique_ptr<PmuAccess> access) {
  const events::Machine core = machine_of(access->layout());
  const auto catalog = events::Catalog::open(core, {.event_dir = event_dir});
  PERFTALLY_TRY(catalog);

  Session session;
  session.access_ = std::move(access);
  for (const events::Event& event : events) {
    const bool ours = needs_counter(event, *catalog);
    session.events_.push_back(describe(ours ? resolve_again(event, *catalog) : event, !ours));
  }
  PERFTALLY_TRY(session.claim());
  return session;
}

Result<void> Session::claim() {
  std::vector<pmu_request> requests;
  std::vector<OpenEvent*> askers;
  for (OpenEvent& open : events_) {
    if (open.not_hardware) {
      open.unavailable = open.event.unavailable;
    } else if (const auto config = config_of(open.event, access_->layout())) {
      requests.push_back({.config = *config, .shared = 1});
      askers.push_back(&open);
    } else {
      open.unavailable = config.error().message();
    }
  }
  if (requests.empty()) return {};
  PERFTALLY_TRY(access_->check_claims());
  PERFTALLY_TRY(access_->claim(requests));

  for (std::size_t index = 0; index < requests.size(); ++index) {
    if (requests[index].counter < 0) {
      askers[index]->unavailable = access_->refusal(requests[index]).message();
      continue;
    }
    const auto counter = static_cast<unsigned>(requests[index].counter);
    if (std::ranges::count(counters_, counter) == 0) counters_.push_back(counter);
    askers[index]->place = std::ranges::find(counters_, counter) - counters_.begin();
    if ((access_->layout().traits & PMU_UNDER_HYPERVISOR) == 0) continue;
    const auto count = access_->read(counter);
    askers[index]->unproven = !count || *count == PMU_UNPROVEN_COUNT;
  }
  return {};
}

std::vector<CountedEvent> Session::counted_events() const {
  std::vector<CountedEvent> all;
  all.reserve(events_.size());
  for (const OpenEvent& open : events_) {
    CountedEvent& counted = all.emplace_back();
    counted.label = open.label;
    counted.traits = {
        .unavailable = open.unavailable, .flags = open.flags, .doubts_zero = open.unproven};
    counted.event = open.event;
    counted.event.encodings.clear();  // They are for the bare core, not for the host's PMUs.
  }
  return all;
}

std::uint64_t Session::reprogrammed() const {
  CounterSet ours = 0;
  for (const unsigned counter : counters_) ours |= PMU_BIT(counter);
  const CounterSet lost = ours == 0 ? 0 : ours & ~access_->intact(ours);
  std::uint64_t places = 0;
  for (std::size_t place = 0; place < counters_.size(); ++place) {
    if ((lost & PMU_BIT(counters_[place])) != 0) places |= PMU_BIT(place);
  }
  return places;
}

}  // namespace perftally::direct
