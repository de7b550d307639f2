// Finds out whether a debugger or another tracer is attached to the calling thread.
#pragma once

#include "translator/support/line_reader.hpp"
#include "translator/support/text.hpp"

namespace perftally::translator {

inline bool is_traced() {
  bool traced = false;
  for_each_line("/proc/thread-self/status", [&traced](const char* line) {
    const char* tracer = after(line, "TracerPid:\t");
    traced = tracer != nullptr && *tracer != '0';
    return tracer == nullptr;
  });
  return traced;
}

}  // namespace perftally::translator
