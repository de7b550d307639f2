// Prints the samples of a recording one by one, as text or as JSON Lines. The writers run millions
// of times, so they format each name once and cache the text.
#pragma once

#include <bit>
#include <charconv>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "profile/symbols/symbolizer.hpp"

namespace perftally::tool {

class SampleWriter {
 public:
  virtual ~SampleWriter() = default;
  /// Appends the whole lines of one sample to `out`.
  virtual void append(const perfdata::Sample& sample, std::string& out) = 0;
};

// The arguments of these two functions must outlive the writer.

std::unique_ptr<SampleWriter> json_samples(const perfdata::Recording& recording,
                                           profile::Symbolizer& symbolizer);
/// Uses the layout of `perf script -F +pid --ns`: a line for each sample, or a paragraph with its
/// stack. If `stacks` is empty, a sample's stack is shown if it was recorded with a call graph.
std::unique_ptr<SampleWriter> text_samples(const perfdata::Recording& recording,
                                           profile::Symbolizer& symbolizer,
                                           std::optional<bool> stacks);

/// Appends a number, padded on the left to `width`.
template <int base = 10, class Number>
void append_number(std::string& out, Number number, std::size_t width = 0, char filling = ' ') {
  char digits[24];
  const auto size =
      static_cast<std::size_t>(std::to_chars(digits, std::end(digits), number, base).ptr - digits);
  if (size < width) out.append(width - size, filling);
  out.append(digits, size);
}

inline void append_hex(std::string& out, std::uint64_t number) {
  append_number<16>(out += "0x", number);
}

/// Returns `texts[id]`, and calls `make` to fill it in on first use.
template <class Text, class Make>
const Text& cached_text(std::vector<Text>& texts, std::size_t id, Make make) {
  if (id >= texts.size()) texts.resize(id + 1);
  if (texts[id].empty()) texts[id] = make();
  return texts[id];
}

using profile::StackEntry;

inline std::size_t id_of(const StackEntry& call) {
  return std::size_t{call.site->id} * 2 + (call.is_return ? 1 : 0);
}

/// The offset of the printed address in its function. For a caller, that is the return address.
inline std::uint64_t offset_of(const StackEntry& call) {
  return call.site->offset + (call.is_return ? 1 : 0);
}

/// Caches the names in a recording, escaped for one output format.
class SampleNames {
 public:
  using Escape = std::string (*)(std::string_view);

  SampleNames(const perfdata::Recording& recording, Escape escape)
      : recording_(recording), escape_(escape) {}

  const std::string& event(std::size_t index);
  /// The name of the event that `sample.counts[index]` belongs to.
  const std::string& member(const perfdata::Sample& sample, std::size_t index);
  /// `name` must come from Symbolizer::thread_name, since its address is the cache key.
  const std::string& thread(const std::string& name);
  /// The text that `describe` returns for these perf_mem_data_src bits.
  const std::string& data_source(std::uint64_t bits, std::string (*describe)(std::uint64_t));

  /// Calls `take` with each register's name and value.
  template <class Take>
  void for_each(const perfdata::Registers& registers, Take take) {
    std::uint64_t left = registers.mask;
    for (std::size_t index = 0; left != 0; left &= left - 1, ++index)
      take(register_name(static_cast<unsigned>(std::countr_zero(left))), registers.values[index]);
  }

 private:
  const std::string& register_name(unsigned number);

  const perfdata::Recording& recording_;
  Escape escape_;
  std::vector<std::string> events_;
  std::string unknown_event_;
  std::vector<std::string> registers_;
  std::unordered_map<const std::string*, std::string> threads_;
  std::unordered_map<std::uint64_t, std::string> data_sources_;
};

}  // namespace perftally::tool
