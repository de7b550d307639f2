#include "profile/symbols/data_source.hpp"

#include <linux/perf_event.h>

#include <array>
#include <span>
#include <string_view>

namespace perftally::profile {
namespace {

// These fields are sets of flags. Bit 0 means "not available", and has no word.
constexpr std::string_view operations[] = {"", "load", "store", "prefetch", "exec"};
constexpr std::string_view snoops[] = {"", "none", "hit", "miss", "hitm", "forward", "peer"};
constexpr std::string_view tlbs[] = {"", "", "", "L1", "L2", "walker", "fault"};
constexpr std::string_view blocks[] = {"", "data", "address"};
constexpr std::array<std::string_view, 14> old_levels{"",
                                                      "",
                                                      "",
                                                      "L1",
                                                      "LFB/MAB",
                                                      "L2",
                                                      "L3",
                                                      "local RAM",
                                                      "remote RAM (1 hop)",
                                                      "remote RAM (2 hops)",
                                                      "remote cache (1 hop)",
                                                      "remote cache (2 hops)",
                                                      "I/O",
                                                      "uncached"};

// These two fields are enumerations.
constexpr std::array<std::string_view, 16> levels{
    "",     "L1",       "L2",  "L3",  "L4",        "L2 MHB",  "memory-side cache",
    "L0",   "uncached", "CXL", "I/O", "any cache", "LFB/MAB", "RAM",
    "PMEM", ""};
constexpr std::array<std::string_view, 8> hops{"", " (same node)", " (same socket)",
                                               " (same board)", " (other board)"};

std::string words_of(std::uint64_t flags, std::span<const std::string_view> words) {
  std::string text;
  for (std::size_t bit = 0; bit < words.size(); ++bit) {
    if ((flags >> bit & 1) == 0 || words[bit].empty()) continue;
    if (!text.empty()) text += " or ";
    text += words[bit];
  }
  return text;
}

/// Levels and TLBs both have their hit in bit 1 and their miss in bit 2.
std::string with_outcome(std::string place, std::uint64_t flags) {
  if ((flags & (PERF_MEM_LVL_HIT | PERF_MEM_LVL_MISS)) == 0) return place;
  if (!place.empty()) place += ' ';
  return place + ((flags & PERF_MEM_LVL_HIT) != 0 ? "hit" : "miss");
}

std::string level_of(std::uint64_t bits) {
  const std::uint64_t flags = bits >> PERF_MEM_LVL_SHIFT;
  const std::string_view level = levels[bits >> PERF_MEM_LVLNUM_SHIFT & 0xf];
  if (level.empty()) return with_outcome(words_of(flags, old_levels), flags);
  std::string place = (bits >> PERF_MEM_REMOTE_SHIFT & 1) != 0 ? "remote " : "";
  place += level;
  return with_outcome(place, flags).append(hops[bits >> PERF_MEM_HOPS_SHIFT & 7]);
}

}  // namespace

DataSource decode_data_source(std::uint64_t bits) {
  const std::uint64_t snoop =
      (bits >> PERF_MEM_SNOOP_SHIFT & 0x1f) | (bits >> PERF_MEM_SNOOPX_SHIFT & 3) << 5;
  const std::uint64_t tlb = bits >> PERF_MEM_TLB_SHIFT;
  return {.operation = words_of(bits >> PERF_MEM_OP_SHIFT, operations),
          .level = level_of(bits),
          .snoop = words_of(snoop, snoops),
          .tlb = with_outcome(words_of(tlb, tlbs), tlb),
          .blocked = words_of(bits >> PERF_MEM_BLK_SHIFT, blocks),
          .locked = (bits >> PERF_MEM_LOCK_SHIFT & PERF_MEM_LOCK_LOCKED) != 0};
}

}  // namespace perftally::profile
