// Reads the input as JSON, and as the output of `perf stat`.
#include "base/json.hpp"
#include "commands/metrics/counts_file.hpp"
#include "fuzz/target.hpp"

namespace perftally::fuzz {
namespace {

/// Reaches every value, and has each describe itself and its place.
void walk(const JsonNode& root) {
  for (std::vector<JsonNode> left{root}; !left.empty();) {
    const JsonNode node = left.back();
    left.pop_back();
    if (node.is(JsonKind::list)) node.each_item([&](const JsonNode& one) { left.push_back(one); });
    if (node.is(JsonKind::object))
      node.each_member([&](std::string_view, const JsonNode& one) { left.push_back(one); });
    try {
      node.expect(false, "different");
    } catch (const WrongJson&) {
      continue;
    }
    require(false, "a failed expectation throws");
  }
}

}  // namespace

bool try_input(std::string_view input) {
  if (const auto document = JsonDocument::parse(input)) walk(document->root());
  auto file = tool::read_perf_output(input);
  if (!file) return false;
  tool::add_total(*file);
  for (const tool::CountsSection& section : file->sections) {
    for (const Count& count : section.counts)
      require(count.value() || !count.reason().empty(), "a count has a value or a reason");
  }
  return !file->sections.empty();
}

std::vector<std::string> seeds() {
  return {
      "# started on Friday\n1.000000001,S0,4,12,50,msec,task-clock,0,51%,12500000,100,00,,\n"
      "2.000000001,S0,4,4.00E+09,,cpu/event=0x3c,umask=0/u,web,9,50.00,3.2,GHz [partial]\n",
      "CPU0;1234.560000;task-clock\nCPU0;<not counted>;raw 0x1a8\n",
      " Performance counter stats for 'a':\n\n 1,234.56 msec task-clock\n"
      " 3 000 instructions  # 2.00 insn per cycle\n   # 0.50 stalled  ( +- 0.1% ) [50.00%]\n"
      " 1.500 +- 0.001 seconds time elapsed\n",
      R"([{"interval": 1.5, "counter-value": "12.000000", "event": "cycles", "flags": ["proxy"],)"
      R"( "cpu": "1", "metric-value": -1e3, "more": {"a": [null, true, "\u00e9"]}}])"};
}

}  // namespace perftally::fuzz
