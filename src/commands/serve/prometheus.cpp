// Writes the exporter's totals in Prometheus's text format.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/text.hpp"
#include "commands/serve/totals.hpp"

namespace perftally::tool {
namespace {

struct Family {
  std::string_view name;
  std::string_view help;
  std::string_view type = "counter";
};

constexpr Family plain{"perftally_events_total", "Events, scaled up where a counter was shared."};
constexpr Family seconds{"perftally_event_seconds_total", "Events that measure time."};
constexpr Family joules{"perftally_event_joules_total", "Events that measure energy."};
constexpr Family bytes{"perftally_event_bytes_total", "Events that measure data."};
constexpr Family raw{"perftally_raw_events_total", "What the counter read, with no scaling."};
constexpr Family enabled{"perftally_enabled_seconds_total", "Time that was to be counted."};
constexpr Family running{"perftally_running_seconds_total", "Time that the event had a counter."};
constexpr Family info{"perftally_event_info", "How the event is counted.", "gauge"};
constexpr Family missing{"perftally_event_unavailable",
                         "1 if the event cannot be counted here, with the reason.", "gauge"};
constexpr Family dropped{"perftally_dropped_readings_total",
                         "Readings that failed or were impossible, and were left out."};
constexpr Family why_dropped{"perftally_dropped_reading_info", "Why the last one was left out.",
                             "gauge"};
constexpr Family partial{"perftally_partial",
                         "1 if the totals of this CPU or cgroup lack some of its work.", "gauge"};
constexpr Family lost{"perftally_lost_endings_total",
                      "Vanished cgroups and CPUs whose final counts nobody scraped."};

constexpr std::uint64_t billion = 1'000'000'000;

/// The metric family of an event, and the factor that converts its count to the family's unit.
struct Unit {
  const Family* family = &plain;
  double factor = 1;
};

Unit unit_of(const EventLabel& label) {
  static constexpr std::pair<std::string_view, Unit> known[] = {
      {"ns", {&seconds, 1e-9}},   {"us", {&seconds, 1e-6}},   {"usec", {&seconds, 1e-6}},
      {"ms", {&seconds, 1e-3}},   {"msec", {&seconds, 1e-3}}, {"s", {&seconds, 1}},
      {"Joules", {&joules, 1}},   {"Bytes", {&bytes, 1}},     {"KiB", {&bytes, 1 << 10}},
      {"MiB", {&bytes, 1 << 20}}, {"MB", {&bytes, 1e6}}};
  for (const auto& [name, unit] : known) {
    if (equal_ignoring_case(name, label.unit)) return {unit.family, unit.factor * label.scale};
  }
  return {&plain, label.scale};
}

/// A label must be UTF-8, and different names must stay different. So a byte that is not UTF-8
/// becomes U+FFFD and its two hex digits, as do the bytes of U+FFFD itself.
std::string label(std::string_view name, std::string_view value) {
  constexpr std::string_view replacement = "\xef\xbf\xbd";
  std::string out = std::string{name} + "=\"";
  while (!value.empty()) {
    const std::size_t length = value.starts_with(replacement) ? 0 : character_length(value);
    if (length == 0) {
      out += fmt::format("{}{:02x}", replacement, static_cast<unsigned char>(value.front()));
    } else if (value.front() == '\n') {
      out += "\\n";
    } else {
      if (value.front() == '"' || value.front() == '\\') out += '\\';
      out += value.substr(0, length);
    }
    value.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return out + '"';
}

void append_whole(std::string& out, Total number) {
  if (number > std::numeric_limits<std::uint64_t>::max()) {
    out += fmt::to_string(number);
  } else {
    const fmt::format_int digits{static_cast<std::uint64_t>(number)};
    out.append(digits.data(), digits.size());
  }
}

void append_total(std::string& out, Total count, double factor) {
  if (factor == 1 || count == 0) return append_whole(out, count);
  if (std::abs(factor * billion - 1) > 1e-12) {
    out += fmt::to_string(static_cast<double>(count) * factor);
    return;
  }
  append_whole(out, count / billion);  // Nanoseconds are written exactly.
  const std::size_t point = out.size();
  append_whole(out, billion + count % billion);
  out[point] = '.';
}

void append_heading(std::string& out, const Family& family) {
  out += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", family.name, family.help, family.type);
}

/// Writes the families that have a series for each target. Each label is escaped only once.
class TargetWriter {
 public:
  TargetWriter(const Totals& totals, std::string& out) : out_(out) {
    for (const ExportedEvent& event : totals.events())
      events_.push_back(
          {label("event", event.label->event), unit_of(*event.label), event.unproven});
    std::size_t label_bytes = 0;
    for (const auto& [cgroup, cpus] : totals.targets()) {
      const std::string in_cgroup = cgroup.empty() ? "" : ',' + label("cgroup", cgroup);
      for (const auto& [cpu, target] : cpus) {
        const std::string on_cpu =
            cpu == Totals::all_cpus ? "" : ",cpu=\"" + std::to_string(cpu) + '"';
        targets_.push_back({on_cpu + in_cgroup + "} ", &target});
        label_bytes += targets_.back().labels.size();
      }
    }
    constexpr std::size_t rest_of_line = 80;
    out_.reserve(out_.size() + 4 * events_.size() * (label_bytes + rest_of_line * targets_.size()));
  }

  void write_values(const Family& family) {
    write(family, [&](const Event& event, const Series& series) {
      const bool shown =
          event.unit.family == &family && !event.unproven && series.value_is_current();
      return shown ? std::optional{Sample{series.sum.of(&Measurement::value), event.unit.factor}}
                   : std::nullopt;
    });
  }

  void write_all(const Family& family, std::uint64_t Measurement::*number, double factor) {
    write(family, [&](const Event&, const Series& series) {
      return std::optional{Sample{series.sum.of(number), factor}};
    });
  }

  void write_partial() {
    append_heading(out_, partial);
    for (const Target& target : targets_) {
      if (!target.totals->is_partial) continue;
      const std::string_view labels = target.labels;
      out_ +=
          fmt::format("{}{{{}1\n", partial.name, labels.substr(labels.starts_with(',') ? 1 : 0));
    }
  }

 private:
  struct Event {
    std::string labels;
    Unit unit;
    bool unproven;
  };
  struct Target {
    std::string labels;
    const TargetTotals* totals;
  };
  struct Sample {
    Total count;
    double factor;
  };

  template <class SampleOf>
  void write(const Family& family, const SampleOf& sample_of) {
    bool has_heading = false;
    for (std::size_t column = 0; column < events_.size(); ++column) {
      const std::string start = fmt::format("{}{{{}", family.name, events_[column].labels);
      for (const Target& target : targets_) {
        const Series& series = target.totals->series[column];
        const auto sample = series.exists ? sample_of(events_[column], series) : std::nullopt;
        if (!sample) continue;
        if (!std::exchange(has_heading, true)) append_heading(out_, family);
        out_.append(start).append(target.labels);
        append_total(out_, sample->count, sample->factor);
        out_ += '\n';
      }
    }
  }

  std::string& out_;
  std::vector<Event> events_;
  std::vector<Target> targets_;
};

void append_events(std::string& out, const std::vector<ExportedEvent>& events) {
  const auto append = [&](const Family& family, const ExportedEvent& event,
                          const std::string& more_labels, std::uint64_t value) {
    out += fmt::format("{}{{{}{}}} {}\n", family.name, label("event", event.label->event),
                       more_labels, value);
  };
  append_heading(out, info);
  for (const ExportedEvent& event : events) {
    append(
        info, event,
        fmt::format(",{},{},{},{}", label("counted_as", event.label->counted_as),
                    label("engine", to_string(event.label->engine)),
                    label("flags", join(names_of(event.traits.flags), ",")),
                    label("unit", unit_of(*event.label).family == &plain ? event.label->unit : "")),
        1);
  }
  append_heading(out, missing);
  for (const ExportedEvent& event : events) {
    std::string_view reason = event.traits.unavailable;
    if (reason.empty() && event.unproven) reason = doubtful_zero;
    append(missing, event, reason.empty() ? "" : ',' + label("reason", reason), !reason.empty());
  }
  append_heading(out, dropped);
  for (const ExportedEvent& event : events) {
    if (event.traits.unavailable.empty()) append(dropped, event, "", event.dropped_readings);
  }
  append_heading(out, why_dropped);
  for (const ExportedEvent& event : events) {
    if (event.dropped_readings > 0)
      append(why_dropped, event, ',' + label("reason", event.why_dropped), 1);
  }
}

}  // namespace

std::string prometheus(const Totals& totals) {
  std::string out;
  append_events(out, totals.events());
  append_heading(out, lost);
  out += fmt::format("{} {}\n", lost.name, totals.lost_targets());

  TargetWriter targets{totals, out};
  for (const Family* family : {&plain, &seconds, &joules, &bytes}) targets.write_values(*family);
  targets.write_all(raw, &Measurement::raw, 1);
  targets.write_all(enabled, &Measurement::enabled_ns, 1e-9);
  targets.write_all(running, &Measurement::running_ns, 1e-9);
  targets.write_partial();
  return out;
}

}  // namespace perftally::tool
