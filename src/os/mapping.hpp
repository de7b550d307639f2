// Memory mappings that are unmapped when their owner is destroyed.
#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "base/result.hpp"

namespace perftally::os {

class Mapping {
 public:
  /// Private zeroed memory, which costs nothing until it is touched.
  static Result<Mapping> anonymous(std::size_t size);
  /// Maps the first `size` bytes of a file, writable and shared with other processes.
  static Result<Mapping> shared(int fd, std::size_t size);

  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

 private:
  explicit Mapping(std::span<std::byte> bytes) : bytes_(bytes) {}
  static Result<Mapping> map(int fd, std::size_t size, int flags);

  std::span<std::byte> bytes_;
};

/// Memory that reads as zeros in a forked child. Unlike pthread_atfork, this also catches _Fork
/// and a bare clone, and assembly can test it with one instruction.
class WipedOnFork {
 public:
  static Result<WipedOnFork> allocate(std::size_t size);

  template <class T>
  [[nodiscard]] T* as() const {
    return reinterpret_cast<T*>(mapping_.bytes().data() + marker_size);
  }
  /// False before Linux 4.14, where the memory keeps its contents. forked() works there too.
  [[nodiscard]] bool really_wiped() const { return process_ == 0; }
  /// Whether this is a child of the process that allocated the memory.
  [[nodiscard]] bool forked() const {
    return really_wiped() ? mapping_.bytes()[0] == std::byte{0} : getpid() != process_;
  }

 private:
  static constexpr std::size_t marker_size = 64;
  WipedOnFork(Mapping mapping, pid_t process) : mapping_(std::move(mapping)), process_(process) {}

  Mapping mapping_;
  pid_t process_;
};

}  // namespace perftally::os
