// The tool's side of the emulated PMU. A translated process cannot read the counts of another
// process, so it asks the tool, which can read the whole ledger.
#pragma once

#include "engines/soft/ledger/service.hpp"
#include "translator/abi/pmu_table.hpp"

namespace perftally::tool {

class PmuService {
 public:
  /// Turns the emulation on. `first_chunk` maps `file` up to the end of the pmu::Table.
  PmuService(soft::LedgerFile file, os::Mapping first_chunk);

  /// Starts the thread that answers. Do not fork afterwards.
  Result<void> start() {
    return service_.start([this] { answer(); });
  }

  [[nodiscard]] translator::Ledger& ledger() const { return file_.ledger(); }
  /// Messages about events that were refused or changed. With `losses`, about events that gave no
  /// count or lost samples instead, which a program may not notice itself.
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
