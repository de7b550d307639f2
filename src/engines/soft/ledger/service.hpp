// A thread that frees the ledger's chunks, so that memory does not grow with ended threads.
#pragma once

#include <optional>

#include "engines/soft/ledger/reader.hpp"
#include "os/worker.hpp"

namespace perftally::soft {

class LedgerService {
 public:
  LedgerService(const LedgerFile& file, LedgerReader& reader) : file_(file), reader_(reader) {}
  LedgerService(const LedgerService&) = delete;
  LedgerService& operator=(const LedgerService&) = delete;
  ~LedgerService() { stop(); }

  /// The thread takes no signal. Do not fork while it runs. It also calls `on_wake`, if any.
  Result<void> start(std::function<void()> on_wake = {});
  /// Ends the thread, and tells programs that outlive the command not to wait for it.
  void stop();

 private:
  void reap() const;

  const LedgerFile& file_;
  LedgerReader& reader_;
  std::function<void()> on_wake_;
  std::optional<os::Worker> worker_;
  std::atomic<bool> stopping_ = false;
};

}  // namespace perftally::soft
