// The ring buffer through which the kernel delivers a perf event's records.
#pragma once

#include <cstring>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/result.hpp"
#include "os/kernel.hpp"

namespace perftally::perf_event {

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
  /// `body` is the record without its header, in one piece even if it wrapped around.
  using Visitor = std::function<void(std::uint32_t type, std::span<const std::byte> body)>;

  /// `data_pages` is a power of two. If locked memory is short, this maps a smaller ring.
  static Result<Ring> map(int event, std::size_t data_pages, os::Kernel& kernel);

  Ring(Ring&& other) noexcept;
  Ring& operator=(Ring&&) = delete;
  ~Ring();

  [[nodiscard]] std::size_t data_pages() const { return data_pages_; }
  /// Visits and consumes all pending records.
  void drain(const Visitor& visit);
  /// Appends all pending records to `records`, headers included, and consumes them.
  void move_to(std::string& records);
  /// Makes the destructor skip munmap. Call it in a forked child, which lacks the mapping.
  void abandon() { page_ = nullptr; }

 private:
  Ring(perf_event_mmap_page* page, std::size_t data_pages, os::Kernel& kernel)
      : page_(page), data_pages_(data_pages), kernel_(&kernel) {}

  perf_event_mmap_page* page_;
  std::size_t data_pages_;
  os::Kernel* kernel_;
};

}  // namespace perftally::perf_event
