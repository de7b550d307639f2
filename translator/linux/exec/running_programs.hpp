// The kernel lets nobody write to a program while it runs (ETXTBSY), but to the kernel it is the
// translator that runs. So among translated processes, we keep that rule.
//
// Each exec locks one byte of the ledger, chosen by the program's file. The lock belongs to the
// open file description that the ledger is mapped from. So it passes to forked children, and goes
// when the last of them execs or dies.
#pragma once

#include "translator/core/thread.hpp"
#include "translator/linux/files.hpp"

namespace perftally::translator {

/// `ledger` is about to be closed, and was opened for this exec alone.
void mark_as_running(int ledger, FileId program);
bool is_running(const Thread& caller, const struct stat& file);

}  // namespace perftally::translator
