#include "translator/tools/counting/hand_offs.hpp"

#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <climits>
#include <utility>

#include "translator/support/memory.hpp"
#include "translator/tools/only_in/only_in.hpp"

namespace perftally::translator {
namespace {

bool is_pause(const Instruction& instruction) {
  return instruction.bytes[0] == 0xf3 && instruction.bytes[1] == 0x90;
}

bool only_compares(const Instruction& instruction) {
  const std::uint8_t opcode = instruction.bytes[instruction.shape.prefixes];
  const unsigned extension = instruction.bytes[instruction.shape.modrm] >> 3 & 7U;
  return (opcode >= 0x38 && opcode <= 0x3d) || (opcode | 1) == 0x85 || (opcode | 1) == 0xa9 ||
         ((opcode & 0xfc) == 0x80 && extension == 7) || ((opcode | 1) == 0xf7 && extension == 0);
}

/// A `mov` from memory, to a register that is no part of the address.
bool only_reloads(const Instruction& instruction) {
  const Shape& shape = instruction.shape;
  const std::uint8_t* opcode = instruction.bytes + shape.prefixes;
  const bool moves = (*opcode | 1) == 0x8b || (*opcode == 0x0f && (opcode[1] & 0xf6) == 0xb6);
  if (!moves || (shape.events & bit(loads)) == 0) return false;
  if (shape.rip_relative) return true;
  const unsigned rex = shape.extension == Extension::rex ? opcode[-1] : 0U;
  const unsigned modrm = instruction.bytes[shape.modrm];
  const unsigned sib = instruction.bytes[shape.modrm + 1];
  const unsigned to = (modrm >> 3 & 7) | (rex & 4) << 1;
  const bool has_sib = (modrm & 7) == rsp;
  return to != (((has_sib ? sib : modrm) & 7) | (rex & 1) << 3) &&
         (!has_sib || to != ((sib >> 3 & 7) | (rex & 2) << 2));
}

/// The standard streams are left out, since they nearly always lead out of the program.
bool leads_to_another_task(int descriptor) {
  struct stat file {};
  if (descriptor <= 2 || failed(sys(SYS_fstat, descriptor, &file))) return false;
  if (!S_ISSOCK(file.st_mode)) return S_ISFIFO(file.st_mode) || (file.st_mode & S_IFMT) == 0;
  int domain = 0;
  socklen_t size = sizeof domain;
  sys(SYS_getsockopt, descriptor, SOL_SOCKET, SO_DOMAIN, &domain, &size);
  return domain == AF_UNIX;
}

/// What glibc, musl, Rust and Go keep in a mutex that has waiters. Also a finished pthread_once.
constexpr int contended = 2;

/// Another thread may have taken the mutex again. glibc's then shows by ignoring the call's result.
bool unlocks_mutex(const Thread& thread, const SystemCall& call, int word) {
  constexpr std::uint8_t ret = 0xc3;
  const bool returns = readable(thread.pc, 1) && *pointer<std::uint8_t>(thread.pc) == ret;
  return call.integer(2) == 1 && (word == 0 || (returns && word > 0 && word <= contended));
}

bool watch_futex(Thread& thread, const SystemCall& call, long& result) {
  const int operation = call.integer(1) & FUTEX_CMD_MASK;
  if (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) {
    const bool joins = process.only_in && was_started_inside(call.integer(2));
    thread.shows_hand_off = call.integer(2) != contended && !joins ? waits_for_work : no_sign;
  } else if (operation == FUTEX_WAKE || operation == FUTEX_WAKE_BITSET) {
    if (!readable(call.arguments[0], sizeof(int))) return false;
    const int word = *pointer<volatile int>(call.arguments[0]);
    const bool may_end_once = word == contended && call.integer(2) == INT_MAX;
    if (may_end_once) result = call.make();
    const bool wakes_worker = may_end_once ? result > 0 : !unlocks_mutex(thread, call, word);
    thread.shows_hand_off = wakes_worker ? gives_work : no_sign;
    return may_end_once;
  } else if (operation == FUTEX_REQUEUE || operation == FUTEX_CMP_REQUEUE ||
             operation == FUTEX_WAKE_OP) {
    thread.shows_hand_off = gives_work;
  }
  return false;
}

}  // namespace

bool is_spin_wait(const Instruction* first, const Instruction* end) {
  const Instruction& last = end[-1];
  bool polls = last.shape.kind == Kind::conditional && last.target() == first->pc;
  unsigned reads = 0;
  for (; first != end; ++first) {
    if (is_pause(*first)) return true;
    if (!polls || first == &last) continue;
    reads += first->shape.events >> loads & 1U;
    polls = only_compares(*first) || only_reloads(*first);
  }
  return polls && reads == 1;
}

bool watch_for_hand_off(Thread& thread, const SystemCall& call, long& result) {
  if (!process.only_in && !thread.has_partners) return false;
  collect_hand_off(thread);
  constexpr int futex_waitv = 449;
  bool made = false;
  switch (call.number) {
    case SYS_futex:
      made = watch_futex(thread, call, result);
      break;
    case futex_waitv:
    case SYS_sched_yield:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
      thread.shows_hand_off = waits_for_work;
      break;
    case SYS_exit:
      if (process.only_in) note_thread_exit(thread);
      break;
    case SYS_tgkill:
      thread.shows_hand_off = call.integer(1) != thread.tid ? gives_work : no_sign;
      break;
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
      if (!leads_to_another_task(call.integer(0))) break;
      thread.shows_hand_off = gives_work;
      if (process.only_in) note_message_to_process(thread);
      break;
    default:
      break;
  }
  collect_hand_off(thread);
  return made;
}

void collect_hand_off(Thread& thread) {
  const std::uint32_t sign = std::exchange(thread.shows_hand_off, no_sign);
  if (sign == no_sign || thread.stands_in_for != nullptr) return;
  ++thread.hand_offs;
  // Outside the function, most threads wait for reasons of their own.
  if (process.only_in && (sign == gives_work || thread.outside == 0)) note_hand_off(thread);
}

}  // namespace perftally::translator
