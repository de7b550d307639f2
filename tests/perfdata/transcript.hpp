// All that a Reader tells, as lines of text that tests can compare.
#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "perfdata/reading/reader.hpp"

namespace perftally::testing {

class Transcript : public perfdata::Listener {
 public:
  explicit Transcript(Result<perfdata::Reader> reader) {
    const auto read = reader ? reader->read(*this) : reader.error();
    if (reader) recording = reader->recording();
    if (!read) {
      error = read.error().message();
      return;
    }
    summary = *read;
    for (const Error& warning : summary.warnings) warnings += warning.message() + '\n';
  }

  [[nodiscard]] std::vector<std::string> event_names() const {
    std::vector<std::string> names;
    names.reserve(recording.events.size());
    for (const perfdata::RecordedEvent& event : recording.events) names.push_back(event.name);
    return names;
  }

  std::vector<std::string> lines;
  std::vector<std::uint64_t> times;  ///< Of the samples.
  perfdata::Recording recording;
  perfdata::ReadSummary summary;
  std::string warnings;
  std::string error;

 private:
  void on_sample(const perfdata::Sample& sample) override {
    lines.push_back(fmt::format("sample {} {:#x}", sample.event, sample.ip));
    for (const std::uint64_t caller : sample.call_chain) lines.back() += fmt::format(" {}", caller);
    times.push_back(sample.time_ns);
  }
  void on_mapping(const perfdata::Mapping& map) override {
    lines.push_back(fmt::format("map {} {:#x}+{:#x}@{} {} <{}>{}{}{}", map.pid, map.start,
                                map.length, map.file_offset, map.path, map.build_id,
                                map.kernel ? " kernel" : "", map.executable ? "" : " data",
                                map.generated ? " generated" : ""));
  }
  void on_name(const perfdata::ThreadName& name) override {
    lines.push_back(
        fmt::format("{} {}/{} {}", name.by_exec ? "exec" : "name", name.pid, name.tid, name.name));
  }
  void on_fork(const perfdata::TaskRecord& task) override {
    lines.push_back(fmt::format("{} {}/{} of {}", task.already_running ? "running" : "fork",
                                task.pid, task.tid, task.parent_pid));
  }
  void on_exit(const perfdata::TaskRecord& task) override {
    lines.push_back(fmt::format("exit {}/{}", task.pid, task.tid));
  }
};

}  // namespace perftally::testing
