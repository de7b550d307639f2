// One run of a command under the soft engine: its ledger, and the counts that come from there.
#pragma once

#include <memory>

#include "engines/perf/thread_splitter.hpp"
#include "engines/soft/ledger_reaper.hpp"
#include "engines/soft/meter.hpp"
#include "run/stat_options.hpp"

namespace perftally::run {

class Translation {
 public:
  /// `plan` must outlive it.
  Translation(soft::LedgerFile file, const events::Plan& plan, const StatOptions& options);

  [[nodiscard]] translator::Ledger& ledger() const { return file_.ledger(); }
  /// Call between the command's fork and its release.
  Result<void> start() { return reaper_.start(); }

  void set_counting(bool on);
  /// Takes the reading that interval() and whole() go by.
  void read() { meter_.advance(reader_.read(), os::monotonic_ns()); }
  soft::Span interval() { return meter_.interval(); }
  [[nodiscard]] soft::Span whole() const { return meter_.whole(); }

  /// Puts the translator's counts among the kernel's, and adds the threads that only it saw.
  void merge(const soft::Span& span, std::vector<Count>& total,
             std::vector<perf::ThreadCounts>& threads) const;

  /// Names what ran natively.
  [[nodiscard]] std::vector<std::string> notes() const;
  /// Fails if the counts cannot be trusted.
  [[nodiscard]] Result<void> check() const;

 private:
  soft::LedgerFile file_;
  soft::LedgerReader reader_;
  soft::LedgerReaper reaper_;
  soft::Meter meter_;
  const events::Plan& plan_;
};

}  // namespace perftally::run
