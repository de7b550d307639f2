// Reads all of a file but its records: the header, the events, and the features after the data.
#pragma once

#include <string>

#include "base/result.hpp"
#include "perfdata/reading/input_file.hpp"
#include "perfdata/reading/record_stream.hpp"
#include "perfdata/reading/recording_builder.hpp"

namespace perftally::perfdata {

struct FileHeader {
  RecordingBuilder builder;  ///< Empty in pipe mode, where records bring it.
  RecordRange records;
  bool has_parts = false;  ///< More records are in files beside this one.
  std::string truncation;  ///< How it shows that the file is cut off; empty if it does not.
};

Result<FileHeader> read_file_header(InputFile& input);

}  // namespace perftally::perfdata
