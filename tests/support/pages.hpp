// Fresh pages: touching N of them gives exactly N page faults, on any machine.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>

namespace perftally::testing {

class FreshPages {
 public:
  explicit FreshPages(std::size_t count)
      : size_(count * page_),
        bytes_(static_cast<char*>(
            mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    madvise(bytes_, size_, MADV_NOHUGEPAGE);
  }
  FreshPages(const FreshPages&) = delete;
  FreshPages& operator=(const FreshPages&) = delete;
  ~FreshPages() { munmap(bytes_, size_); }

  // A sanitizer's shadow memory would fault too.
  [[gnu::no_sanitize_address]] void touch() const {
    for (std::size_t at = 0; at < size_; at += page_) static_cast<volatile char*>(bytes_)[at] = 1;
  }

 private:
  std::size_t page_ = static_cast<std::size_t>(getpagesize());
  std::size_t size_;
  char* bytes_;
};

}  // namespace perftally::testing
