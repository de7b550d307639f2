#include "engines/soft/task/run_counter.hpp"

#include <algorithm>
#include <cstdlib>

#include "engines/soft/events.hpp"
#include "engines/soft/functions/function_finder.hpp"
#include "engines/soft/functions/function_names.hpp"
#include "engines/soft/geometry.hpp"
#include "engines/soft/ledger/accumulator.hpp"
#include "engines/soft/ledger/service.hpp"
#include "engines/soft/task/run_notes.hpp"
#include "engines/soft/task/translation_store.hpp"
#include "os/kernel.hpp"
#include "results/function_sums.hpp"

namespace perftally::soft {
namespace {

LedgerReader::Scope scope_of(const TaskOptions& options) {
  if (options.per_thread) return LedgerReader::Scope::each_thread;
  return options.inherit ? LedgerReader::Scope::total : LedgerReader::Scope::first_thread;
}

class SoftRunCounter final : public RunCounter {
 public:
  SoftRunCounter(LedgerFile file, std::vector<events::Event> events, const TaskOptions& options)
      : file_(std::move(file)),
        reader_(file_, scope_of(options)),
        service_(file_, reader_),
        by_function_(options.by_function),
        geometry_(describe(options.geometry, models_of(events))) {
    ledger().repeatable = options.repeatable;
    ledger().names_wanted = options.per_thread;
    ledger().first_thread_only = !options.inherit;
    ledger().models = models_of(events);
    ledger().geometry = options.geometry;
    ledger().only_in = !options.only_in.empty();
    if (ledger().only_in) finder_.emplace(file_, options.only_in);
    translations_.emplace(file_);
    for (events::Event& event : events) {
      const auto index = tally_index(event);
      if (!index) continue;
      indices_.push_back(*index);
      events_.push_back(counted(std::move(event)));
    }
  }

  void prepare(tool::Program& program) override { program.ledger = &ledger(); }
  Result<void> attach(tool::Child* /*command*/, bool /*counts_from_start*/) override {
    return service_.start([this] {
      modules_.answer_questions([this](std::uint32_t module, profile::FileImage& image) {
        if (finder_) finder_->search(module, image);
      });
    });
  }
  [[nodiscard]] std::vector<CountedEvent> events() const override { return events_; }
  [[nodiscard]] bool slows_command() const override { return true; }

  void set_counting(bool on) override {
    read();
    accumulator_.set_counting(on);
  }
  void read() override { accumulator_.advance(reader_.read(), os::monotonic_ns()); }
  RunCounts interval(std::uint64_t /*zero_ns*/) override {
    return counts_of(accumulator_.interval());
  }
  RunCounts whole() override { return counts_of(accumulator_.whole()); }

  Result<void> finish(tool::RunResult& result) override {
    PERFTALLY_TRY(check_ledger(reader_.damaged()));
    translations_->keep();
    result.controls.geometry = geometry_;
    for (std::string& text : uncounted_code_notes(ledger()))
      result.note({std::move(text), NoteKind::uncounted_work});
    if (file_.by_function()) service_.stop();
    if (finder_) PERFTALLY_TRY(add_only_in(*finder_, result));
    if (by_function_) add_functions(result);
    return {};
  }

 private:
  [[nodiscard]] translator::Ledger& ledger() const { return file_.ledger(); }

  [[nodiscard]] RunCounts counts_of(const PeriodCounts& period) const {
    const bool lacks_work =
        !uncounted_code_notes(ledger()).empty() || (finder_ && !finder_->loss().empty());
    const auto row_of = [&](const translator::EventCounts& tally) {
      std::vector<Count> row;
      for (std::size_t event = 0; event < events_.size(); ++event) {
        const auto& label = events_[event].label;
        row.emplace_back(label,
                         period.counting_ns == 0
                             ? unavailable(never_on)
                             : measured(*label, tally.of[indices_[event]], period.counting_ns,
                                        lacks_work ? Flag::partial : Flags{}));
      }
      return row;
    };
    RunCounts counts{.total = {.counts = row_of(period.total)}, .of_unlisted_thread = row_of({})};
    for (const ThreadTally& thread : period.threads) {
      const bool has_run = thread.id != 0;
      if (!has_run || (!thread.live && thread.tally.of[translator::instructions] == 0)) continue;
      counts.parts.push_back(
          {.thread = tool::ThreadName{thread.id, thread.name}, .counts = row_of(thread.tally)});
    }
    return counts;
  }

  Result<void> add_only_in(const FunctionFinder& finder, tool::RunResult& result) {
    PERFTALLY_TRY(finder.check(result.exit_status));
    if (std::string loss = finder.loss(); !loss.empty())
      result.note({std::move(loss), NoteKind::uncounted_work});
    for (Note& note : finder.notes()) result.note(std::move(note));
    const LedgerTotals reading = reader_.read();
    result.only_in_runs.push_back({.calls = ledger().symbols.calls,
                                   .inside = reading.total.of[translator::instructions],
                                   .outside = reading.outside,
                                   .other_tasks = ledger().symbols.started_outside,
                                   .debug_info = finder.has_debug_info()});
    return {};
  }

  /// Divides the total, as of the last read, among the functions.
  void add_functions(tool::RunResult& result) {
    NamedTallies named;
    reader_.with_blocks([&](const BlockIndex& blocks) {
      named = tally_functions(accumulator_.passes(), blocks, modules_);
    });
    for (FunctionTally& function : named.functions) {
      result.functions.push_back({std::move(function.name), std::move(function.module)});
      for (std::size_t event = 0; event < events_.size(); ++event)
        result.functions.back().counts[events_[event].event.name] =
            function.tally.of[indices_[event]];
    }
    tool::settle_functions(result);
    for (std::string& note : named.notes) result.note(std::move(note));
  }

  LedgerFile file_;
  LedgerReader reader_;
  CodeModules modules_{file_};            ///< The service's thread uses it until finish().
  std::optional<FunctionFinder> finder_;  ///< For --only-in. The service's thread uses it too.
  std::optional<TranslationStore> translations_;  ///< Made once the settings are complete.
  LedgerService service_;
  Accumulator accumulator_;
  std::vector<CountedEvent> events_;
  std::vector<translator::Event> indices_;  ///< For each event, its index in the translator.
  bool by_function_;
  std::string geometry_;  ///< The sizes of the active models, as text.
};

}  // namespace

Result<std::unique_ptr<RunCounter>> open_run_counter(LedgerFile file,
                                                     std::vector<events::Event> events,
                                                     const TaskOptions& options) {
  if (options.region_table >= 0) PERFTALLY_TRY(file.share_regions(options.region_table));
  if (options.by_function || !options.only_in.empty()) PERFTALLY_TRY(file.count_by_function());
  return std::unique_ptr<RunCounter>{
      std::make_unique<SoftRunCounter>(std::move(file), std::move(events), options)};
}

}  // namespace perftally::soft
