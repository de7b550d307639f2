#include "commands/script/sample_writer.hpp"

#include "perfdata/registers.hpp"

namespace perftally::tool {

const std::string& SampleNames::event(std::size_t index) {
  const std::size_t unknown = recording_.events.size();
  if (index < unknown)
    return cached_text(events_, index, [&] { return escape_(recording_.events[index].name); });
  return unknown_event_ = escape_("[unknown]");
}

const std::string& SampleNames::member(const perfdata::Sample& sample, std::size_t index) {
  if (const auto found = recording_.event_with(sample.counts[index].id)) return event(*found);
  const perfdata::RecordedEvent& own = recording_.events[sample.event];
  const bool group = (own.attributes.read_format & PERF_FORMAT_GROUP) != 0;
  return event(group ? own.leader + index : sample.event);
}

const std::string& SampleNames::thread(const std::string& name) {
  const auto [entry, added] = threads_.try_emplace(&name);
  if (added) entry->second = escape_(name);
  return entry->second;
}

const std::string& SampleNames::data_source(std::uint64_t bits,
                                            std::string (*describe)(std::uint64_t)) {
  constexpr std::size_t most = 4096;  // Real hardware produces a few dozen distinct values.
  if (data_sources_.size() > most) data_sources_.clear();
  const auto [entry, added] = data_sources_.try_emplace(bits);
  if (added) entry->second = describe(bits);
  return entry->second;
}

const std::string& SampleNames::register_name(unsigned number) {
  return cached_text(registers_, number,
                     [&] { return escape_(perfdata::register_name(recording_.arch, number)); });
}

}  // namespace perftally::tool
