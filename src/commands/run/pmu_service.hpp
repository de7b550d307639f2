// The tool's part in the emulated PMU: it adds up threads that their readers cannot see.
#pragma once

#include "engines/soft/ledger/service.hpp"
#include "translator/abi/pmu_table.hpp"

namespace perftally::tool {

class PmuService {
 public:
  /// Turns the emulation on. `first_chunk` is the start of `file`, as map_table() gives it.
  PmuService(soft::LedgerFile file, os::Mapping first_chunk);

  static Result<os::Mapping> map_table(const soft::LedgerFile& file);

  /// Do not fork after it.
  Result<void> start();

  [[nodiscard]] translator::Ledger& ledger() const { return file_.ledger(); }
  /// Where the command got something other than it asked for.
  [[nodiscard]] std::vector<std::string> notes() const;
  /// Where it got no count, or lost samples. A program may not notice that itself.
  [[nodiscard]] std::vector<std::string> warnings() const;
  /// Fails if the translator has.
  [[nodiscard]] Result<void> check() const;

 private:
  [[nodiscard]] translator::pmu::Table& table() const;
  [[nodiscard]] std::vector<std::string> remarks(bool losses) const;
  void answer();

  soft::LedgerFile file_;
  os::Mapping first_chunk_;
  soft::LedgerReader reader_;
  soft::LedgerService reaper_;
};

}  // namespace perftally::tool
