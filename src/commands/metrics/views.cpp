// Prints the result of `perftally metrics` as text or as JSON.
#include <fmt/core.h>

#include "base/text.hpp"
#include "commands/metrics/offline.hpp"
#include "results/views/json.hpp"
#include "text/tables/metric_tree.hpp"
#include "text/tables/table.hpp"
#include "text/words.hpp"

namespace perftally::tool {
namespace {

std::string title_of(const SectionKey& name) {
  std::vector<std::string> words;
  if (name.run) words.push_back(fmt::format("run {}", *name.run));
  if (name.interval_end_ns)
    words.push_back(fmt::format("{:.3f} s", static_cast<double>(*name.interval_end_ns) / 1e9));
  for (const auto& [kind, value] : name.labels) {
    const std::string word = kind == "cpu" ? "CPU" : (kind == "tid" ? "thread" : kind);
    words.push_back(word + ' ' + for_terminal(value));
  }
  return join(words, " · ");
}

void add_metric_rows(Json& rows, const MetricsSection& section) {
  for (const metrics::Metric& metric : section.metrics) {
    Json& row = rows.emplace_back(metric_json(metric));
    if (section.name.run) row["run"] = *section.name.run;
    if (section.name.interval_end_ns) row["interval_end_ns"] = *section.name.interval_end_ns;
    for (const auto& [key, value] : section.name.labels) {
      const auto number = key == "cpu" || key == "tid" ? parse_unsigned(value) : std::nullopt;
      row[key] = number ? Json(*number) : Json(as_utf8(value));
    }
  }
}

}  // namespace

std::string as_json(const FileMetrics& evaluation) {
  Json all = Json::object();
  if (!evaluation.cpu.empty())
    all["machine"] = {{"cpu", evaluation.cpu}, {"id", evaluation.cpu_id}};
  Json& rows = all["metrics"] = Json::array();
  for (const MetricsSection& section : evaluation.sections) add_metric_rows(rows, section);
  if (evaluation.total) add_metric_rows(all["total"]["metrics"] = Json::array(), *evaluation.total);
  all["notes"] = evaluation.notes;
  return dump(all);
}

std::string as_text(const FileMetrics& evaluation) {
  std::vector<std::string> paragraphs;
  if (!evaluation.cpu.empty()) paragraphs.push_back(broken_to_fit(printable(evaluation.cpu)));
  const auto add = [&](const std::string& title, const MetricsSection& section) {
    const std::string blocks = format_metrics(section.metrics, "  ", true);
    if (blocks.empty()) return;
    paragraphs.push_back((title.empty() ? "" : broken_to_fit(title)) + blocks.substr(1));
  };
  for (const MetricsSection& section : evaluation.sections) add(title_of(section.name), section);
  if (evaluation.total) add("total", *evaluation.total);
  if (!evaluation.notes.empty()) paragraphs.push_back(notes_text(evaluation.notes));
  return join(paragraphs, "\n");
}

}  // namespace perftally::tool
