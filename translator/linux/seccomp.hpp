// A seccomp filter judges the translator's system calls as well as the program's. So each filter
// is tried on them before it is installed, and the program goes native where it would break them.
// A filter is never changed: nothing that it forbids becomes possible.
#pragma once

#include "translator/linux/system_calls.hpp"

namespace perftally::translator {

/// Before seccomp(2) or prctl(PR_SET_SECCOMP). Does not return if the thread has to go native.
void check_filter(Thread& thread, const SystemCall& call);

}  // namespace perftally::translator
