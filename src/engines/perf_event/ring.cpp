#include "engines/perf_event/ring.hpp"

#include <algorithm>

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

void Ring::drain(const Visitor& visit) {
  std::string records;
  move_to(records);
  for (auto rest = std::as_bytes(std::span{records}); !rest.empty();) {
    const auto header = field<perf_event_header>(rest, 0);
    if (header.size < sizeof header || header.size > rest.size()) break;
    visit(header.type, rest.subspan(sizeof header, header.size - sizeof header));
    rest = rest.subspan(header.size);
  }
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
