#include "translator/tools/hand_offs/hand_offs.hpp"

#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <climits>
#include <utility>

#include "translator/abi/request.hpp"
#include "translator/linux/system_calls.hpp"
#include "translator/tools/only_in/only_in.hpp"
#include "translator/tools/tool_data.hpp"
#include "translator/x86_64/decoding/patterns.hpp"
#include "translator/x86_64/instrumentation/block_writer.hpp"

namespace perftally::translator {
namespace {

enum class Sign : std::uint8_t { gives_work, waits_for_work };
using enum Sign;

void record(Thread& thread, Sign sign) {
  if (thread.stands_in_for != nullptr) return;
  ++data_of(thread).hand_offs;
  // Outside the function, most threads wait for reasons of their own.
  if (OnlyInTool::enabled() && (sign == gives_work || data_of(thread).outside == 0))
    note_hand_off(thread);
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

/// The value that glibc, musl, Rust and Go store in a mutex with waiters. A finished pthread_once
/// has the same value.
constexpr int contended = 2;

/// Whether a futex wake is only a mutex being unlocked. Another thread may have locked the mutex
/// again already. glibc's unlock can still be recognised, because it returns right after the call.
bool unlocks_mutex(const Thread& thread, const SystemCall& call, int word) {
  const bool returns = readable(thread.context.pc, 1) && is_return_at(thread.context.pc);
  return call.integer(2) == 1 && (word == 0 || (returns && word > 0 && word <= contended));
}

bool watch_futex(Thread& thread, const SystemCall& call, long& result) {
  const int operation = call.integer(1) & FUTEX_CMD_MASK;
  if (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) {
    const bool joins = process.settings.only_in && was_started_inside(call.integer(2));
    if (call.integer(2) != contended && !joins) record(thread, waits_for_work);
  } else if (operation == FUTEX_WAKE || operation == FUTEX_WAKE_BITSET) {
    if (!readable(call.arguments[0], sizeof(int))) return false;
    const int word = *pointer<volatile int>(call.arguments[0]);
    const bool may_end_once = word == contended && call.integer(2) == INT_MAX;
    if (may_end_once) result = call.make();
    if (may_end_once ? result > 0 : !unlocks_mutex(thread, call, word)) record(thread, gives_work);
    return may_end_once;
  } else if (operation == FUTEX_REQUEUE || operation == FUTEX_CMP_REQUEUE ||
             operation == FUTEX_WAKE_OP) {
    record(thread, gives_work);
  }
  return false;
}

}  // namespace

void HandOffsTool::on_block_entry(BlockWriter& block) {
  if (is_spin_wait(block.instructions)) block.store(offsetof(Thread, has_spun), 1);
}

bool HandOffsTool::before_system_call(Thread& thread, const SystemCall& call, long& result) {
  if (!process.settings.only_in && !data_of(thread).has_partners) return false;
  collect_spins(thread);
  constexpr int futex_waitv = 449;
  switch (call.number) {
    case SYS_futex:
      return watch_futex(thread, call, result);
    case futex_waitv:
    case SYS_sched_yield:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
      record(thread, waits_for_work);
      break;
    case SYS_tgkill:
      if (call.integer(1) != thread.tid) record(thread, gives_work);
      break;
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
      if (!leads_to_another_task(call.integer(0))) break;
      record(thread, gives_work);
      if (process.settings.only_in) note_message_to_process(thread);
      break;
    default:
      break;
  }
  return false;
}

void HandOffsTool::on_read_request(const Locked& /*lock*/, Thread& thread, ClientRequest& request) {
  collect_spins(thread);
  ToolData& data = data_of(thread);
  data.has_partners = *request.single_threaded == 0;
  if (request.kind == ClientRequest::read_thread && data.has_partners)
    request.work_elsewhere += data.hand_offs;
}

void HandOffsTool::on_thread_end(const Locked& /*lock*/, Thread& thread) { collect_spins(thread); }

void collect_spins(Thread& thread) {
  // Spinning counts as giving work, since a worker that spins needs no waking.
  if (std::exchange(thread.has_spun, 0) != 0) record(thread, gives_work);
}

}  // namespace perftally::translator
