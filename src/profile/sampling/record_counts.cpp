#include "profile/sampling/record_counts.hpp"

#include "perfdata/reading/dispatcher.hpp"
#include "perfdata/writing/writer_records.hpp"
#include "profile/symbols/elf/build_id.hpp"

namespace perftally::sampling {

void RecordCounts::add(std::string_view records) {
  perfdata::walk_records(records, [&](const perf_event_header& header, std::string_view body) {
    perfdata::FieldReader fields{body, perfdata::ByteOrder::little};
    switch (header.type) {
      case PERF_RECORD_SAMPLE:
        ++samples;
        exact_samples += (header.misc & PERF_RECORD_MISC_EXACT_IP) != 0;
        break;
      case PERF_RECORD_LOST:
        lost_in_rings += fields.skip(8).u64();
        break;
      case PERF_RECORD_LOST_SAMPLES:
        lost_in_hardware += fields.u64();
        break;
      case PERF_RECORD_THROTTLE:
        ++throttles;
        break;
      case PERF_RECORD_MMAP2:
        add_mapping(perfdata::decode_mapping(header.type, header.misc, fields));
        break;
      default:
        break;
    }
  });
}

void RecordCounts::take_back(std::string_view records) {
  RecordCounts unwritten;
  unwritten.add(records);
  samples -= unwritten.samples;
  exact_samples -= unwritten.exact_samples;
}

void RecordCounts::add_mapping(const perfdata::Mapping& mapping) {
  const bool kernel = mapping.path.starts_with("[kernel.kallsyms]");
  const std::string_view path = kernel ? "[kernel.kallsyms]" : mapping.path;
  if (!mapping.executable || (!kernel && !path.starts_with('/')) || paths_.contains(path)) return;
  const std::string& name = *paths_.emplace(path).first;
  std::string id{mapping.build_id};
  if (id.empty() && !kernel) id = profile::build_id_of_file(name);
  if (!id.empty()) build_ids.push_back({name, std::move(id), kernel});
}

}  // namespace perftally::sampling
