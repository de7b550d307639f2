#include "perfdata/writing/writer_header.hpp"

#include <algorithm>
#include <array>

#include "perfdata/writing/writer_records.hpp"

namespace perftally::perfdata {
namespace {

constexpr std::size_t largest_body = 65'528 - sizeof(perf_event_header);

std::uint32_t count(std::size_t number) { return static_cast<std::uint32_t>(number); }

std::string text(std::string_view characters) {
  const std::string filled = padded(characters, 64);
  std::string out;
  put(out, count(filled.size()));
  return out + filled;
}

std::string events_section(const Recording& recording) {
  std::string out;
  put(out, count(recording.events.size()), count(sizeof(perf_event_attr)));
  for (const RecordedEvent& event : recording.events) {
    put(out, event.attributes, count(event.ids.size()));
    out += text(event.name);
    for (const std::uint64_t id : event.ids) put(out, id);
  }
  return out;
}

void add_groups(FeatureSections& sections, const Recording& recording) {
  std::string groups;
  std::uint32_t number = 0;
  for (std::size_t leader = 0; leader < recording.events.size(); ++leader) {
    const auto size = std::ranges::count(recording.events, leader, &RecordedEvent::leader);
    if (size < 2) continue;
    groups += text("{anon_group}");
    put(groups, count(leader), static_cast<std::uint32_t>(size));
    ++number;
  }
  if (number == 0) return;
  put(sections[Feature::groups], number);
  sections[Feature::groups] += groups;
}

bool samples_branches(const RecordedEvent& event) {
  return (event.attributes.sample_type & PERF_SAMPLE_BRANCH_STACK) != 0 &&
         (event.attributes.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) == 0;
}

}  // namespace

FeatureSections feature_sections(const FileDescription& description) {
  const Recording& recording = description.recording;
  using enum Feature;
  FeatureSections sections{{event_names, events_section(recording)}};
  const auto add_text = [&](Feature section, const std::string& value) {
    if (!value.empty()) sections[section] = text(value);
  };
  add_text(host, recording.host);
  add_text(kernel, recording.kernel);
  add_text(version, recording.recorder_version);
  add_text(arch, recording.arch);
  add_text(cpu, recording.cpu);
  add_text(cpuid, description.cpuid);
  put(sections[cpu_counts], description.possible_cpus, description.online_cpus);
  put(sections[command_line], count(recording.command_line.size()));
  for (const std::string& word : recording.command_line) sections[command_line] += text(word);
  put(sections[pmu_types], count(description.pmu_types.size()));
  for (const auto& [name, type] : description.pmu_types) {
    put(sections[pmu_types], type);
    sections[pmu_types] += text(name);
  }
  add_groups(sections, recording);
  if (std::ranges::any_of(recording.events, samples_branches)) sections[branch_stack] = "";
  if (!description.tracing_data.empty()) sections[tracing_data] = description.tracing_data;
  return sections;
}

std::string encode_build_ids(std::span<const BuildId> build_ids) {
  constexpr std::int32_t host_machine = -1;
  std::string out;
  for (const BuildId& build_id : build_ids) {
    std::array<char, 20> bytes{};
    const std::size_t size = build_id.bytes.copy(bytes.data(), bytes.size());
    std::string body;
    put(body, host_machine, bytes, std::array<char, 4>{static_cast<char>(size)});
    put_record(out, 0,
               misc_build_id_has_size |
                   (build_id.kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER),
               body + padded(build_id.path));
  }
  return out;
}

std::string name_records(const Recording& recording) {
  constexpr std::uint64_t updates_name = 2;
  constexpr std::size_t longest = 4096;
  std::string out;
  for (const RecordedEvent& event : recording.events) {
    if (event.ids.empty()) continue;
    std::string body;
    put(body, updates_name, event.ids.front());
    put_record(out, tool_record::event_update, 0, body + padded(event.name.substr(0, longest)));
  }
  return out;
}

Result<std::string> stream_preamble(const FileDescription& description) {
  std::string out = "PERFILE2";
  put(out, std::uint64_t{16});
  for (const RecordedEvent& event : description.recording.events) {
    std::string body;
    put(body, event.attributes);
    for (const std::uint64_t id : event.ids) put(body, id);
    if (body.size() > largest_body) {
      return Error{Errc::resources, "a stream cannot describe so many threads and CPUs",
                   "write to a file, or sample fewer threads"};
    }
    put_record(out, tool_record::attributes, 0, body);
  }
  for (const auto& [section, contents] : feature_sections(description)) {
    std::string body;
    if (section == Feature::tracing_data) {  // It follows its record, and so has no size limit.
      const std::string filled = padded(contents);
      put(body, count(filled.size()));
      put_record(out, tool_record::tracing_data, 0, body);
      out += filled;
    } else if (contents.size() + 8 <= largest_body) {
      put(body, section);
      put_record(out, tool_record::feature, 0, body + contents);
    }
  }
  return out + name_records(description.recording);
}

}  // namespace perftally::perfdata
