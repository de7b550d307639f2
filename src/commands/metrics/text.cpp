#include "commands/metrics/text.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "counting/metric_tree.hpp"
#include "results/views/text_result.hpp"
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

}  // namespace perftally::tool
