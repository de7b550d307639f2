#include "engines/soft/ledger/block_index.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>
#include <utility>

namespace perftally::soft {
namespace {

using translator::DescriptionWord;

/// The length in words of the first description, or 0 if it does not end within `marks`.
std::size_t description_size(std::span<const std::uint16_t> marks) {
  for (std::size_t at = 0; at < marks.size(); ++at) {
    if (marks[at] == DescriptionWord::end) return at + 1;
    if (marks[at] == DescriptionWord::go_to) at += DescriptionWord::per_location;
  }
  return 0;
}

translator::BlockEvents events_in(const std::uint16_t* description) {
  translator::BlockEvents weight{};
  translator::for_each_instruction(
      description, [&weight](translator::CodeLocation, unsigned events) { weight.add(events); });
  return weight;
}

}  // namespace

bool BlockIndex::add(BlockRunCounts& to, std::uint64_t passes, std::span<const std::uint16_t> marks,
                     const translator::BlockEvents& weight) {
  const std::size_t size = description_size(marks);
  if (size == 0 || !std::ranges::equal(events_in(marks.data()).of, weight.of)) return false;
  passes_of(to, marks.first(size)) += passes;
  return true;
}

void BlockIndex::add(BlockRunCounts& to, const translator::InstructionCounter& single) {
  std::array<std::uint16_t, DescriptionWord::per_location + 3> marks{DescriptionWord::go_to};
  std::memcpy(&marks[1], &single.location, sizeof single.location);
  marks[1 + DescriptionWord::per_location] =
      DescriptionWord::of(0, single.events & DescriptionWord::all_events);
  passes_of(to, marks) += single.passes;
}

std::uint64_t& BlockIndex::passes_of(BlockRunCounts& passes,
                                     std::span<const std::uint16_t> description) {
  if (2 * starts_.size() > slots_.size()) grow();
  const std::string_view bytes{reinterpret_cast<const char*>(description.data()),
                               description.size_bytes()};
  const auto hash = static_cast<std::uint32_t>(std::hash<std::string_view>{}(bytes)) | 1U << 31;
  const auto holds_description = [&](const Slot& slot) {
    return slot.hash == hash &&
           std::equal(description.begin(), description.end(), marks_.data() + starts_[slot.number],
                      marks_.data() + starts_[slot.number + 1]);
  };
  const std::size_t mask = slots_.size() - 1;
  std::size_t at = hash & mask;
  while (slots_[at].hash != 0 && !holds_description(slots_[at])) at = (at + 1) & mask;
  if (slots_[at].hash == 0) {
    slots_[at] = {hash, static_cast<std::uint32_t>(starts_.size() - 1)};
    marks_.insert(marks_.end(), description.begin(), description.end());
    starts_.push_back(marks_.size());
  }
  if (slots_[at].number >= passes.size()) passes.resize(slots_[at].number + std::size_t{1});
  return passes[slots_[at].number];
}

void BlockIndex::grow() {
  const std::size_t size = std::max<std::size_t>(1 << 13, 4 * slots_.size());
  for (const Slot slot : std::exchange(slots_, std::vector<Slot>(size))) {
    if (slot.hash == 0) continue;
    std::size_t at = slot.hash & (size - 1);
    while (slots_[at].hash != 0) at = (at + 1) & (size - 1);
    slots_[at] = slot;
  }
}

}  // namespace perftally::soft
