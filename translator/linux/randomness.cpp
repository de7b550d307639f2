#include "translator/linux/randomness.hpp"

#include "translator/linux/files.hpp"

namespace perftally::translator {
namespace {

bool is_random_device(int descriptor) {
  constexpr dev_t random = 0x108;
  constexpr dev_t urandom = 0x109;
  const struct stat status = status_of(descriptor);
  return S_ISCHR(status.st_mode) && (status.st_rdev == random || status.st_rdev == urandom);
}

}  // namespace

/// SplitMix64.
Word next_random(Thread& thread) {
  Word value = thread.random_state += 0x9e3779b97f4a7c15;
  value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
  value = (value ^ value >> 27) * 0x94d049bb133111eb;
  return value ^ value >> 31;
}

void fill_randomly(Thread& thread, Address buffer, std::size_t size) {
  Word bits = 0;
  for (std::size_t index = 0; index < size; ++index, bits >>= 8) {
    if (index % sizeof bits == 0) bits = next_random(thread);
    pointer<std::uint8_t>(buffer)[index] = static_cast<std::uint8_t>(bits);
  }
}

CallResult make_random_call(Thread& thread, const SystemCall& call) {
  if (!process.launched() || !process.settings.repeatable) return {};
  const bool reads = call.number == SYS_read || call.number == SYS_pread64;
  if (call.number != SYS_getrandom && !(reads && is_random_device(call.integer(0)))) return {};
  // The kernel checks the arguments, and says how much of the buffer is ours to write.
  const long result = call.make();
  if (result > 0) fill_randomly(thread, call.arguments[reads ? 1 : 0], static_cast<Word>(result));
  return result;
}

}  // namespace perftally::translator
