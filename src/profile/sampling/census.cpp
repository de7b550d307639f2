#include "profile/sampling/census.hpp"

#include <algorithm>

#include "engines/perf_event/ring.hpp"
#include "perfdata/writing/writer_records.hpp"
#include "profile/sampling/build_id.hpp"

namespace perftally::sampling {

void Census::add(std::string_view records) {
  perfdata::walk_records(records, [&](const perf_event_header& header, std::string_view body) {
    const auto word = [&](std::size_t index) {
      return perf_event::field<std::uint64_t>(std::as_bytes(std::span{body}), index * 8);
    };
    switch (header.type) {
      case PERF_RECORD_SAMPLE:
        ++samples;
        exact_samples += (header.misc & PERF_RECORD_MISC_EXACT_IP) != 0;
        break;
      case PERF_RECORD_LOST:
        lost_in_rings += word(1);
        break;
      case PERF_RECORD_LOST_SAMPLES:
        lost_in_hardware += word(0);
        break;
      case PERF_RECORD_THROTTLE:
        ++throttles;
        break;
      case PERF_RECORD_MMAP2:
        add_mapping(header.misc, body);
        break;
      default:
        break;
    }
  });
}

void Census::take_back(std::string_view records) {
  Census unwritten;
  unwritten.add(records);
  samples -= unwritten.samples;
  exact_samples -= unwritten.exact_samples;
}

void Census::add_mapping(unsigned misc, std::string_view body) {
  constexpr std::size_t id_size_at = 32;
  constexpr std::size_t id_at = 36;
  constexpr std::size_t path_at = 64;
  if ((misc & PERF_RECORD_MISC_MMAP_DATA) != 0 || body.size() <= path_at) return;
  std::string_view path = body.substr(path_at, body.find('\0', path_at) - path_at);
  const bool kernel = path.starts_with("[kernel.kallsyms]");
  if (kernel) path = "[kernel.kallsyms]";
  if ((!kernel && !path.starts_with('/')) || paths_.contains(path)) return;
  const std::string& name = *paths_.emplace(path).first;

  std::string id;
  if ((misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0) {
    id =
        body.substr(id_at, std::min<std::size_t>(static_cast<unsigned char>(body[id_size_at]), 20));
  }
  if (id.empty() && !kernel) id = build_id_of(name);
  if (!id.empty()) build_ids.push_back({name, std::move(id), kernel});
}

}  // namespace perftally::sampling
