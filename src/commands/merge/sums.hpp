// Adds up the rows of saved results event by event, and records what each source run contributed.
#pragma once

#include <map>
#include <perftally/measurement_sum.hpp>
#include <set>
#include <span>

#include "base/count.hpp"
#include "commands/merge/spread.hpp"

namespace perftally::tool {

/// The facts about one event's sum that a Count cannot hold.
struct SumDetails {
  std::set<std::string> engines;
  std::set<std::string> other_flags;  ///< The flags that this version does not know.
  OptionalValues values;              ///< One for each of SummedSection::sources.
  std::optional<Spread> spread;
  std::string partial_reason;     ///< The reason given by the first row without a value.
  bool lacks_only_ranks = false;  ///< The sum is partial only because some ranks have no file.
  OptionalValues runs;  ///< With -r: the sum of all first runs, of all second runs, and so on.
};

/// The sums for the whole run, for one cgroup or for one region.
struct SummedSection {
  std::vector<std::size_t> sources;  ///< Indices of the source runs with this section, ascending.
  ResultSection section;
  std::vector<SumDetails> details;  ///< One for each count in `section`.
};

/// Builds a SummedSection, one file at a time.
class SectionSummer {
 public:
  /// Adds the rows of one file, whose first source run has the index `first`. Rows that differ only
  /// in their position (CPU, interval and so on) are parts of the same count.
  void add(std::span<const SavedRow* const> rows, std::size_t first);

  /// What one source run contributed to each event.
  [[nodiscard]] OptionalValues values_of(std::size_t source) const;

  /// Returns the sums, without metrics. Every sum also gets `flags_of_all`. Remarks on the sums are
  /// appended to `notes`.
  SummedSection finish(std::span<const SourceRun> sources, Flags flags_of_all,
                       std::vector<Note>& notes) &&;

 private:
  struct EventSum {
    std::shared_ptr<const EventLabel> label;
    std::optional<std::size_t> labelled_by;  ///< The first source that has a value.
    MeasurementSum total;
    SumDetails details;
    bool only_counting_off = true;  ///< Rows lacked a value only where counting was off.
    std::string fault;              ///< Why the values cannot be added up.
    /// The first source that counted a different event or unit under this name, and its label.
    std::optional<std::pair<std::size_t, std::shared_ptr<const EventLabel>>> mismatch;
    bool mismatched_earlier = false;  ///< An earlier merge, now an input, found a mismatch.
    OptionalValues runs;              ///< From the sources that were saved with -r.
    std::uint64_t in_every_run = 0;   ///< From the sources that ran only once.
    bool lacks_runs = false;          ///< One ran once and is not exact: noise is unknown.
  };

  void add_row(EventSum& sum, const SavedRow& row, std::size_t first);
  static void add_runs(EventSum& sum, const SavedRow& row);
  Measurement finish_sum(EventSum& sum, std::span<const SourceRun> sources,
                         std::vector<Note>& notes);

  std::vector<std::size_t> sources_;
  std::vector<EventSum> sums_;
  /// Indices into `sums_`, by name and occurrence: an event may be listed twice, as in two groups.
  std::map<std::pair<std::string, std::size_t>, std::size_t> index_;
};

}  // namespace perftally::tool
