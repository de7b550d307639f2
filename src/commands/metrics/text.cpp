#include "commands/metrics/text.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "counting/metric_tree.hpp"
#include "results/views/json.hpp"
#include "text/tables/table.hpp"
#include "text/words.hpp"

namespace perftally::tool {
namespace {

std::string title_of(const PartName& name) {
  std::vector<std::string> parts;
  if (name.run) parts.push_back(fmt::format("run {}", *name.run));
  if (name.interval_end_ns)
    parts.push_back(fmt::format("{:.3f} s", static_cast<double>(*name.interval_end_ns) / 1e9));
  for (const auto& [kind, value] : name.labels) {
    const std::string word = kind == "cpu" ? "CPU" : (kind == "tid" ? "thread" : kind);
    parts.push_back(word + ' ' + printable(as_utf8(value)));
  }
  return join(parts, " · ");
}

Json part_json(const EvaluatedPart& part) {
  Json list = Json::array();
  for (const metrics::Metric& metric : part.metrics) {
    Json row = metric_json(metric);
    if (part.name.run) row["run"] = *part.name.run;
    if (part.name.interval_end_ns) row["interval_end_ns"] = *part.name.interval_end_ns;
    for (const auto& [key, value] : part.name.labels) {
      const auto number = key == "cpu" || key == "tid" ? parse_unsigned(value) : std::nullopt;
      row[key] = number ? Json(*number) : Json(as_utf8(value));
    }
    list.push_back(std::move(row));
  }
  return list;
}

}  // namespace

std::string as_text(const Evaluation& evaluation) {
  std::vector<std::string> paragraphs;
  if (!evaluation.cpu.empty()) paragraphs.push_back(broken_to_fit(printable(evaluation.cpu)));
  const auto add = [&](const std::string& title, const EvaluatedPart& part) {
    const std::string blocks = counting::format_metrics(part.metrics, "  ", true);
    if (blocks.empty()) return;
    paragraphs.push_back((title.empty() ? "" : broken_to_fit(title)) + blocks.substr(1));
  };
  for (const EvaluatedPart& part : evaluation.parts) add(title_of(part.name), part);
  if (evaluation.total) add("total", *evaluation.total);
  if (!evaluation.notes.empty()) paragraphs.push_back(notes_text(evaluation.notes));
  return join(paragraphs, "\n");
}

std::string as_json(const Evaluation& evaluation) {
  Json all = Json::object();
  if (!evaluation.cpu.empty())
    all["machine"] = {{"cpu", evaluation.cpu}, {"id", evaluation.cpu_id}};
  all["metrics"] = Json::array();
  for (const EvaluatedPart& part : evaluation.parts) {
    for (Json& row : part_json(part)) all["metrics"].push_back(std::move(row));
  }
  if (evaluation.total) all["total"]["metrics"] = part_json(*evaluation.total);
  all["notes"] = evaluation.notes;
  return dump(all);
}

}  // namespace perftally::tool
