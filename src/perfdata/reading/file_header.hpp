// Reads all of a file but its records: the header, the events, and the features after the data.
#pragma once

#include <string>

#include "base/result.hpp"
#include "perfdata/reading/input.hpp"
#include "perfdata/reading/inventory.hpp"
#include "perfdata/reading/record_stream.hpp"

namespace perftally::perfdata {

struct FileHeader {
  Inventory inventory;  ///< Empty in pipe mode, where records bring it.
  Extent records;
  bool has_parts = false;  ///< More records are in files beside this one.
  std::string missing;     ///< How it shows that the file is cut off; empty if it does not.
};

Result<FileHeader> read_file_header(Input& input);

}  // namespace perftally::perfdata
