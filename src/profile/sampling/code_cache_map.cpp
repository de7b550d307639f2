#include "profile/sampling/code_cache_map.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "engines/perf_event/ring.hpp"
#include "os/files/offered_file.hpp"
#include "perfdata/reading/dispatcher.hpp"
#include "perfdata/writing/writer_records.hpp"
#include "translator/abi/code_log.hpp"

namespace perftally::sampling {
namespace {

using translator::CodeLog;

template <class T>
T field_of(std::string_view body, std::size_t offset) {
  return perf_event::field<T>(std::as_bytes(std::span{body}), offset);
}

template <class T>
bool read_at(const os::Descriptor& file, off_t offset, std::span<T> values) {
  return pread(file.get(), values.data(), values.size_bytes(), offset) ==
         static_cast<ssize_t>(values.size_bytes());
}

}  // namespace

void CodeCacheMap::offer_log() {
  if (os::file_size_limit() < sizeof(CodeLog)) return;
  if (auto file = os::create_memory_file(CodeLog::file_name, sizeof(CodeLog)))
    logs_.push_back({.file = std::move(*file)});
  prctl(PR_SET_NAME, os::offering_name);
}

void CodeCacheMap::find_logs(std::string_view records) {
  perfdata::walk_records(records, [&](const perf_event_header& header, std::string_view body) {
    if (header.type != PERF_RECORD_MMAP2) return;
    perfdata::FieldReader fields{body, perfdata::ByteOrder::little};
    const perfdata::Mapping mapping = perfdata::decode_mapping(header.type, header.misc, fields);
    const bool fits = mapping.length - sizeof(CodeLog) < static_cast<std::size_t>(getpagesize());
    if (!fits || !mapping.path.starts_with("/dev/zero")) return;
    const pid_t process = mapping.pid;
    const auto start = static_cast<off_t>(mapping.start);
    const auto is_it = [=](const Log& log) { return log.process == process && log.start == start; };
    if (std::ranges::any_of(logs_, is_it)) return;
    const std::string memory = fmt::format("/proc/{}/mem", process);
    logs_.push_back({os::Descriptor{open(memory.c_str(), O_RDONLY | O_CLOEXEC)}, process, start});
  });
}

bool CodeCacheMap::read(Log& log) {
  std::uint64_t taken = 0;
  if (!read_at(log.file, log.start, std::span{&taken, 1})) return false;
  log.next = std::max(log.next, taken - std::min(taken, CodeLog::capacity));
  while (log.next < taken) {
    const std::uint64_t slot = log.next % CodeLog::capacity;
    std::vector<CodeLog::Entry> entries(std::min(taken - log.next, CodeLog::capacity - slot));
    const auto offset = offsetof(CodeLog, entries) + slot * sizeof(CodeLog::Entry);
    if (!read_at(log.file, log.start + static_cast<off_t>(offset), std::span{entries}))
      return false;
    for (const CodeLog::Entry& entry : entries) {
      // An entry's writer may have been killed, so skip an entry that is unfinished at two reads.
      const bool finished = entry.lap == CodeLog::lap_of(log.next);
      log.was_stuck = !finished && !log.was_stuck;
      if (log.was_stuck) return true;
      ++log.next;
      if (!finished) continue;
      Copies& copies = copies_[entry.pid];
      const std::uint64_t end = entry.copy + entry.size;
      copies.erase(copies.lower_bound(entry.copy), copies.lower_bound(end));
      copies[entry.copy] = {end, entry.original};
    }
  }
  return true;
}

void CodeCacheMap::correct(std::span<char> records, std::uint64_t sample_type) {
  const std::string_view text{records.data(), records.size()};
  find_logs(text);
  std::erase_if(logs_, [this](Log& log) { return !read(log); });
  if (copies_.empty() || (sample_type & PERF_SAMPLE_TID) == 0) return;

  const auto before_pid = std::popcount(sample_type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP));
  perfdata::walk_records(text, [&](const perf_event_header& header, std::string_view body) {
    if (header.type != PERF_RECORD_SAMPLE) return;
    const auto found =
        copies_.find(field_of<pid_t>(body, 8 * static_cast<std::size_t>(before_pid)));
    if (found == copies_.end()) return;
    const Copies& copies = found->second;
    const std::uint64_t lowest = copies.begin()->first;
    const std::uint64_t extent = copies.rbegin()->second.end - lowest;
    // The address also appears in the call chain, the registers and the branches. The program has
    // no pointers into the code cache, so every word that points there can be replaced.
    for (std::size_t at = 0; at + 8 <= body.size(); at += 8) {
      const auto word = field_of<std::uint64_t>(body, at);
      if (word - lowest >= extent) continue;
      const Copy& copy = std::prev(copies.upper_bound(word))->second;
      if (word < copy.end)
        std::memcpy(records.data() + (body.data() - text.data()) + at, &copy.original, 8);
    }
  });
}

}  // namespace perftally::sampling
