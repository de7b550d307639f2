// Sorts a file's counts into runs, intervals and places.
#pragma once

#include <map>
#include <string_view>

#include "commands/metrics/counts_file.hpp"

namespace perftally::tool {

/// Equal for equal names.
std::string key_of(const PartName& name);

/// The parts of a file, in the order in which they first appear.
class Parts {
 public:
  CountedPart& operator[](const PartName& name);

  std::vector<CountedPart> all;

 private:
  std::map<std::string, std::size_t> index_;
};

/// An interval lasts from the end of the one before. A region's length is not known. Any other part
/// lasts as long as its run, which ends with its last interval unless the file says otherwise.
void set_durations(std::vector<CountedPart>& parts,
                   const std::map<std::uint64_t, std::uint64_t>& elapsed_by_run);

/// Takes the file's own summary, or adds its parts up if they can be.
void add_total(CountsFile& file);

}  // namespace perftally::tool
