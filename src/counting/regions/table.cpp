#include "counting/regions/table.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <unordered_map>

#include "counting/count_source.hpp"

namespace perftally::counting {
namespace {

using namespace region_format;
constexpr auto relaxed = std::memory_order_relaxed;

/// Lies just before an entry's header. Only the process that owns the entry uses it.
struct IndexNode {
  std::array<Word, 4> children;  ///< The index is a trie over the name's hash.
  std::atomic<bool> claimed;
};

IndexNode& node_of(const EntryView& entry) {
  return reinterpret_cast<IndexNode*>(entry.header)[-1];
}

bool is_entry_of(const EntryView& entry, std::string_view name, const RegionEvents& events) {
  const std::size_t name_at = sizeof(std::uint32_t);
  return entry.text.size() == name_at + name.size() + events.text.size() &&
         entry.text.substr(name_at).starts_with(name) && entry.text.ends_with(events.text);
}

// Rounds up to a cache line, so that the totals of two regions never share one.
std::size_t aligned(std::size_t size) { return (size + 63) / 64 * 64; }

/// RegionUsage::operator+= for the table's totals.
void add(Totals& totals, const RegionUsage& part) {
  RegionTable::add_numbers(totals, UsageNumbers::of(part));
  const auto raise = [](Word& word, auto value) {
    const auto number = static_cast<std::uint64_t>(value);
    if (number != 0 && number > word) word = number;
  };
  raise(totals.fault, part.usage.fault);
  raise(totals.count_gap, part.count_gap);
}

Engine engine_of(std::uint64_t number, Engine otherwise) {
  for (const Engine engine : {Engine::perf, Engine::soft, Engine::direct}) {
    if (number == static_cast<std::uint64_t>(engine)) return engine;
  }
  return otherwise;
}

RegionUsage usage_of(const Totals& totals) {
  // Writers add the running time last. Loading it first keeps it from exceeding the enabled time.
  const std::uint64_t running_ns = totals.running_ns;
  return {.usage = {.raw = totals.raw,
                    .enabled_ns = totals.enabled_ns,
                    .running_ns = running_ns,
                    .fault = static_cast<Fault>(totals.fault.load())},
          .bias = totals.bias,
          .count_gap = static_cast<CountGap>(totals.count_gap.load())};
}

/// The sum of the entries with one name, from any number of threads and processes.
struct MergedRegion {
  struct Event {
    EventLabel label;
    EventTraits traits;
    RegionUsage inclusive;
    RegionUsage exclusive;
    std::uint64_t calls = 0;  ///< The calls in which this event was counted.
  };

  std::string name;
  std::uint64_t entered = 0;
  std::vector<Event> events;

  void merge(const EntryView& entry, std::string_view text) {
    const std::uint64_t left = entry.header->left;
    entered += entry.header->entered;
    std::map<std::string, std::size_t> seen;
    for (const EventTotals& slot : entry.slots) {
      const EventLabel label{take(text), take(text), take(text), slot.scale,
                             engine_of(slot.engine, Engine::perf)};
      const std::string unavailable = take(text);
      Event& event = find(label, seen[label.event]++, unavailable);
      if (!unavailable.empty()) continue;
      // A sum is labelled as the soft engine's, and so as exact, only if all of its parts are.
      if (!event.traits.unavailable.empty() || event.label.engine == Engine::soft) {
        event.label = label;
      }
      event.traits = {
          .flags = Flags{static_cast<std::uint32_t>(slot.flags | event.traits.flags.bits())},
          .scalable = (slot.traits & scalable_bit) != 0,
          .doubts_zero = (slot.traits & doubts_zero_bit) != 0};
      event.inclusive += usage_of(slot.inclusive);
      event.exclusive += usage_of(slot.exclusive);
      event.exclusive.flags |= Flags{static_cast<std::uint32_t>(slot.flags >> 32)};
      event.calls += left;
    }
  }

  /// Finds or adds an event. Skips the first `skip` matches, as a list may name an event twice.
  Event& find(const EventLabel& label, std::size_t skip, const std::string& unavailable) {
    for (Event& event : events) {
      if (event.label.event == label.event && skip-- == 0) return event;
    }
    return events.emplace_back(Event{.label = label, .traits = {.unavailable = unavailable}});
  }

  [[nodiscard]] Counts counts(RegionUsage Event::*which, bool lost_some) const {
    std::vector<Count> result;
    for (const Event& event : events) {
      Measurement measurement = conclude(event.*which, event.traits, event.label);
      if (event.calls == 0 && event.traits.unavailable.empty()) {
        measurement = unavailable("no call of the region has ended");
      }
      if ((lost_some || event.calls < entered) && measurement.status != Status::unavailable) {
        measurement.flags |= Flag::partial;
      }
      result.emplace_back(std::make_shared<const EventLabel>(event.label), std::move(measurement));
    }
    return to_counts(std::move(result));
  }
};

}  // namespace

RegionEvents::RegionEvents(std::vector<CountedEvent> opened) : counted(std::move(opened)) {
  for (const CountedEvent& event : counted) {
    append(text, event.label->event);
    append(text, event.label->counted_as);
    append(text, event.label->unit);
    append(text, event.traits.unavailable);
  }
}

RegionTable::RegionTable(std::unique_ptr<TableMemory> memory)
    : memory_(std::move(memory)), header_(reinterpret_cast<Header*>(memory_->bytes().data())) {}

Result<RegionTable> RegionTable::create(std::unique_ptr<TableMemory> memory,
                                        const RegionRequest& request) {
  std::string text;
  append(text, request.events);
  append(text, request.event_dir);
  if (text.size() > memory->bytes().size() / 2) {
    return Error{Errc::invalid_argument, "the list of events is too long", "ask for fewer"};
  }
  RegionTable table{std::move(memory)};
  Header& header = *table.header_;
  header.text_size = text.size();
  header.engine = static_cast<std::uint64_t>(request.engine);
  header.used = aligned(sizeof header + text.size());
  std::ranges::copy(text, reinterpret_cast<char*>(&header + 1));
  header.magic = magic;
  return table;
}

std::optional<RegionTable> RegionTable::adopt(std::unique_ptr<TableMemory> memory) {
  RegionTable table{std::move(memory)};
  if (table.header_->magic != magic) return std::nullopt;
  return table;
}

RegionRequest RegionTable::request() const {
  std::string_view text{reinterpret_cast<const char*>(header_ + 1),
                        std::min<std::size_t>(header_->text_size, memory_->bytes().size() / 2)};
  return {.events = take(text),
          .event_dir = take(text),
          .engine = engine_of(header_->engine, Engine::automatic)};
}

std::uint64_t RegionTable::new_owner() { return ++header_->owners; }

bool RegionTable::used_after(std::uint64_t owner) const {
  return header_->owners > owner || overflowed();
}

void RegionTable::set_counting(bool on) {
  if (on != is_on(switches())) ++header_->switches;
}

std::optional<RegionTable::Entry> RegionTable::add_entry(std::uint64_t owner, std::string_view name,
                                                         const RegionEvents& events) {
  const std::vector<CountedEvent>& opened = events.counted;
  const auto name_size = static_cast<std::uint32_t>(name.size());
  const std::size_t text_size = sizeof name_size + name.size() + events.text.size();
  const std::size_t size = aligned(sizeof(IndexNode) + sizeof(EntryHeader) +
                                   opened.size() * sizeof(EventTotals) + text_size);
  std::uint64_t start = header_->used;
  do {
    if (start > capacity || memory_->bytes(start + size).size() < start + size) return std::nullopt;
  } while (!header_->used.compare_exchange_weak(start, start + size));

  const std::uint64_t offset = start + sizeof(IndexNode);
  auto* header = reinterpret_cast<EntryHeader*>(memory_->bytes(start + size).data() + offset);
  reinterpret_cast<IndexNode*>(header)[-1].claimed = true;
  header->owner = owner;
  header->events = opened.size();
  header->text_size = text_size;
  auto* const slots = reinterpret_cast<EventTotals*>(header + 1);
  EventTotals* slot = slots;
  for (const CountedEvent& event : opened) {
    slot->flags = event.traits.flags.bits();
    slot->scale = event.label->scale;
    slot->traits = (event.traits.scalable ? scalable_bit : 0U) |
                   (event.traits.doubts_zero ? doubts_zero_bit : 0U);
    slot->engine = static_cast<std::uint32_t>(event.label->engine);
    ++slot;
  }
  char* const text = reinterpret_cast<char*>(slot);
  std::memcpy(text, &name_size, sizeof name_size);
  std::ranges::copy(events.text, std::ranges::copy(name, text + sizeof name_size).out);

  std::uint64_t older = header_->newest_entry;
  do {
    header->older = older;
  } while (!header_->newest_entry.compare_exchange_weak(older, offset));
  return Entry{offset, header, {slots, opened.size()}, {text, text_size}};
}

// Threads that use a name at the same time each get an entry of their own. read() merges them.
std::optional<RegionTable::Entry> RegionTable::claim(Owner& owner, std::string_view name,
                                                     const RegionEvents& events) {
  constexpr std::size_t fan_out = std::tuple_size_v<decltype(IndexNode::children)>;
  std::optional<Entry> added;
  Word* link = &owner.index;
  for (std::size_t hash = std::hash<std::string_view>{}(name);; hash /= fan_out) {
    std::uint64_t offset = *link;
    if (offset == 0) {
      if (!added) added = add_entry(owner.number, name, events);
      if (!added || link->compare_exchange_strong(offset, added->offset)) return added;
    }
    const Entry entry = entry_at(memory_->bytes(), offset);
    if (entry.header == nullptr) return added;
    IndexNode& node = node_of(entry);
    if (!added && !node.claimed && is_entry_of(entry, name, events) && !node.claimed.exchange(true))
      return entry;
    link = &node.children[hash % fan_out];
  }
}

void RegionTable::release(const Entry& entry) { node_of(entry).claimed = false; }

void RegionTable::count_lost_call() {
  if (header_->lost_calls < std::numeric_limits<std::int32_t>::max()) ++header_->lost_calls;
}

void RegionTable::add_counts(const Entry& entry, std::span<const RegionUsage> inclusive,
                             std::span<const RegionUsage> exclusive) {
  for (std::size_t event = 0; event < entry.slots.size(); ++event) {
    EventTotals& slot = entry.slots[event];
    add(slot.inclusive, inclusive[event]);
    add(slot.exclusive, exclusive[event]);
    const std::uint64_t flags =
        inclusive[event].flags.bits() | std::uint64_t{exclusive[event].flags.bits()} << 32;
    if ((flags & ~slot.flags.load(relaxed)) != 0) slot.flags |= flags;
  }
}

void RegionTable::add_flags(const Entry& entry, Flags flags) {
  for (EventTotals& slot : entry.slots) slot.flags |= flags.bits();
}

std::vector<RegionCounts> RegionTable::read(std::uint64_t first, std::uint64_t last) const {
  // Load these in this order, because an entry is allocated before it is linked.
  const std::uint64_t newest = header_->newest_entry;
  const std::uint64_t used = header_->used;
  const std::span<std::byte> bytes = memory_->bytes(used);
  std::vector<EntryView> entries;
  for_each_entry(bytes, newest, [&](const EntryView& entry) {
    const EntryHeader& header = *entry.header;
    if (header.owner >= first && header.owner <= last && header.entered != 0)
      entries.push_back(entry);
  });
  std::ranges::reverse(entries);

  std::vector<MergedRegion> merged;
  std::unordered_map<std::string, std::size_t> by_name;
  for (const EntryView& entry : entries) {
    std::string_view text = entry.text;
    const auto [place, is_new] = by_name.try_emplace(take(text), merged.size());
    if (is_new) merged.push_back({.name = place->first});
    merged[place->second].merge(entry, text);
  }

  // A lost call may belong to any name: another process or thread may have found room for it.
  const bool lost_some = overflowed() || bytes.size() < used;
  std::vector<RegionCounts> result;
  result.reserve(merged.size() + 1);
  for (const MergedRegion& region : merged) {
    result.push_back({.name = region.name,
                      .calls = region.entered,
                      .inclusive = region.counts(&MergedRegion::Event::inclusive, lost_some),
                      .exclusive = region.counts(&MergedRegion::Event::exclusive, lost_some)});
  }
  if (lost_some) result.push_back({.name = lost_name, .calls = header_->lost_calls});
  return result;
}

}  // namespace perftally::counting
