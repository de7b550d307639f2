// Replaces the kernel's random bytes under --repeatable, so that they are the same in every run.
// Each thread has its own stream: the bytes do not depend on scheduling, and differ between
// processes.
#pragma once

#include "translator/linux/system_calls.hpp"

namespace perftally::translator {

Word next_random(Thread& thread);
void fill_randomly(Thread& thread, Address buffer, std::size_t size);

/// Handles getrandom, and reads of /dev/random and /dev/urandom.
CallResult make_random_call(Thread& thread, const SystemCall& call);

}  // namespace perftally::translator
