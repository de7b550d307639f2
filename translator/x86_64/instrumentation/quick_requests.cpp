// A signal that interrupts this code restarts the request. So a snapshot is never torn, and pausing
// or resuming twice does no harm. No flag changes: tests leave their result in rcx, for `jrcxz`.

#include "translator/x86_64/instrumentation/quick_requests.hpp"

#include "translator/abi/request.hpp"
#include "translator/x86_64/increments.hpp"

namespace perftally::translator {
namespace {

constexpr std::uint8_t jmp = 0xe9;
constexpr std::uint8_t jrcxz = 0xe3;
constexpr Word prepared = offsetof(Thread, prepared_read);

class RequestWriter {
 public:
  RequestWriter(FragmentWriter& code, const Instruction& request)
      : code_{code}, request_{request} {}

  void run() {
    code_.spill(rcx, r11);
    const Address is_quick = code_.skip(0xeb);
    to_dispatcher_ = code_.here();
    leave(Exit::request);
    code_.land(is_quick);

    write_snapshot_test();
    const Address is_no_snapshot = jump_unless_zero();
    write_snapshot();
    if (!process.has_fsgsbase) return aim_jump(is_no_snapshot, to_dispatcher_);

    aim_jump(is_no_snapshot, code_.here());
    compare(offsetof(ClientRequest, kind), ClientRequest::nothing);
    dispatch_unless_zero();
    compare(offsetof(ClientRequest, pausing), ClientRequest::pause);
    const Address is_no_pause = jump_unless_zero();
    write_pause();

    aim_jump(is_no_pause, code_.here());
    compare(offsetof(ClientRequest, pausing), ClientRequest::resume);
    dispatch_unless_zero();
    write_resume();
  }

 private:
  /// Leaves 0 in rcx if the thread has prepared this request, and has not spun since.
  void write_snapshot_test() {
    code_.bytes(0x48, 0x8b, 0x0f);  // mov rcx, [rdi]
    code_.load(r11, prepared + offsetof(PreparedRead, inverted_header));
    code_.bytes(0x4a, 0x8d, 0x4c, 0x19, 1);  // lea rcx, [rcx + r11 + 1]
    code_.load(r11, offsetof(Thread, has_spun), /*wide=*/false);
    code_.add(rcx, r11);
  }

  void write_snapshot() {
    for (unsigned left = process.running_events; left != 0; left &= left - 1) {
      const auto event = static_cast<Event>(__builtin_ctz(left));
      code_.load(rcx, prepared + offsetof(PreparedRead, corrections) + sizeof(Word) * event);
      for (unsigned part = 0; part < RunningTotals::parts; ++part) {
        code_.load(r11, running_total_of(event, part));
        code_.add(rcx, r11);
      }
      answer_with_rcx(offsetof(Snapshot, counts) + sizeof(Word) * event);
    }
    code_.load(rcx, prepared + offsetof(PreparedRead, work_elsewhere));
    answer_with_rcx(offsetof(Snapshot, work_elsewhere));
    answer(offsetof(Snapshot, kind), Snapshot::served);
    code_.arrive(request_.next());
    leave(Exit::branch);
    code_.arrive(request_.pc);  // For the code that follows.
  }

  /// The paused Thread stays `in_cache`, on behalf of its stand-in.
  void write_pause() {
    code_.load(rcx, offsetof(Thread, ready_stand_in));
    dispatch_if_zero();
    answer(offsetof(ClientRequest, served), 1);
    answer(offsetof(ClientRequest, was_paused), 0);
    switch_to_rcx();
    leave(Exit::branch);
  }

  /// Only if the paused Thread has been `in_cache` all along, so that a flush cannot miss it.
  void write_resume() {
    code_.load(rcx, offsetof(Thread, stands_in_for));
    dispatch_if_zero();
    code_.load_unsigned(rcx, rcx, offsetof(Thread, in_cache), 1);
    dispatch_if_zero();
    code_.on_thread(0xc6, 0, offsetof(Thread, in_cache), /*wide=*/false);  // mov byte, 0
    code_.bytes(0);
    answer(offsetof(ClientRequest, served), 1);
    code_.load(rcx, offsetof(Thread, stands_in_for));
    switch_to_rcx();
    // Signals that came during the pause are blocked, until the dispatcher resumes the thread.
    code_.load(rcx, THREAD_DEFERRED);
    dispatch_unless_zero();
    leave(Exit::branch);
  }

  /// Makes the thread run as the Thread in rcx.
  void switch_to_rcx() {
    for (const Word field : {spill_slot(rcx), spill_slot(r11), Word{THREAD_PROGRAM_GS}}) {
      code_.load(r11, field);
      code_.bytes(0x4c, 0x89, 0x99);  // mov [rcx + field], r11
      code_.dword(field);
    }
    code_.bytes(0xf3, 0x48, 0x0f, 0xae, 0xd9);  // wrgsbase rcx
    code_.mark();
  }

  /// Leaves 0 in rcx if the request's 32 bits at `offset` are `value`.
  void compare(Word offset, Word value) {
    code_.load_unsigned(rcx, rdi, offset, 4);
    code_.offset_32(rcx, rcx, -value);
  }

  void answer(Word offset, std::uint32_t value) {
    code_.bytes(0xc7, 0x87);  // mov dword [rdi + offset], value
    code_.dword(offset);
    code_.dword(value);
  }

  void answer_with_rcx(Word offset) {
    code_.bytes(0x48, 0x89, 0x4f, offset);  // mov [rdi + offset], rcx
    code_.mark();
  }

  /// Returns the jump's operand, for aim_jump().
  Address jump_unless_zero() {
    const Address is_zero = code_.skip(jrcxz);
    const Address operand = code_.patchable(jmp);
    code_.land(is_zero);
    return operand;
  }

  void dispatch_unless_zero() { aim_jump(jump_unless_zero(), to_dispatcher_); }

  void dispatch_if_zero() {
    const Address is_zero = code_.skip(jrcxz);
    const Address goes_on = code_.skip(0xeb);
    code_.land(is_zero);
    code_.jump_near(to_dispatcher_);
    code_.land(goes_on);
  }

  /// The code that follows is reached by a jump, with the registers still spilled.
  void leave(Exit::Reason reason) {
    code_.unspill(rcx, r11);
    code_.exit(reason, request_.next(), jmp);
    code_.mark();
    code_.assume_spilled(rcx, r11);
  }

  FragmentWriter& code_;
  const Instruction& request_;
  Address to_dispatcher_ = 0;
};

}  // namespace

void write_request(FragmentWriter& code, const Instruction& request) {
  if (process.running_events == 0 || process.fills_logs || !process.launched())
    return code.exit(Exit::request, request.next(), jmp);
  RequestWriter{code, request}.run();
}

}  // namespace perftally::translator
