#include "engines/soft/functions/function_names.hpp"

#include <map>
#include <set>
#include <unordered_map>

#include "base/text.hpp"
#include "profile/symbols/demangle.hpp"

namespace perftally::soft {
namespace {

using translator::EventCounts;

class FunctionSorter {
 public:
  explicit FunctionSorter(CodeModules& modules) : modules_(modules) {}

  EventCounts& tally_at(translator::CodeLocation place) {
    if (place < from_ || place >= until_) find(place);
    return *current_;
  }

  [[nodiscard]] NamedTallies result() const {
    std::map<std::pair<std::string, std::string>, EventCounts> merged;
    EventCounts total{};
    for (const auto& [module, functions] : tallies_) {
      for (const auto& [symbol, tally] : functions) {
        const std::string name = symbol.empty() ? "[unknown]" : profile::demangle(symbol);
        merged[{as_utf8(name), as_utf8(module.second)}].add(tally);
        total.add(tally);
      }
    }
    NamedTallies named{.notes = notes(total.of[translator::instructions])};
    for (const auto& [key, tally] : merged)
      named.functions.push_back({key.first, key.second, tally});
    return named;
  }

 private:
  void find(translator::CodeLocation place) {
    const PlaceName name = modules_.name_of(place);
    current_ = &tallies_[{translator::module_at(place), name.module}][name.symbol];
    from_ = place;
    until_ = name.until;
  }

  /// Nearly every program calls a stripped library, so only modules with real work get a note.
  [[nodiscard]] std::vector<std::string> notes(std::uint64_t total) const {
    std::set<std::string> notes;
    for (const auto& [module, functions] : tallies_) {
      const auto unnamed = functions.find("");
      if (unnamed != functions.end() &&
          static_cast<std::int64_t>(unnamed->second.of[translator::instructions] - total / 100) > 0)
        notes.insert(modules_.why_nameless(module.first));
    }
    notes.erase("");
    return {notes.begin(), notes.end()};
  }

  CodeModules& modules_;
  /// By the module's index and the name that it is shown under, and then by mangled name.
  std::map<std::pair<std::uint32_t, std::string_view>,
           std::unordered_map<std::string_view, EventCounts>>
      tallies_;
  // The last function found, and the range of locations that it covers.
  EventCounts* current_ = nullptr;
  translator::CodeLocation from_ = 0;
  translator::CodeLocation until_ = 0;
};

}  // namespace

NamedTallies tally_functions(const BlockRunCounts& passes, const BlockIndex& blocks,
                             CodeModules& modules) {
  FunctionSorter sorter{modules};
  for (std::size_t block = 0; block < passes.size(); ++block) {
    if (passes[block] == 0) continue;
    translator::for_each_instruction(blocks.block_description(block),
                                     [&](translator::CodeLocation place, unsigned events) {
                                       sorter.tally_at(place).add_to_each(passes[block], events);
                                     });
  }
  return sorter.result();
}

}  // namespace perftally::soft
