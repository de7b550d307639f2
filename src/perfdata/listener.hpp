// What a recording tells, in the order of time. Views live only for the call that brings them.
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
  std::string_view build_id;  ///< Empty unless the record has one.
  bool kernel = false;
  bool executable = true;
  /// Code that the kernel made, such as a BPF program. `path` is its one function's name.
  bool generated = false;
};

struct ThreadName {
  std::int32_t pid = -1;
  std::int32_t tid = -1;
  std::string_view name;
  bool by_exec = false;
};

/// A thread that starts or ends.
struct TaskRecord {
  std::int32_t pid = -1;
  std::int32_t tid = -1;
  std::int32_t parent_pid = -1;
  std::int32_t parent_tid = -1;
  bool already_running = false;  ///< The recorder made the record up; its mappings follow.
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
  /// True ends the reading early, as when the output has been closed.
  [[nodiscard]] virtual bool has_had_enough() const { return false; }
};

}  // namespace perftally::perfdata
