#include "perfdata/writing/writer_records.hpp"

#include <sys/mman.h>

#include <array>
#include <climits>

#include "perfdata/layout.hpp"

namespace perftally::perfdata {
namespace {

constexpr std::uint64_t trailer_fields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                                         PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
                                         PERF_SAMPLE_IDENTIFIER;

}  // namespace

std::string padded(std::string_view text, std::size_t unit) {
  std::string out{text};
  out.resize((text.size() / unit + 1) * unit);
  return out;
}

void put_record(std::string& out, std::uint32_t type, std::uint16_t misc, std::string_view body) {
  const std::size_t filling = -body.size() % 8;
  const std::size_t size = sizeof(perf_event_header) + body.size() + filling;
  put(out, perf_event_header{type, misc, static_cast<std::uint16_t>(size)});
  out.append(body).append(filling, '\0');
}

void put_end_of_round(std::string& out) { put_record(out, tool_record::finished_round, 0, {}); }

RecordSynthesizer::RecordSynthesizer(std::string& out, std::uint64_t sample_type)
    : out_(out),
      trailer_size_(8 * static_cast<std::size_t>(std::popcount(sample_type & trailer_fields))) {}

void RecordSynthesizer::finish(std::uint32_t type, unsigned misc, std::string body) {
  put_record(out_, type, static_cast<std::uint16_t>(misc), body.append(trailer_size_, '\0'));
}

void RecordSynthesizer::add(const Mapping& mapping) {
  unsigned misc = mapping.kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
  if (!mapping.executable) misc |= PERF_RECORD_MISC_MMAP_DATA;
  if (!mapping.build_id.empty()) misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
  std::array<char, 20> build_id{};
  const std::size_t build_id_size = mapping.build_id.copy(build_id.data(), build_id.size());
  const std::uint32_t protection = mapping.executable ? PROT_READ | PROT_EXEC : PROT_READ;

  std::string body;
  put(body, mapping.pid, mapping.kernel ? 0 : mapping.pid, mapping.start, mapping.length,
      mapping.file_offset, std::array<char, 4>{static_cast<char>(build_id_size)}, build_id,
      protection, std::uint32_t{MAP_PRIVATE});
  finish(PERF_RECORD_MMAP2, misc, body + padded(mapping.path.substr(0, PATH_MAX - 1)));
}

void RecordSynthesizer::add(const ThreadName& name) {
  constexpr std::size_t longest = 15;  // The limit in records. /proc may have longer names.
  std::string body;
  put(body, name.pid, name.tid);
  finish(PERF_RECORD_COMM, name.by_exec ? PERF_RECORD_MISC_COMM_EXEC : 0,
         body + padded(name.name.substr(0, longest)));
}

void RecordSynthesizer::add(const TaskRecord& started) {
  std::string body;
  put(body, started.pid, started.parent_pid, started.tid, started.parent_tid, std::uint64_t{0});
  finish(PERF_RECORD_FORK, started.already_running ? PERF_RECORD_MISC_FORK_EXEC : 0, body);
}

void RecordSynthesizer::add_lost(std::uint64_t id, std::uint64_t records) {
  std::string body;
  put(body, id, records);
  finish(PERF_RECORD_LOST, 0, body);
}

}  // namespace perftally::perfdata
