// The tool's side of the emulated PMU. A translated process cannot read the counts of another
// process, so it asks the tool, which can read the whole ledger.
#pragma once

#include "engines/soft/ledger/service.hpp"
#include "translator/abi/pmu_table.hpp"

namespace perftally::tool {

class PmuService {
 public:
  /// Turns the emulation on. `first_chunk` is a mapping of `file` from its start to the end of the
  /// pmu::Table.
  PmuService(soft::LedgerFile file, os::Mapping first_chunk);

  /// Starts the thread that answers the processes' requests for counts. Do not fork afterwards.
  Result<void> start() {
    return service_.start([this] { answer(); });
  }

  [[nodiscard]] translator::Ledger& ledger() const { return file_.ledger(); }
  /// Messages for the user. If `losses` is false, they are about events that were refused or
  /// changed. If true, they are about missing counts or samples, which a program may not notice.
  [[nodiscard]] std::vector<std::string> remarks(bool losses) const;
  [[nodiscard]] bool damaged() const { return reader_.damaged(); }

 private:
  [[nodiscard]] translator::pmu::Table& table() const;
  void answer();

  soft::LedgerFile file_;
  os::Mapping first_chunk_;
  soft::LedgerReader reader_;
  soft::LedgerService service_;
};

}  // namespace perftally::tool
