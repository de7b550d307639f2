// A thread that frees the ledger's pieces, so that memory does not grow with ended threads.
#pragma once

#include <pthread.h>

#include <optional>

#include "engines/soft/ledger_reader.hpp"

namespace perftally::soft {

class LedgerReaper {
 public:
  LedgerReaper(const LedgerFile& file, LedgerReader& reader) : file_(file), reader_(reader) {}
  LedgerReaper(const LedgerReaper&) = delete;
  LedgerReaper& operator=(const LedgerReaper&) = delete;
  /// Ends the thread, and tells programs that outlive the command not to wait for it.
  ~LedgerReaper();

  /// The thread takes no signal. Do not fork while it runs.
  Result<void> start();

 private:
  void reap() const;

  const LedgerFile& file_;
  LedgerReader& reader_;
  std::optional<pthread_t> thread_;
  std::atomic<bool> stopping_ = false;
};

}  // namespace perftally::soft
