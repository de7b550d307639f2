// The memory of a RegionTable: a large sparse file, of which more is mapped as the table fills.
// Mapping all of it would count against the program's `ulimit -v`, and mlockall would fill it.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <span>

#include "os/mapping.hpp"

namespace perftally::counting {

class TableMemory {
 public:
  /// `fd` may be closed afterwards.
  static Result<std::unique_ptr<TableMemory>> of_file(int fd, std::size_t file_size);
  /// For a process that cannot create a file. This memory does not grow.
  static Result<std::unique_ptr<TableMemory>> anonymous(std::size_t size = std::size_t{64} << 20);
  TableMemory(const TableMemory&) = delete;
  TableMemory& operator=(const TableMemory&) = delete;
  ~TableMemory();

  /// Returns all mapped bytes, after trying to map at least `wanted`. Earlier results stay valid.
  /// Lock-free and async-signal-safe.
  std::span<std::byte> bytes(std::size_t wanted = 0);

 private:
  TableMemory(os::Mapping first, std::size_t limit) : first_(std::move(first)), limit_(limit) {}
  [[nodiscard]] std::size_t size_of_view(std::size_t view) const;

  os::Mapping first_;
  std::size_t limit_;
  /// Further mappings of the same file from its start, each twice as long as the one before.
  std::array<std::atomic<std::byte*>, 16> views_{};
};

}  // namespace perftally::counting
