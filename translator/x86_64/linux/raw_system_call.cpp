// The system call instruction. The tool links this file too, for linux/exec/launcher.cpp.

#include "translator/support/system.hpp"

namespace perftally::translator {

long raw_system_call(Word number, Word a, Word b, Word c, Word d, Word e, Word f) {
  register Word r10 asm("r10") = d;
  register Word r8 asm("r8") = e;
  register Word r9 asm("r9") = f;
  long result = 0;
  asm volatile("syscall"
               : "=a"(result)
               : "a"(number), "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return result;
}

}  // namespace perftally::translator
