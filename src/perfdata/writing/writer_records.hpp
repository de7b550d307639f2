// Encodes perf.data records, including those that the recorder synthesizes in place of the kernel.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "perfdata/listener.hpp"

namespace perftally::perfdata {

template <class... Values>
void put(std::string& out, const Values&... values) {
  (out.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
}

/// `text` followed by at least one zero byte, padded with zeros to a multiple of `unit`.
std::string padded(std::string_view text, std::size_t unit = 8);

/// Appends a record. `body` is padded to 8 bytes, and the record must stay under 64 KiB.
void put_record(std::string& out, std::uint32_t type, std::uint16_t misc, std::string_view body);

/// Calls `visit(header, body)` for each whole record in `bytes`. Returns their total size.
template <class Visitor>
std::size_t walk_records(std::string_view bytes, const Visitor& visit) {
  std::size_t at = 0;
  for (perf_event_header header{}; bytes.size() - at >= sizeof header; at += header.size) {
    std::memcpy(&header, bytes.data() + at, sizeof header);
    if (header.size < sizeof header || header.size > bytes.size() - at) break;
    visit(header, bytes.substr(at + sizeof header, header.size - sizeof header));
  }
  return at;
}

/// Marks the end of a pass over all the rings, which lets a reader release older records.
void put_end_of_round(std::string& out);

/// Appends records in the kernel's layout. Their time is 0, so readers do not reorder them.
class RecordSynthesizer {
 public:
  /// `sample_type` must be the sample_type of the file's first event.
  RecordSynthesizer(std::string& out, std::uint64_t sample_type);

  void add(const Mapping& mapping);
  void add(const ThreadName& name);
  void add(const TaskRecord& started);
  void add_lost(std::uint64_t id, std::uint64_t records);

 private:
  void finish(std::uint32_t type, unsigned misc, std::string body);

  std::string& out_;
  std::size_t trailer_size_;
};

}  // namespace perftally::perfdata
