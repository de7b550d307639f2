#include "counting/recorded_counts.hpp"

namespace perftally::counting {

ResultContext::ResultContext(const RecordInterpreter& opened, const metrics::Selection& selection)
    : interpreter(opened),
      metrics(as_opened(opened.events), selection),
      metrics_requested(!selection.ratios.empty() || selection.compiled) {
  for (std::size_t event = 0; event < interpreter.events.size(); ++event) {
    labels.push_back(interpreter.events[event].label.get());
    plain_events.emplace_back(interpreter, event);
  }
}

RecordedCounts::RecordedCounts(std::shared_ptr<const ResultContext> shared,
                               std::vector<std::uint64_t> words)
    : context(std::move(shared)), record(std::move(words)) {
  labels = context->labels;
  is_recorded = true;
}

Count RecordedCounts::at(std::size_t index) const {
  const CountedEvent& event = context->interpreter.events[index];
  if (refusal != nullptr) return {event.label, unavailable(refusal)};
  RegionUsage usage = context->interpreter.usage(index, view());
  if (unoptimised) usage.flags |= unoptimised_edges;
  return {event.label, conclude(usage, event.traits, *event.label)};
}

std::vector<metrics::Metric> RecordedCounts::derive(std::span<const Count> all) const {
  // The elapsed time includes the edges, so it is used only if metrics were asked for by name.
  if (!context->metrics_requested) return context->metrics.evaluate(all);
  return context->metrics.evaluate_region(all, refusal == nullptr ? view().elapsed_ns : 0);
}

}  // namespace perftally::counting
