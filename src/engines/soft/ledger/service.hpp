// The tool's background thread during a translated run. It frees the counter pages of ended
// threads, so that the ledger does not keep growing, and serves the translator's requests.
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

  /// The thread blocks all signals, and calls `on_wake` whenever a translated process wakes it. Do
  /// not fork while it runs.
  Result<void> start(std::function<void()> on_wake = {});
  /// Ends the thread, and tells programs that outlive the command not to wait for it.
  void stop();

 private:
  void serve() const;

  const LedgerFile& file_;
  LedgerReader& reader_;
  std::function<void()> on_wake_;
  std::optional<os::Worker> worker_;
  std::atomic<bool> stopping_ = false;
};

}  // namespace perftally::soft
