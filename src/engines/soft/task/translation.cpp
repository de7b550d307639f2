#include "engines/soft/task/translation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "base/text.hpp"
#include "engines/soft/events.hpp"
#include "engines/soft/functions/function_names.hpp"
#include "engines/soft/run_notes.hpp"
#include "results/function_sums.hpp"

namespace perftally::tool {
namespace {

using perf::ThreadCounts;
using Scope = soft::LedgerReader::Scope;

/// Changes only the speed, and lets small tests run the code that is made for large programs.
std::uint32_t large_program() {
  const char* setting = std::getenv("PERFTALLY_LARGE_PROGRAM");
  const auto blocks = setting != nullptr ? parse_unsigned(setting) : std::nullopt;
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(
      blocks.value_or(translator::Ledger::usual_large_program), translator::slot_count));
}

Scope scope_of(const MeasureOptions& options) {
  if (options.per_thread) return Scope::each_thread;
  return options.inherit ? Scope::total : Scope::first_thread;
}

/// For a thread that the kernel has no row for.
std::vector<Count> without_values(std::vector<Count> counts) {
  for (Count& count : counts) {
    if (count.value())
      count = {count.label(), unavailable("the kernel did not report this thread")};
  }
  return counts;
}

bool has_something_to_show(const soft::ThreadTally& thread) {
  return thread.live || thread.tally.of[translator::instructions] != 0;
}

/// A tally for each row, after adding the rows that are missing. The kernel has one row for an id,
/// so threads that had the same id, one after another, share it.
std::vector<translator::EventCounts> match(const soft::PeriodCounts& span,
                                           const std::vector<Count>& total,
                                           std::vector<ThreadCounts>& rows) {
  std::map<pid_t, std::size_t> row_of;
  for (std::size_t row = 0; row < rows.size(); ++row) row_of[rows[row].thread] = row;
  std::vector<translator::EventCounts> tallies(rows.size());
  for (const soft::ThreadTally& thread : span.threads) {
    if (thread.id == 0) continue;  // It has not run yet.
    if (const auto found = row_of.find(thread.id); found != row_of.end()) {
      tallies[found->second].add(thread.tally);
      if (!thread.name.empty()) rows[found->second].name = thread.name;
    } else if (has_something_to_show(thread)) {
      rows.push_back({thread.id, thread.name, without_values(total)});
      tallies.push_back(thread.tally);
    }
  }
  return tallies;
}

}  // namespace

Translation::Translation(soft::LedgerFile file, const events::Plan& plan,
                         const MeasureOptions& options)
    : file_(std::move(file)),
      reader_(file_, scope_of(options)),
      reaper_(file_, reader_),
      plan_(plan),
      by_function_(options.by_function) {
  ledger().repeatable = options.repeatable;
  ledger().large_program = large_program();
  ledger().names_wanted = options.per_thread;
  ledger().first_thread_only = !options.inherit;
  ledger().models = soft::models_of(plan.events);
  if (options.geometry) ledger().geometry = *options.geometry;
  ledger().only_in = !options.only_in.empty();
  if (ledger().only_in) finder_.emplace(file_, options.only_in);
}

Result<void> Translation::start(Child& /*child*/) {
  return reaper_.start([this] {
    modules_.answer_questions([this](std::uint32_t module, profile::FileImage& image) {
      if (finder_) finder_->search(module, image);
    });
  });
}

events::Plan Translation::plan_for_kernel(const events::Machine& machine) const {
  return soft::plan_for_kernel(plan_, machine);
}

void Translation::set_counting(bool on) {
  read();
  meter_.set_counting(on);
}

void Translation::merge(const soft::PeriodCounts& span, std::vector<Count>& total,
                        std::vector<ThreadCounts>& threads) const {
  const Flags flags = notes().empty() ? Flags{} : Flag::partial;
  const std::vector<translator::EventCounts> tallies = match(span, total, threads);
  for (std::size_t event = 0; event < plan_.events.size(); ++event) {
    const auto index = soft::tally_index(plan_.events[event]);
    if (!index) continue;
    const auto label = soft::label_of(plan_.events[event]);
    const auto count_of = [&](const translator::EventCounts& tally) {
      if (span.counting_ns == 0) return Count{label, unavailable(never_on)};
      return Count{label, soft::measured(*label, tally.of[*index], span.counting_ns, flags)};
    };
    total[event] = count_of(span.total);
    for (std::size_t row = 0; row < threads.size(); ++row)
      threads[row].counts[event] = count_of(tallies[row]);
  }
}

Result<void> Translation::finish(RunResult& result) {
  if (file_.by_function()) reaper_.stop();
  if (finder_) {
    PERFTALLY_TRY(finder_->check(result.exit_status));
    if (std::string note = finder_->note(); !note.empty()) result.note(std::move(note));
    if (ledger().entries.started_others) result.note(soft::started_others_note);
    const soft::LedgerTotals reading = reader_.read();
    result.only_in_runs.push_back({.calls = ledger().entries.calls,
                                   .inside = reading.total.of[translator::instructions],
                                   .outside = reading.outside,
                                   .other_tasks = ledger().entries.started_outside,
                                   .debug_info = finder_->has_debug_info()});
  }
  if (by_function_) add_functions(result);
  return {};
}

void Translation::add_functions(RunResult& result) {
  soft::NamedTallies named;
  reader_.with_blocks([&](const soft::BlockIndex& blocks) {
    named = soft::tally_functions(meter_.passes(), blocks, modules_);
  });
  for (soft::FunctionTally& function : named.functions) {
    result.functions.push_back({std::move(function.name), std::move(function.module)});
    for (const events::Event& event : plan_.events) {
      if (const auto index = soft::tally_index(event))
        result.functions.back().counts[event.name] = function.tally.of[*index];
    }
  }
  settle_functions(result);
  for (std::string& note : named.notes) result.note(std::move(note));
}

std::vector<std::string> Translation::notes() const {
  std::vector<std::string> notes = soft::uncounted_code_notes(ledger());
  if (std::string loss = finder_ ? finder_->loss() : ""; !loss.empty())
    notes.push_back(std::move(loss));
  return notes;
}

Result<void> Translation::check() const { return soft::check_ledger(reader_.damaged()); }

}  // namespace perftally::tool
