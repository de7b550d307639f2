#include "os/mapping.hpp"

#include <sys/mman.h>

#include <cerrno>

namespace perftally::os {

Result<Mapping> Mapping::map(int fd, std::size_t size, int flags) {
  void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, fd, 0);
  if (address == MAP_FAILED) return system_error(errno, "cannot map memory");
  return Mapping{{static_cast<std::byte*>(address), size}};
}

Result<Mapping> Mapping::anonymous(std::size_t size) {
  return map(-1, size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
}

Result<Mapping> Mapping::shared(int fd, std::size_t size) { return map(fd, size, MAP_SHARED); }

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

Result<WipedOnFork> WipedOnFork::allocate(std::size_t size) {
  auto mapping = Mapping::anonymous(marker_size + size);
  PERFTALLY_TRY(mapping);
  const auto bytes = mapping->bytes();
  bytes[0] = std::byte{1};
  const bool wiped = madvise(bytes.data(), bytes.size(), MADV_WIPEONFORK) == 0;
  return WipedOnFork{std::move(*mapping), wiped ? 0 : getpid()};
}

}  // namespace perftally::os
