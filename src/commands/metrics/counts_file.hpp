// Reads a file of counts for `perftally metrics`: a result of --save, or the output of `perf stat`
// in any of its formats. The counts are sorted into sections, one for each run, interval, CPU,
// thread, cgroup or region.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/count.hpp"
#include "base/result.hpp"

namespace perftally::tool {

/// Identifies a section. All fields are empty for the counts of a whole run.
struct SectionKey {
  std::optional<std::uint64_t> run;  ///< From 1. Set only if the file holds several runs.
  std::optional<std::uint64_t> interval_end_ns;
  /// Keys of the saved result, such as "cpu" or "cgroup", with their values.
  std::vector<std::pair<std::string, std::string>> labels;

  friend bool operator==(const SectionKey&, const SectionKey&) = default;
};

struct CountsSection {
  SectionKey name;
  std::vector<Count> counts;
  std::optional<std::uint64_t> elapsed_ns;
};

struct CountsFile {
  std::vector<CountsSection> sections;  ///< At least one.
  std::optional<CountsSection> total;   ///< If there are several sections that can be added up.
  std::string cpu_id;                   ///< Known only for a saved result.
  bool has_unread_lines = false;
  std::vector<std::string> notes;
};

/// Detects the file's format. `path` may be "-".
Result<CountsFile> read_counts_file(const std::string& path);

/// A string that is equal for equal keys, for use in maps.
std::string key_of(const SectionKey& name);

/// Collects sections in the order in which they first appear.
class SectionList {
 public:
  CountsSection& operator[](const SectionKey& name);

  std::vector<CountsSection> all;

 private:
  std::map<std::string, std::size_t> index_;
};

/// Sets each section's `elapsed_ns`. An interval starts where the previous one ended. A region's
/// length is unknown. Any other section lasts as long as its run. A run that is missing from
/// `elapsed_by_run` ends with its last interval.
void set_durations(std::vector<CountsSection>& sections,
                   const std::map<std::uint64_t, std::uint64_t>& elapsed_by_run);

/// Sets `file.total` to the file's own summary, or else to its sections' sum if they can be added.
void add_total(CountsFile& file);

/// Reads the output of `perf stat`, or ours under -x and -j. The result has no sections if the text
/// has no counts. An error's cause is phrased to follow the file's name.
Result<CountsFile> read_perf_output(std::string_view text);

}  // namespace perftally::tool
