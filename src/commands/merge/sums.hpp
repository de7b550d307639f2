// Adds up saved rows, and keeps what each source gave.
#pragma once

#include <map>
#include <set>
#include <span>

#include "commands/merge/spread.hpp"

namespace perftally::tool {

/// What a Count does not say of a sum.
struct SumDetails {
  std::set<std::string> engines;
  std::set<std::string> other_flags;
  Values values;  ///< For each of the table's sources.
  std::optional<Spread> spread;
  std::string partial_reason;     ///< That of the first row without a value.
  bool lacks_only_ranks = false;  ///< As in SavedRow.
  Values runs;  ///< Under -r: the sum of the first runs, that of the second, and so on.
};

/// The sums of the whole run, of a cgroup or of a region.
struct Sums {
  std::vector<std::size_t> sources;  ///< Those that have this table, ascending.
  ResultSection section;
  std::vector<SumDetails> details;  ///< For each count.
};

class Summer {
 public:
  /// The rows of one file, whose sources start at `first`. Those that differ only in their
  /// position are parts of one count.
  void add(std::span<const SavedRow* const> rows, std::size_t first);

  /// What one source gave for each event.
  [[nodiscard]] Values values_of(std::size_t source) const;

  /// As in ResultSection.
  bool includes_idle_time = false;

  /// Without metrics. `flags_of_all` are those that the choice of files gives every sum. `notes`
  /// gains what the user should know of the sums.
  Sums finish(std::span<const Source> sources, Flags flags_of_all,
              std::vector<std::string>& notes) &&;

 private:
  struct Sum {
    std::shared_ptr<const EventLabel> label;
    std::optional<std::size_t> labelled_by;  ///< The first source that has a value.
    Measurement total{.status = Status::exact};
    SumDetails details;
    std::string fault;  ///< Why there can be no sum, though there are values.
    /// The first source that counted something else under this name, and what.
    std::optional<std::pair<std::size_t, std::shared_ptr<const EventLabel>>> odd;
    Values runs;
    std::uint64_t in_every_run = 0;  ///< From the sources that ran once.
    bool lacks_runs = false;
  };

  Sum& sum_for(const Count& count, std::size_t occurrence);
  void add_row(Sum& sum, const SavedRow& row, std::size_t first);
  static void add_runs(Sum& sum, const SavedRow& row);
  Count finish_count(Sum& sum, std::span<const Source> sources, std::vector<std::string>& notes);

  std::vector<std::size_t> sources_;
  std::vector<Sum> sums_;
  /// An event may be asked for twice, as in two groups.
  std::map<std::pair<std::string, std::size_t>, std::size_t> index_;
};

}  // namespace perftally::tool
