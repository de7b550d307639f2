// The samples of a recording, one by one, as text or as JSON Lines.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "perfdata/reading/reader.hpp"
#include "profile/symbols/symbolizer.hpp"

namespace perftally::tool {

class SampleWriter {
 public:
  virtual ~SampleWriter() = default;
  /// Whole lines.
  virtual void append(const perfdata::Sample& sample, std::string& out) = 0;
};

// The arguments must outlive the writer.

std::unique_ptr<SampleWriter> json_samples(const perfdata::Recording& recording,
                                           profile::Symbolizer& symbolizer);
/// The layout of `perf script -F +pid --ns`: one line a sample, or a paragraph with its stack.
/// Without a choice of `stacks`, those samples get one that were recorded with a call graph.
std::unique_ptr<SampleWriter> text_samples(const perfdata::Recording& recording,
                                           profile::Symbolizer& symbolizer,
                                           std::optional<bool> stacks);

/// A warning, if samples were lost or the kernel throttled the events.
std::optional<Error> gaps_in(const perfdata::Summary& summary);

}  // namespace perftally::tool
