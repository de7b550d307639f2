#include "engines/perf_event/ring.hpp"

#include <algorithm>
#include <cstring>

namespace perftally::perf_event {

Result<Ring> Ring::map(int event, std::size_t data_pages, os::Kernel& kernel) {
  for (; data_pages > 0; data_pages /= 2) {
    if (perf_event_mmap_page* page = kernel.map(event, data_pages)) {
      return Ring{page, data_pages, kernel};
    }
  }
  return Error{.code = Errc::resources,
               .cause = "the allowance of locked memory for perf_event buffers is spent",
               .fix = "raise `ulimit -l`, or stop other profilers"};
}

Ring::Ring(Ring&& other) noexcept
    : page_(std::exchange(other.page_, nullptr)),
      data_pages_(other.data_pages_),
      kernel_(other.kernel_) {}

Ring::~Ring() {
  if (page_ != nullptr) kernel_->unmap(page_, data_pages_);
}

void Ring::copy_out(std::uint64_t position, std::span<std::byte> to) const {
  const auto* data = reinterpret_cast<const std::byte*>(page_) + page_->data_offset;
  const std::size_t from = position % page_->data_size;
  const std::size_t before_end = std::min<std::size_t>(to.size(), page_->data_size - from);
  std::copy_n(data + from, before_end, to.data());
  std::copy_n(data, to.size() - before_end, to.data() + before_end);
}

void Ring::drain(const Visitor& visit) {
  const std::uint64_t head = __atomic_load_n(&page_->data_head, __ATOMIC_ACQUIRE);
  std::vector<std::byte> body;
  perf_event_header header{};
  for (std::uint64_t tail = page_->data_tail; tail < head; tail += header.size) {
    copy_out(tail, std::as_writable_bytes(std::span{&header, 1}));
    if (header.size < sizeof header || header.size > head - tail) break;
    body.resize(header.size - sizeof header);
    copy_out(tail + sizeof header, body);
    visit(header.type, body);
  }
  __atomic_store_n(&page_->data_tail, head, __ATOMIC_RELEASE);
}

void Ring::move_to(std::string& records) {
  const std::uint64_t head = __atomic_load_n(&page_->data_head, __ATOMIC_ACQUIRE);
  const std::uint64_t tail = page_->data_tail;
  const auto* data = reinterpret_cast<const char*>(page_) + page_->data_offset;
  const std::size_t from = tail % page_->data_size;
  const std::size_t before_end = std::min<std::size_t>(head - tail, page_->data_size - from);
  records.append(data + from, before_end).append(data, head - tail - before_end);
  __atomic_store_n(&page_->data_tail, head, __ATOMIC_RELEASE);
}

}  // namespace perftally::perf_event
