// pthread_cancel, for a thread that is translated while others are not.
#pragma once

namespace perftally::soft {

/// glibc installs its handler at the first pthread_cancel. If a native thread did that during a
/// region, the handler would run behind the translator's back, fail to unwind out of its code, and
/// skip the program's destructors. Does nothing in a program that has had no threads.
void install_cancellation_handler();

}  // namespace perftally::soft
