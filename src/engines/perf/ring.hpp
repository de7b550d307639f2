// The ring buffer through which the kernel sends an event's records.
#pragma once

#include <cstring>
#include <functional>
#include <span>
#include <vector>

#include "base/result.hpp"
#include "os/kernel.hpp"

namespace perftally::perf {

/// The value at `offset` in a record, or 0 if the record is too short.
template <class T>
T field(std::span<const std::byte> body, std::size_t offset) {
  T value{};
  if (offset <= body.size() && sizeof value <= body.size() - offset) {
    std::memcpy(&value, body.data() + offset, sizeof value);
  }
  return value;
}

class Ring {
 public:
  /// `body` is the record after its header, whole even where it wraps around the ring's end.
  using Visitor = std::function<void(std::uint32_t type, std::span<const std::byte> body)>;

  /// Takes a smaller ring than `data_pages`, a power of two, when locked memory is short.
  static Result<Ring> map(int event, std::size_t data_pages, os::Kernel& kernel);

  Ring(Ring&& other) noexcept;
  Ring& operator=(Ring&&) = delete;
  ~Ring();

  void drain(const Visitor& visit);

 private:
  Ring(perf_event_mmap_page* page, std::size_t data_pages, os::Kernel& kernel)
      : page_(page), data_pages_(data_pages), kernel_(&kernel) {}
  void copy_out(std::uint64_t position, std::span<std::byte> to) const;

  perf_event_mmap_page* page_;
  std::size_t data_pages_;
  os::Kernel* kernel_;
};

}  // namespace perftally::perf
