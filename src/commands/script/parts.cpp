#include "commands/script/parts.hpp"

#include "perfdata/registers.hpp"

namespace perftally::tool {

const std::string& SampleNames::event(std::size_t index) {
  const std::size_t unknown = recording_.events.size();
  if (index < unknown)
    return spelled_once(events_, index, [&] { return spell_(recording_.events[index].name); });
  return unknown_event_ = spell_("[unknown]");
}

const std::string& SampleNames::member(const perfdata::Sample& sample, std::size_t index) {
  // In a pipe, events arrive as we go.
  for (; events_indexed_ < recording_.events.size(); ++events_indexed_) {
    for (const std::uint64_t id : recording_.events[events_indexed_].ids)
      event_by_id_.emplace(id, events_indexed_);
  }
  if (const auto found = event_by_id_.find(sample.counts[index].id); found != event_by_id_.end())
    return event(found->second);
  const perfdata::RecordedEvent& own = recording_.events[sample.event];
  const bool group = (own.attributes.read_format & PERF_FORMAT_GROUP) != 0;
  return event(group ? own.leader + index : sample.event);
}

const std::string& SampleNames::thread(const std::string& name) {
  const auto [entry, added] = threads_.try_emplace(&name);
  if (added) entry->second = spell_(name);
  return entry->second;
}

const std::string& SampleNames::data_source(std::uint64_t bits,
                                            std::string (*describe)(std::uint64_t)) {
  constexpr std::size_t most = 4096;  // Hardware gives a few dozen.
  if (data_sources_.size() > most) data_sources_.clear();
  const auto [entry, added] = data_sources_.try_emplace(bits);
  if (added) entry->second = describe(bits);
  return entry->second;
}

const std::string& SampleNames::register_name(unsigned number) {
  return spelled_once(registers_, number,
                      [&] { return spell_(perfdata::register_name(recording_.arch, number)); });
}

}  // namespace perftally::tool
