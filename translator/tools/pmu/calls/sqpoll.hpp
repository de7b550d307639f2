// With IORING_SETUP_SQPOLL a kernel thread takes a ring's entries, and we would never see them. So
// the program gets an ordinary ring that always says that this thread sleeps. It must then call
// io_uring_enter to wake the thread, and that call submits the entries.
#pragma once

#include "translator/linux/system_calls.hpp"

namespace perftally::translator::pmu {

// Each returns false if the call has not been made.
bool set_up_without_sqpoll(const SystemCall& call, long& result);
bool submit_on_wakeup(const SystemCall& call, long& result);

}  // namespace perftally::translator::pmu
