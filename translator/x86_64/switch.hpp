// The context switches between the program and the translator, which switch.S implements.
#pragma once

#include <ucontext.h>

#include "translator/core/thread.hpp"

#pragma GCC visibility push(hidden)
namespace perftally::translator {

/// The program's registers on its own stack, as `attach` pushes them and leave() pops them.
struct StackedState {
  Word registers[16];
  Word flags;
  Address pc;

  [[nodiscard]] Word first_argument() const { return registers[rdi]; }

  /// Gives the state that the caller of `attach` has once `attach` returns.
  void copy_to(Context& context) const {
    copy_registers(registers, context.registers);
    context.stack_pointer() = address_of(this + 1);
    context.flags = flags;
    context.pc = pc;
  }

  /// Writes the thread's state below the red zone of the program's stack, for leave().
  static StackedState* push(const Thread& thread) {
    auto* state = pointer<StackedState>(thread.context.stack_pointer() - red_zone) - 1;
    copy_registers(thread.context.registers, state->registers);
    state->registers[rsp] = thread.deferred;  // leave() finds the signals to unblock here.
    state->flags = thread.context.flags;
    state->pc = thread.context.pc;
    return state;
  }
};

extern "C" {

// Labels that are jumped to with the program's registers.
extern const char enter[];          ///< Calls dispatch(). Thread::exit says why.
extern const char enter_spilled[];  ///< The same, with rcx and r11 already spilled.
extern const char enter_miss[];     ///< The same, for an indirect branch to r11.
extern const char resume_by_table[];
extern const char resume_logging[];  ///< resume_by_table, for code that fills the logs.
extern const char gate[];  ///< Makes the program's system call, and continues at Thread::pc.
extern const char gate_return[];
extern const char after_sigreturn[];
extern const char trampolines[];   ///< Signal handlers. Each calls on_signal().
extern const char signal_entry[];  ///< What a trampoline calls.
extern const char restorer[];
extern const char attach_entry[];  ///< The library calls this. See abi/request.hpp.
/// A native thread calls this in place of a hooked `syscall`, with the same registers. It returns
/// a NativeResult in rax and rcx.
extern const char native_call_entry[];

/// Between these two labels, the program's whole state is in its Thread, and rsp is the program's.
extern const char resuming_begin[];
extern const char resuming_end[];

/// Restores the program's registers, unblocks deferred signals, and jumps to Thread::destination.
[[noreturn]] void resume();
/// Continues natively, for good. `state` is from StackedState::push().
[[noreturn]] void leave(StackedState* state, Thread* thread);
/// The same, but keeps the Thread, and stores its address in `parking` once it is safe to take.
[[noreturn]] void leave_parked(StackedState* state, Thread* thread, void** parking);
[[noreturn]] void return_from_signal(Address stack);
/// Frees the Thread and ends the calling thread, without touching a stack in between.
[[noreturn]] void end_thread(Word status);
/// Calls `function` on the thread's translator stack. The caller must not be on that stack.
void call_on_own_stack(Thread* thread, void (*function)(Thread*));
/// Makes the clone or fork call that is in the parent's registers. The child calls begin_child().
long spawn(const Thread* parent, Thread* child);

// The C++ functions that switch.S calls.
[[noreturn]] void start_program(Word* stack);
void attach_thread(StackedState* state);
void dispatch(Thread* caller);
void before_resume(Thread* caller);
void begin_child(Thread* child);
/// Returns the handler to run natively, or 0 to return from the signal.
Address on_signal(int signal, siginfo_t* info, ucontext_t* context, Address trampoline_end);
}

inline bool is_resuming(Address at) {
  return at >= address_of(resuming_begin) && at < address_of(resuming_end);
}

}  // namespace perftally::translator
#pragma GCC visibility pop
