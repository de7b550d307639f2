#include "translator/support/memory.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <csignal>

#include "translator/support/text.hpp"

// The linker defines these.
[[gnu::visibility("hidden")]] extern const char image_start[] __asm__("__ehdr_start");
[[gnu::visibility("hidden")]] extern const char image_end[] __asm__("_end");

namespace perftally::translator {
namespace {

/// rt_sigprocmask reads its set before it checks `how`, and no sandbox forbids it.
bool page_readable(Address page) {
  return page != 0 && sys(SYS_rt_sigprocmask, -1, page, 0, sizeof(Word)) != -EFAULT;
}

/// The kernel maps the program below our image, and counts depend on the program's addresses. So a
/// change to this size, or to that of any mapping that is not "apart", outdates users' baselines.
constexpr Word room_for_image = 0x20b000;

Address top_of_program_memory;  ///< 0 in a library.
std::atomic<Word> reserved_apart;
Range early_memory;

constexpr std::size_t most_listed = 256;
Range listed[most_listed];
std::atomic<std::size_t> listed_count;

}  // namespace

Address map_anonymous(std::size_t size, int protection, Address place, int flags) {
  const long result = sys(SYS_mmap, place, size, protection,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
  return failed(result) ? 0 : static_cast<Address>(result);
}

Address try_reserve(std::size_t size, int protection, Address place, int flags) {
  const Address start = map_anonymous(size, protection, place, flags);
  if (start == 0 || (flags & MAP_FIXED) != 0) return start;
  list_as_reserved({start, start + page_ceiling(size)});
  return start;
}

void list_as_reserved(Range range) {
  if (const std::size_t index = listed_count++; index < most_listed) listed[index] = range;
}

std::span<const Range> reserved_memory() {
  return {listed, listed_count < most_listed ? listed_count.load() : most_listed};
}

Address reserve(std::size_t size) {
  const Address start = try_reserve(size, PROT_READ | PROT_WRITE);
  if (start == 0) give_up_for_memory();
  return start;
}

Address place_apart(std::size_t size) {
  // Further than most programs' mappings reach, yet within what sanitizers treat as program memory.
  constexpr Word distance = Word{256} << 30;
  const Word below = distance + (reserved_apart += page_ceiling(size));
  const Address top = top_of_program_memory;
  return top > below ? top - below : 0;
}

Range own_image() { return {address_of(image_start), page_ceiling(address_of(image_end))}; }

void pad_image() {
  const Range image = own_image();
  top_of_program_memory = try_reserve(room_for_image - (image.end - image.start), PROT_NONE);
}

Address map_file_apart(int descriptor, std::size_t size) {
  const long start =
      sys(SYS_mmap, place_apart(size), size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  return failed(start) ? 0 : static_cast<Address>(start);
}

Address try_reserve_apart(const Locked& /*lock*/, std::size_t size) {
  return try_reserve(size, PROT_READ | PROT_WRITE, place_apart(size));
}

Address reserve_apart(const Locked& lock, std::size_t size) {
  const Address start = try_reserve_apart(lock, size);
  if (start == 0) give_up_for_memory();
  return start;
}

void reserve_once(std::atomic<Address>& slot, std::size_t size) {
  const Address start = try_reserve(size, PROT_READ | PROT_WRITE, place_apart(size));
  if (start == 0) give_up_for_memory();
  Address none = 0;
  slot.compare_exchange_strong(none, start);
}

bool has_room_for(std::size_t size, int protection) {
  const Address start = map_anonymous(size, protection);
  if (start != 0) sys(SYS_munmap, start, size);
  return start != 0;
}

void shrink(Address start, std::size_t size) {
  sys(SYS_munmap, start + page_size, size - page_size);
}

void use_huge_pages(Address start, std::size_t size) {
  sys(SYS_madvise, start, size, MADV_HUGEPAGE);
}

void offer_early_memory(Range range) { early_memory = range; }

Address take_early_memory(std::size_t size) {
  // Whole pages, since some of it holds code, and CPUs are slow to store near code.
  size = page_ceiling(size);
  return size <= early_memory.end - early_memory.start ? early_memory.end -= size : 0;
}

bool readable(Address start, std::size_t size) {
  if (start + size < start) return false;
  for (Address page = page_floor(start); page < start + size; page += page_size) {
    if (!page_readable(page)) return false;
  }
  return true;
}

bool writable(Address start, std::size_t size) {
  const Address last = start + size - sizeof(Word);
  for (Address at = start;; at += page_size) {
    if (at > last) at = last;
    if (at == 0 || sys(SYS_rt_sigprocmask, SIG_BLOCK, 0, at, sizeof(Word)) != 0) return false;
    if (at == last) return true;
  }
}

const char* readable_path(Address start) {
  for (Address at = start; at - start < path_size; ++at) {
    if ((at == start || at == page_floor(at)) && !page_readable(page_floor(at))) return nullptr;
    if (*pointer<char>(at) == 0) return pointer<char>(start);
  }
  return nullptr;
}

}  // namespace perftally::translator
