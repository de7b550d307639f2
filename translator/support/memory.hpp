// Allocates the translator's own memory, and checks that the program's is safe to access.
#pragma once

#include <atomic>
#include <span>

#include "translator/support/range_set.hpp"
#include "translator/support/system.hpp"

namespace perftally::translator {

class Locked;

// core/process.cpp defines these two, for when the kernel refuses memory.
/// Runs the program natively if it has not started yet, and otherwise kills it.
[[noreturn]] void give_up_for_memory();
/// Makes each thread go native when it next needs a translation.
void stop_for_memory();

/// Maps zeroed memory that costs nothing until it is touched. Returns 0 on failure. `place` (the
/// address hint) and `flags` are passed to mmap.
Address map_anonymous(std::size_t size, int protection, Address place = 0, int flags = 0);
/// map_anonymous() for memory that stays the translator's. Adds it to reserved_memory().
Address try_reserve(std::size_t size, int protection, Address place = 0, int flags = 0);
/// Adds memory that was mapped in another way to reserved_memory().
void list_as_reserved(Range range);
/// The translator's own mappings, as many as fit in a short list.
std::span<const Range> reserved_memory();
/// Readable and writable memory from try_reserve(). Calls give_up_for_memory() on failure.
Address reserve(std::size_t size);
/// Memory whose size depends on the flags of `stat` is mapped "apart": far from the program's, so
/// that it moves none of the program's addresses and changes no count.
Address try_reserve_apart(const Locked& lock, std::size_t size);
Address reserve_apart(const Locked& lock, std::size_t size);
/// The address hint to give mmap for such memory. 0 in a library.
Address place_apart(std::size_t size);
/// Maps a shared file at such an address. Only while there is one thread. 0 if it fails.
Address map_file_apart(int descriptor, std::size_t size);
/// The translator's code and static data.
Range own_image();
/// Pads the image to the same size in every build. Call it before anything else is mapped.
void pad_image();
/// Whether the process could map `size` more bytes.
bool has_room_for(std::size_t size, int protection);
/// Unmaps all but the first page.
void shrink(Address start, std::size_t size);

// A huge page costs the kernel as much as some 30 small ones, and even /bin/true fills hundreds.
inline constexpr std::size_t huge_page_size = 2 << 20;
constexpr Address huge_page_ceiling(Address address) {
  return (address + huge_page_size - 1) & ~(huge_page_size - 1);
}
void use_huge_pages(Address start, std::size_t size);

/// *Early memory* is part of a huge page that every process touches, so using it costs nothing.
void offer_early_memory(Range range);
/// Returns zeroed memory, or 0 if too little is left. Needs the lock.
Address take_early_memory(std::size_t size);

bool readable(Address start, std::size_t size);
/// Tests by writing, so it may overwrite the range. `size` must be at least 8.
bool writable(Address start, std::size_t size);
/// The program's string, or null if it is unreadable or longer than a path may be.
const char* readable_path(Address start);

/// Maps `size` bytes apart and stores their address in `slot`, unless another thread does so first.
void reserve_once(std::atomic<Address>& slot, std::size_t size);

/// A large static object that takes no room in the image. It is mapped apart at its first use, and
/// starts as zeros.
template <class T>
class LazyStatic {
 public:
  T& operator*() {
    if (address_ == 0) reserve_once(address_, sizeof(T));
    return *pointer<T>(address_);
  }
  T* operator->() { return &**this; }

 private:
  std::atomic<Address> address_;
};

/// An array that only grows. A signal handler may read it at any time.
template <class T, std::uint32_t Capacity>
class Arena {
 public:
  void allocate() {
    home_ = reserve(bytes);
    // Past the first two huge pages, small ones keep a large program from wasting half of the last.
    if (is_large) use_huge_pages(huge_page_ceiling(home_), 2 * huge_page_size);
    move_home(0);
  }

  /// Keeps the first items in early memory, until make_room() moves them. Call after allocate().
  void start_in_early_memory() {
    const Address early = take_early_memory(early_capacity * sizeof(T));
    if (early == 0) return;
    items_ = pointer<T>(early);
    capacity_ = early_capacity;
  }

  /// False if `count` more items cannot fit. It may move the items. References to them then lead to
  /// the old copy, which stays readable.
  bool make_room(std::uint32_t count) {
    if (room() < count && capacity_ == early_capacity) move_home(size_);
    return room() >= count;
  }

  std::uint32_t add(const T& item) {
    items_[size_] = item;
    __atomic_store_n(&size_, size_ + 1, __ATOMIC_RELEASE);
    return size_ - 1;
  }

  void add_all(std::span<const T> items) {
    __builtin_memcpy(items_ + size_, items.data(), items.size_bytes());
    __atomic_store_n(&size_, size_ + items.size(), __ATOMIC_RELEASE);
  }

  /// Unmaps most of the memory. The items are lost.
  void shrink() {
    items_ = pointer<T>(home_);
    translator::shrink(home_, bytes);
  }
  void truncate(std::uint32_t size) { size_ = size; }
  T& operator[](std::uint32_t index) const { return items_[index]; }
  [[nodiscard]] std::uint32_t size() const { return __atomic_load_n(&size_, __ATOMIC_ACQUIRE); }
  [[nodiscard]] std::uint32_t room() const { return capacity_ - size_; }
  /// Safe without the lock: it reads the size first, which so cannot exceed that of an old copy.
  [[nodiscard]] std::span<T> items() const {
    const std::uint32_t count = size();
    return {items_, count};
  }

 private:
  static constexpr std::size_t bytes = sizeof(T) * Capacity;
  /// A large array gives up a little of its capacity to start at a huge page.
  static constexpr bool is_large = bytes >= 7 * huge_page_size;
  static constexpr std::uint32_t early_capacity = Capacity / 64;

  void move_home(std::uint32_t count) {
    const Address start = is_large ? huge_page_ceiling(home_) : home_;
    __builtin_memcpy(pointer<void>(start), items_, count * sizeof(T));
    __atomic_store_n(&items_, pointer<T>(start), __ATOMIC_RELEASE);
    __atomic_store_n(&capacity_, (home_ + bytes - start) / sizeof(T), __ATOMIC_RELEASE);
  }

  Address home_ = 0;
  std::uint32_t capacity_ = 0;
  T* items_ = nullptr;
  std::uint32_t size_ = 0;
};

}  // namespace perftally::translator
