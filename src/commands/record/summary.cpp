#include "commands/record/record.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "text/tables/table.hpp"
#include "text/words.hpp"

namespace perftally::tool {
namespace {

std::string size_text(std::uint64_t bytes) {
  const double kibibytes = static_cast<double>(bytes) / 1024;
  return kibibytes < 1024 ? group_digits(kibibytes, 1) + " KiB"
                          : group_digits(kibibytes / 1024, 1) + " MiB";
}

std::string event_line(const RecordSummary::Event& event) {
  std::string how = "read with each sample";
  if (event.frequency != 0) how = group_digits(event.frequency) + " Hz";
  if (event.period != 0)
    how = "every " + group_digits(event.period) + (event.is_clock ? " ns" : "");
  if (!event.mechanism.empty()) how += ", with " + event.mechanism;
  return broken_to_fit(fmt::format("  {}: {}", for_terminal(event.name), how));
}

}  // namespace

std::string summary(const RecordSummary& report, const std::string& path) {
  std::vector<std::string> parts{duration(report.elapsed_ns)};
  if (report.command_status) parts.push_back(fmt::format("exit {}", *report.command_status));
  parts.push_back(plural(report.samples, "sample"));
  if (report.exact_samples > 0) parts.push_back(group_digits(report.exact_samples) + " exact");
  if (report.lost > 0) parts.push_back(group_digits(report.lost) + " lost");
  parts.push_back(size_text(report.bytes) + (path == "-" ? "" : " in " + for_terminal(path)));

  std::string out = headline_of(parts);
  for (const RecordSummary::Event& event : report.events) out += event_line(event);
  return out + notes_text(report.notes);
}

}  // namespace perftally::tool
