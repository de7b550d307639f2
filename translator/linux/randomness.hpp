// Under --repeatable, the kernel's random bytes are the same in every run. Each thread has its own
// stream, so that they do not depend on scheduling, and two processes do not get the same ones.
#pragma once

#include "translator/linux/system_calls.hpp"

namespace perftally::translator {

Word next_random(Thread& thread);
void fill_randomly(Thread& thread, Address buffer, std::size_t size);

/// False unless the call asks for random bytes that must repeat.
bool make_random_call(Thread& thread, const SystemCall& call, long& result);

}  // namespace perftally::translator
