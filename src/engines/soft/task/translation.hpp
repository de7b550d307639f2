// One run of a command under the soft engine: its ledger, and the counts that come from there.
#pragma once

#include <memory>

#include "engines/soft/functions/code_modules.hpp"
#include "engines/soft/functions/function_finder.hpp"
#include "engines/soft/ledger/accumulator.hpp"
#include "engines/soft/ledger/service.hpp"
#include "measure/options.hpp"
#include "measure/second_engine.hpp"
#include "results/run_result.hpp"

namespace perftally::tool {

class Translation final : public SecondEngine {
 public:
  /// `plan` must outlive it.
  Translation(soft::LedgerFile file, const events::Plan& plan, const MeasureOptions& options);

  [[nodiscard]] translator::Ledger& ledger() const { return file_.ledger(); }

  [[nodiscard]] events::Plan plan_for_kernel(const events::Machine& machine) const override;
  Result<void> start(Child& child) override;

  void set_counting(bool on) override;
  void read() override { meter_.advance(reader_.read(), os::monotonic_ns()); }

  void merge_interval(std::vector<Count>& total,
                      std::vector<perf::ThreadCounts>& threads) override {
    merge(meter_.interval(), total, threads);
  }
  void merge_whole(std::vector<Count>& total,
                   std::vector<perf::ThreadCounts>& threads) const override {
    merge(meter_.whole(), total, threads);
  }

  [[nodiscard]] bool slows_command() const override { return true; }
  /// Names what was not counted.
  [[nodiscard]] std::vector<std::string> notes() const override;
  [[nodiscard]] Result<void> check() const override;

  /// Once the command has ended. Adds what --by function and --only-in have to say.
  Result<void> finish(RunResult& result);

 private:
  /// Splits the report's total, as of the last reading.
  void add_functions(RunResult& result);
  void merge(const soft::PeriodCounts& span, std::vector<Count>& total,
             std::vector<perf::ThreadCounts>& threads) const;

  soft::LedgerFile file_;
  soft::LedgerReader reader_;
  soft::CodeModules modules_{file_};            ///< The reaper's thread uses it until finish().
  std::optional<soft::FunctionFinder> finder_;  ///< For --only-in. The reaper's thread uses it.
  soft::LedgerService reaper_;
  soft::Accumulator meter_;
  const events::Plan& plan_;
  bool by_function_;
};

}  // namespace perftally::tool
