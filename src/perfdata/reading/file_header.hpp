// Reads everything in a perf.data file except its records: the header, events and features.
#pragma once

#include <string>

#include "base/result.hpp"
#include "perfdata/reading/input_file.hpp"
#include "perfdata/reading/record_stream.hpp"
#include "perfdata/reading/recording_builder.hpp"

namespace perftally::perfdata {

struct FileHeader {
  RecordingBuilder builder;  ///< Empty in pipe mode, where records describe the events.
  RecordRange records;
  bool has_parts = false;  ///< More records are in the files data.0, data.1 and so on.
  std::string truncation;  ///< Why the file seems to be cut off; empty if it seems whole.
};

Result<FileHeader> read_file_header(InputFile& input);

}  // namespace perftally::perfdata
