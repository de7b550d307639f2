// The memory layout of a RegionTable. The program and the tool may be from different releases, so
// any change that one of them would misread needs a new `magic`.
#pragma once

#include <atomic>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

namespace perftally::counting::region_format {

using Word = std::atomic<std::uint64_t>;
static_assert(Word::is_always_lock_free, "a lock would not work between processes");

inline constexpr std::uint64_t magic = 0x32'76'6e'67'65'72'74'70;  // "ptregnv2"

/// The start of the table. It is followed by text: the tool's list of events and event directory.
struct Header {
  std::uint64_t magic;
  std::uint64_t text_size;
  std::uint64_t engine;  ///< The Engine that the tool asks for.
  Word used;             ///< The bytes that have been allocated.
  Word newest_entry;
  Word owners;
  std::atomic<std::uint32_t> lost_calls;  ///< Calls of regions that found no room.
  std::atomic<std::uint32_t> switches;    ///< How often counting was turned off or on. Odd is off.
};

/// The start of an entry. It is followed by an EventTotals for each event, and then by text: the
/// region's name, and each event's name, `counted_as`, unit and reason for being unavailable.
struct EntryHeader {
  std::uint64_t older;  ///< The offset of the previous entry, or 0.
  std::uint64_t owner;
  std::uint64_t events;
  std::uint64_t text_size;
  Word entered;
  Word left;
};

struct Totals {
  Word raw;
  Word bias;
  Word enabled_ns;
  Word running_ns;
  Word fault;
  Word count_gap;
};

/// The bits of EventTotals::traits, which stand for the members of EventTraits with these names.
enum : std::uint32_t { scalable_bit = 1, doubts_zero_bit = 2 };

struct EventTotals {
  Totals inclusive;
  Totals exclusive;
  Word flags;  ///< Low half: flags of both counts. High half: flags of the exclusive count only.
  double scale;
  std::uint32_t traits;
  std::uint32_t engine;
};

/// Text in the table is a series of strings, each preceded by its length. append() writes one, and
/// take() reads one.
inline void append(std::string& text, std::string_view piece) {
  const auto size = static_cast<std::uint32_t>(piece.size());
  text.append(reinterpret_cast<const char*>(&size), sizeof size).append(piece);
}

inline std::string take(std::string_view& text) {
  std::uint32_t size = 0;
  if (text.size() < sizeof size) return {};
  std::memcpy(&size, text.data(), sizeof size);
  std::string piece{text.substr(sizeof size, size)};
  text.remove_prefix(sizeof size + piece.size());
  return piece;
}

/// An entry whose parts are known to lie inside the table.
struct EntryView {
  std::uint64_t offset = 0;
  EntryHeader* header = nullptr;
  std::span<EventTotals> slots;
  std::string_view text;
};

/// The result has a null header if the entry is damaged, or if `offset` is 0.
inline EntryView entry_at(std::span<std::byte> table, std::uint64_t offset) {
  if (offset == 0 || offset % 8 != 0 || offset > table.size() - sizeof(EntryHeader)) return {};
  auto* header = reinterpret_cast<EntryHeader*>(table.data() + offset);
  const std::uint64_t events = header->events;
  const std::uint64_t text_size = header->text_size;
  const std::size_t room = table.size() - offset - sizeof *header;
  if (events > room / sizeof(EventTotals) || text_size > room - events * sizeof(EventTotals))
    return {};
  auto* slots = reinterpret_cast<EventTotals*>(header + 1);
  return {offset, header, {slots, events}, {reinterpret_cast<char*>(slots + events), text_size}};
}

/// Calls `visit` on the entries from the one at `offset` to the oldest.
template <class Visitor>
void for_each_entry(std::span<std::byte> table, std::uint64_t offset, const Visitor& visit) {
  // Entries do not overlap, so a list that covers more bytes than the table has is damaged.
  for (std::size_t covered = 0;;) {
    const EntryView entry = entry_at(table, offset);
    covered += sizeof(EntryHeader) + entry.slots.size_bytes() + entry.text.size();
    if (entry.header == nullptr || covered > table.size()) return;
    visit(entry);
    offset = entry.header->older;
  }
}

}  // namespace perftally::counting::region_format
