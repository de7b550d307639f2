#include "profile/symbols/jit/jit_image.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "profile/symbols/demangle.hpp"
#include "profile/symbols/elf/file_access.hpp"
#include "profile/symbols/unwinding/frame_rules.hpp"

namespace perftally::profile {
namespace {

// A position in named code consists of this bit, the name's number, and a 32-bit function offset.
constexpr std::uint64_t named_bit = std::uint64_t{1} << 63;
constexpr unsigned offset_bits = 32;

/// Runtimes usually stamp their records with CLOCK_MONOTONIC, but the format does not require it.
bool is_wall_clock(std::uint64_t nanoseconds) { return nanoseconds >> 60 != 0; }

}  // namespace

JitImage::JitImage(std::string root, std::int32_t pid)
    : Image(perf_map_path(pid), fmt::format("[JIT] tid {}", pid)), root_(std::move(root)) {
  if (!open_on_disk(root_ + path())) set_problem(SymbolProblem::no_jit_map);
}

std::string JitImage::perf_map_path(std::int32_t pid) {
  return fmt::format("/tmp/perf-{}.map", pid);
}

void JitImage::add_jitdump(const std::string& path, Jitdumps& files) {
  const auto [entry, is_new] = jitdumps_.try_emplace(path);
  if (!is_new) return;
  set_problem(SymbolProblem::none);
  const os::Descriptor file = open_on_disk(root_ + path);
  if (!file) {
    read_error_ = Error{Errc::not_found, "no symbols for generated code: cannot read " + path,
                        "keep that file, or give --symfs a directory with a copy"};
  } else if (Result<Jitdump>& dump = files.read(file, path)) {
    entry->second = &*dump;
  } else {
    read_error_ = dump.error();
  }
}

CodeHistory& JitImage::perf_map() {
  if (perf_map_) return *perf_map_;
  const os::Descriptor file = open_on_disk(root_ + path());
  auto history = file ? read_perf_map(file, path()) : CodeHistory{};
  if (history) return perf_map_.emplace(std::move(*history));
  read_error_ = history.error();
  return perf_map_.emplace();
}

MappedImage JitImage::mapped(std::string name, std::uint64_t start) {
  const auto [entry, is_new] = numbers_.try_emplace(std::move(name), names_.size());
  if (is_new) names_.emplace_back(entry->first);
  return {this, start - (named_bit | entry->second << offset_bits)};
}

MappedImage JitImage::mapped(const CodeHistory::Load* load) {
  const bool fits = load != nullptr && (load->end - load->start) >> offset_bits == 0;
  return fits ? mapped(std::string{load->name}, load->start) : MappedImage{};
}

MappedImage JitImage::at_any_time(CodeHistory& history, std::uint64_t address) {
  constexpr std::size_t most = 64;
  const auto loads = history.all_at(address, most);
  if (loads.size() <= 1) return mapped(loads.empty() ? nullptr : loads.front());
  std::vector<std::string> names;
  names.reserve(loads.size());
  for (const CodeHistory::Load* load : loads) names.push_back(demangle(load->name));
  const std::uint64_t start = loads.front()->start;
  return mapped(any_of_names(names), (address - start) >> offset_bits == 0 ? start : address);
}

JitLookup JitImage::in_jitdumps(std::optional<std::int32_t> child, std::uint64_t address,
                                const JitTime& when) {
  JitLookup found;
  for (auto& [path, dump] : jitdumps_) {
    if (dump == nullptr || (child && !dump->of_children.contains(*child))) continue;
    CodeHistory& history = child ? dump->of_children.at(*child) : dump->own;
    const auto [last, next] = history.around(address, when.time_ns.value_or(0));
    const CodeHistory::Load* any = last != nullptr ? last : next;
    if (any == nullptr) continue;
    if (!when.time_ns || !dump->has_times ||
        is_wall_clock(any->stamp) != is_wall_clock(*when.time_ns))
      return {.mapped = at_any_time(history, address), .from_any_time = true};
    if (next != nullptr) found.until_ns = std::min(found.until_ns, next->stamp);
    if (last != nullptr || found.mapped.image == nullptr) {
      found.mapped = mapped(any);
      found.named_later = last == nullptr;
    }
  }
  return found;
}

JitLookup JitImage::locate(std::uint64_t address, const JitTime& when) {
  const JitLookup dumped = in_jitdumps({}, address, when);
  if (dumped.is_named()) return dumped;
  CodeHistory& map = perf_map();
  // If the map's size fell inside a line, the map was buffered and its size does not tell the time.
  const bool timed = when.map_size && (*when.map_size == 0 || map.has_stamp(*when.map_size));
  const MappedImage listed =
      timed ? mapped(map.around(address, *when.map_size).last) : MappedImage{};
  if (listed.image != nullptr) return {listed, dumped.until_ns};
  const MappedImage any = at_any_time(map, address);
  if (any.image == nullptr) return dumped;
  return {.mapped = any,
          .until_ns = dumped.until_ns,
          .named_later = timed,
          .min_map_size = map.around(address, 0).next->stamp};
}

/// Code that the parent compiled after the fork is not in the child, so use only older names.
JitLookup JitImage::locate_inherited(std::uint64_t address, const JitTime& fork) {
  const JitLookup dumped = in_jitdumps({}, address, fork);
  if (dumped.is_named() && !dumped.from_any_time) return {dumped.mapped};
  CodeHistory& map = perf_map();
  const auto* older = map.around(address, fork.map_size.value_or(fork.min_map_size)).last;
  return {fork.map_size || older == nullptr ? mapped(older) : at_any_time(map, address)};
}

JitLookup JitImage::locate_for_child(std::int32_t pid, std::uint64_t address, const JitTime& when) {
  return in_jitdumps(pid, address, when);
}

std::optional<SymbolMatch> JitImage::symbol(std::uint64_t position) {
  const std::uint64_t number = (position ^ named_bit) >> offset_bits;
  if (number >= names_.size()) return {};
  return SymbolMatch{names_[number], position & UINT32_MAX};
}

const FrameRule* JitImage::frame_rule(std::uint64_t /*position*/) { return &frame_pointer_rule(); }

}  // namespace perftally::profile
