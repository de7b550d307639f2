// The ring buffer through which the kernel sends an event's records.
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
  /// `body` is the record after its header, whole even where it wraps around the ring's end.
  using Visitor = std::function<void(std::uint32_t type, std::span<const std::byte> body)>;

  /// Takes a smaller ring than `data_pages`, a power of two, when locked memory is short.
  static Result<Ring> map(int event, std::size_t data_pages, os::Kernel& kernel);

  Ring(Ring&& other) noexcept;
  Ring& operator=(Ring&&) = delete;
  ~Ring();

  [[nodiscard]] std::size_t data_pages() const { return data_pages_; }
  void drain(const Visitor& visit);
  /// Appends all the records that wait, headers included.
  void move_to(std::string& records);
  /// In a forked child, which has no such mapping and may have something else at its address.
  void abandon() { page_ = nullptr; }

 private:
  Ring(perf_event_mmap_page* page, std::size_t data_pages, os::Kernel& kernel)
      : page_(page), data_pages_(data_pages), kernel_(&kernel) {}
  void copy_out(std::uint64_t position, std::span<std::byte> to) const;

  perf_event_mmap_page* page_;
  std::size_t data_pages_;
  os::Kernel* kernel_;
};

}  // namespace perftally::perf_event
