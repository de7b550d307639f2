// Counts that were written to a file: by --save, or by `perf stat` in any of its forms.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/count.hpp"
#include "base/result.hpp"

namespace perftally::tool {

/// What some counts are of. All is empty for those of a whole run.
struct PartName {
  std::optional<std::uint64_t> run;  ///< From 1, in a file to which several were appended.
  std::optional<std::uint64_t> interval_end_ns;
  /// Each is a key of the saved result, such as "cpu" or "cgroup", and its value.
  std::vector<std::pair<std::string, std::string>> labels;

  friend bool operator==(const PartName&, const PartName&) = default;
};

struct CountedPart {
  PartName name;
  std::vector<Count> counts;
  std::optional<std::uint64_t> elapsed_ns;
};

struct CountsFile {
  std::vector<CountedPart> parts;    ///< At least one.
  std::optional<CountedPart> total;  ///< Where there are several, and they can be added up.
  std::string cpu_id;                ///< Only a saved result says.
  bool has_unread_lines = false;
  std::vector<std::string> notes;
};

/// Tells the forms apart by themselves. `path` may be "-".
Result<CountsFile> read_counts_file(const std::string& path);

}  // namespace perftally::tool
