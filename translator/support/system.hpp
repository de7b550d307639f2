// System calls and file descriptors without libc, since libc and its errno belong to the program.
#pragma once

#include <sys/syscall.h>

#include <cstddef>
#include <cstdint>

namespace perftally::translator {

using Word = std::uint64_t;
using Address = std::uint64_t;

inline constexpr Address page_size = 4096;
constexpr Address page_floor(Address address) { return address & ~(page_size - 1); }
constexpr Address page_ceiling(Address address) { return page_floor(address + page_size - 1); }

template <class T>
T* pointer(Address address) {
  return reinterpret_cast<T*>(address);
}
template <class T>
Address address_of(T* object) {
  return reinterpret_cast<Address>(object);
}

/// Defined in x86_64/linux/raw_system_call.cpp. Hidden, so that a call needs no relocation.
[[gnu::visibility("hidden")]] long raw_system_call(Word number, Word a = 0, Word b = 0, Word c = 0,
                                                   Word d = 0, Word e = 0, Word f = 0);

/// Makes a system call. Returns its result, or a negated errno.
template <class... Arguments>
long sys(long number, Arguments... arguments) {
  return raw_system_call(static_cast<Word>(number), (Word)(arguments)...);
}

constexpr bool failed(long result) { return result < 0 && result > -4096; }

/// Owns a file descriptor. A negative value is the negated errno of a failed open.
class File {
 public:
  File() = default;
  explicit File(long descriptor) : descriptor_{static_cast<int>(descriptor)} {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() { reset(-1); }

  void reset(long descriptor) {
    if (descriptor_ >= 0 && !borrowed_) sys(SYS_close, descriptor_);
    descriptor_ = static_cast<int>(descriptor);
    borrowed_ = false;
  }
  /// Uses a descriptor without owning it: this object will not close it.
  void borrow(int descriptor) {
    reset(descriptor);
    borrowed_ = true;
  }
  /// Returns the descriptor, and leaves closing it to the caller.
  int release() {
    borrowed_ = true;
    return descriptor_;
  }
  [[nodiscard]] int get() const { return descriptor_; }
  explicit operator bool() const { return descriptor_ >= 0; }

 private:
  int descriptor_ = -1;
  bool borrowed_ = false;
};

/// An optimisation barrier: the compiler forgets how the value was computed. In a tight loop it
/// would otherwise rebuild a constant each time, or keep intermediates alive for a rare path.
template <class T>
[[gnu::always_inline]] inline T opaque(T value) {
  asm volatile("" : "+r"(value));
  return value;
}

}  // namespace perftally::translator
