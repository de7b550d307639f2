#include <cmath>

#include "commands/report/grids.hpp"
#include "commands/report/views.hpp"
#include "text/json_text.hpp"

namespace perftally::tool {
namespace {

using profile::GroupKey;

/// The indentation level of an event's members.
constexpr int depth = 3;

std::string hex(std::uint64_t number) { return fmt::format("{:#x}", number); }

/// A JSON array of `items`. `write` returns the JSON of one item.
template <class Items, class Write>
std::string array_of(const Items& items, int at_depth, Write write) {
  JsonList array = JsonList::array(at_depth);
  for (const auto& item : items) array.add(write(item));
  return array.json();
}

// These return an empty string for an unknown name, which is written as null.
std::string_view known_name(const profile::Function& function) {
  return function.known ? function.name : std::string_view{};
}

std::string_view known_name(const profile::Module& module) {
  return module.name != "[unknown]" ? module.name : std::string_view{};
}

JsonList function_json(const profile::Function& function) {
  return JsonList::object()
      .text("function", known_name(function))
      .text("module", known_name(*function.module));
}

std::string tally_json(const profile::SampleTotals& tally, const profile::SampleTotals& all) {
  const double percent = std::round(percent_of(tally.weight, all.weight) * 1e4) / 1e4;
  return JsonList::object()
      .number("percent", percent, all.weight > 0)
      .number("samples", tally.samples)
      .number("weight", tally.weight)
      .json();
}

std::string row_json(const profile::ProfileRow& row, const profile::ProfileTable& table,
                     const profile::SampleTotals& all) {
  const auto by = [&](GroupKey key) { return has(table.keys, key); };
  const auto& [place, owner] = std::tie(row.place, row.owner);
  JsonList json = JsonList::object();
  if (place.function != nullptr) json.text("function", known_name(*place.function));
  if (place.inlined) json.number("inlined", true);
  if (by(GroupKey::address)) json.text("offset", hex(place.offset));
  if (place.module != nullptr) json.text("module", known_name(*place.module));
  if (by(GroupKey::line) || by(GroupKey::file)) json.text("file", place.file);
  if (by(GroupKey::line)) json.number("line", place.line, !place.file.empty());
  if (by(GroupKey::thread) || by(GroupKey::process)) json.number("pid", owner.pid, owner.pid >= 0);
  if (by(GroupKey::thread)) json.number("tid", owner.tid, owner.tid >= 0);
  if (by(GroupKey::thread) || by(GroupKey::process) || by(GroupKey::command))
    json.text("command", *owner.name);
  if (by(GroupKey::cpu)) json.number("cpu", owner.cpu.value_or(0), owner.cpu.has_value());
  json.raw("self", tally_json(row.self, all));
  json.raw("total", table.has_totals ? tally_json(row.total, all) : "null");
  if (row.inlined.empty()) return json.json();
  const auto part_json = [&](const profile::InlinedPart& part) {
    return JsonList::object()
        .text("function", part.function->name)
        .raw("self", tally_json(part.self, all))
        .json();
  };
  return json.raw("inlined_parts", array_of(row.inlined, -1, part_json)).json();
}

std::string values_json(const profile::RegisterValues& values, const ProfileView& view) {
  const auto value_json = [](const profile::CommonValue& one) {
    return JsonList::object()
        .text("value", hex(one.value))
        .number("samples", one.at_least)
        .number("exact", one.exact())
        .number("at_most", one.at_most)
        .json();
  };
  const auto function_values_json = [&](const profile::FunctionValues& one) {
    return function_json(*one.function)
        .number("samples", one.samples)
        .raw("values", array_of(one.values, depth + 2, value_json))
        .json();
  };
  return JsonList::object(depth)
      .text("register", values.name)
      .number("samples", values.samples)
      .number("samples_without", values.samples_without)
      .raw("functions", array_of(shown_rows(values, view), depth + 1, function_values_json))
      .json();
}

std::string latency_json(const profile::SourceLatency& source) {
  const profile::Latency latency = source.latency.value_or(profile::Latency{});
  const bool timed = source.latency.has_value();
  return JsonList::object()
      .text("source", source.source)
      .number("samples", source.samples)
      .number("mean", latency.mean, timed)
      .number("median", latency.median, timed)
      .number("p90", latency.p90, timed)
      .number("p99", latency.p99, timed)
      .number("most", latency.most, timed)
      .json();
}

std::string branch_json(const profile::HotBranch& branch) {
  const auto site_json = [](const profile::CodeSite& site) {
    return function_json(*site.function).text("offset", hex(site.offset)).json();
  };
  return JsonList::object()
      .raw("from", site_json(*branch.from))
      .raw("to", site_json(*branch.to))
      .number("taken", branch.taken)
      .number("mispredicted", branch.mispredicted, branch.with_prediction > 0)
      .json();
}

std::string event_json(const profile::EventProfile& event, const ProfileView& view) {
  const profile::ProfileTable& table = event.tables.front();
  const auto rows = shown_rows(table, event.all, view);
  JsonList json = JsonList::object(depth - 1);
  json.text("event", event.name)
      .number("samples", event.all.samples)
      .number("weight", event.all.weight)
      .raw("by", array_of(table.keys, -1, [](GroupKey key) { return json_string(name_of(key)); }))
      .raw("rows",
           array_of(rows, depth, [&](auto& row) { return row_json(row, table, event.all); }))
      .number("rows_left_out", table.rows.size() - rows.size());
  if (event.values) json.raw("values", values_json(*event.values, view));
  if (!event.latencies.empty()) json.raw("memory", array_of(event.latencies, depth, latency_json));
  if (!event.branches.empty())
    json.raw("branches", array_of(shown_rows(event.branches, view), depth, branch_json));
  return json.json();
}

}  // namespace

std::string json(const profile::Profile& profile, const ProfileView& view) {
  const perfdata::Recording& recording = *profile.recording;
  const JsonList machine = JsonList::object()
                               .text("arch", recording.arch)
                               .text("cpu", recording.cpu)
                               .text("kernel", recording.kernel)
                               .text("host", recording.host);
  const auto warning_json = [](const Error& warning) {
    return JsonList::object().text("cause", warning.cause).text("fix", warning.fix).json();
  };
  const auto one_event = [&](const auto& event) { return event_json(event, view); };
  return JsonList::object(0)
             .number("format", 1)
             .number("samples", profile.summary.samples)
             .number("exact_ip_samples", profile.summary.exact_samples)
             .number("lost", profile.summary.lost)
             .number("throttles", profile.summary.throttles)
             .number("cut_off", profile.summary.cut_off)
             .number("span_ns", profile.span_ns.value_or(0), profile.span_ns.has_value())
             .raw("command", array_of(recording.command_line, -1, json_string))
             .raw("machine", machine.json())
             .raw("warnings", array_of(profile.warnings, 1, warning_json))
             .raw("events", array_of(profile.events, 1, one_event))
             .json() +
         '\n';
}

}  // namespace perftally::tool
