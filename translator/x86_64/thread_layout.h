// The offsets of the Thread's fields, for assembly and emitted code. thread.hpp checks them.
#pragma once

#define THREAD_REGISTERS 0
#define THREAD_PC 128
#define THREAD_FLAGS 136
#define THREAD_DESTINATION 144
#define THREAD_ENTRY 152
#define THREAD_EXIT 160
#define THREAD_IN_USE 164
#define THREAD_DEFERRED 168
#define THREAD_OLD_MASK 176
#define THREAD_SIGNAL_STACK 184
#define THREAD_SIGNAL_STACK_SIZE 192
#define THREAD_SELF 200
#define THREAD_PROGRAM_GS 208
#define THREAD_CURSORS 216
#define THREAD_COUNTERS 4096

// Values of THREAD_EXIT that name no exit of the code cache.
#define EXIT_MISS 0xffffffff
#define EXIT_CONTINUE 0xfffffffe
#define EXIT_RSEQ_ABORT 0xfffffffd

#define TRAMPOLINE_COUNT 1024
#define TRAMPOLINE_SIZE 5
