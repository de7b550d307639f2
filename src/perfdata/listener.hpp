// The callbacks through which a Reader delivers a recording's records, in time order. The string
// views and spans in an argument are valid only during that call.
#pragma once

#include <cstdint>
#include <string_view>

#include "perfdata/sample.hpp"

namespace perftally::perfdata {

struct Mapping {
  std::int32_t pid = -1;
  std::uint64_t start = 0;
  std::uint64_t length = 0;
  std::uint64_t file_offset = 0;
  std::string_view path;
  std::string_view build_id;  ///< Empty unless the record carries a build id.
  bool kernel = false;
  bool executable = true;
  /// The kernel generated this code, as for a BPF program. `path` is then the function's name.
  bool generated = false;
};

struct ThreadName {
  std::int32_t pid = -1;
  std::int32_t tid = -1;
  std::string_view name;
  bool by_exec = false;
};

/// A FORK or EXIT record: a thread starts or ends.
struct TaskRecord {
  std::int32_t pid = -1;
  std::int32_t tid = -1;
  std::int32_t parent_pid = -1;
  std::int32_t parent_tid = -1;
  bool already_running = false;  ///< Synthesized by the recorder. The task's mappings follow.
  std::uint64_t time_ns = 0;
};

class Listener {
 public:
  virtual ~Listener() = default;

  virtual void on_sample(const Sample& /*sample*/) {}
  virtual void on_mapping(const Mapping& /*mapping*/) {}
  virtual void on_name(const ThreadName& /*name*/) {}
  virtual void on_fork(const TaskRecord& /*task*/) {}
  virtual void on_exit(const TaskRecord& /*task*/) {}
  /// Return true to stop reading early, for example when the output has been closed.
  [[nodiscard]] virtual bool should_stop() const { return false; }
};

}  // namespace perftally::perfdata
