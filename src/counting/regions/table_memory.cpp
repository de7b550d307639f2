#include "counting/regions/table_memory.hpp"

#include <sys/mman.h>

#include <algorithm>

namespace perftally::counting {

Result<std::unique_ptr<TableMemory>> TableMemory::of_file(int fd, std::size_t file_size) {
  auto first = os::Mapping::shared(fd, std::min(file_size, std::size_t{1} << 20));
  PERFTALLY_TRY(first);
  return std::unique_ptr<TableMemory>{new TableMemory{std::move(*first), file_size}};
}

Result<std::unique_ptr<TableMemory>> TableMemory::anonymous(std::size_t size) {
  auto all = os::Mapping::anonymous(size);
  PERFTALLY_TRY(all);
  return std::unique_ptr<TableMemory>{new TableMemory{std::move(*all), size}};
}

TableMemory::~TableMemory() {
  for (std::size_t view = 0; view < views_.size(); ++view) {
    if (views_[view] != nullptr) munmap(views_[view], size_of_view(view));
  }
}

std::size_t TableMemory::size_of_view(std::size_t view) const {
  return std::min(limit_, first_.bytes().size() << (view + 1));
}

std::span<std::byte> TableMemory::bytes(std::size_t wanted) {
  std::span<std::byte> largest = first_.bytes();
  for (std::size_t view = 0; view < views_.size() && largest.size() < limit_; ++view) {
    const std::size_t size = size_of_view(view);
    std::byte* start = views_[view];
    if (start == nullptr) {
      if (largest.size() >= wanted || wanted > limit_) break;
      // An old size of 0 asks for a second mapping of the same file, and needs no descriptor.
      void* mapped = mremap(first_.bytes().data(), 0, size, MREMAP_MAYMOVE);
      if (mapped == MAP_FAILED) break;
      if (views_[view].compare_exchange_strong(start, static_cast<std::byte*>(mapped))) {
        start = static_cast<std::byte*>(mapped);
      } else {
        munmap(mapped, size);
      }
    }
    largest = {start, size};
  }
  return largest;
}

}  // namespace perftally::counting
