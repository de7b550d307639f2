#include "measure/coverage.hpp"

#include "os/process_info.hpp"

namespace perftally::tool {

Coverage::Coverage(const MeasureOptions& options, const Watched& run, bool by_cpu,
                   counting::OfferedTable* regions)
    : command_(run.child), inherit_(options.inherit), regions_(regions) {
  set_counting(run.counts_from_start);
  if (options.counts_command()) orphans_.emplace(*run.child);
  if (!options.attaches() || by_cpu) return;
  // Watch execs before opening counters, so that any child that inherits them is watched too.
  std::vector<pid_t> threads = options.threads;
  for (const pid_t process : options.processes)
    std::ranges::copy(os::threads_of({}, process), std::back_inserter(threads));
  execs_.emplace(threads, inherit_, os::online_cpus({}));
}

void Coverage::watch_execs(std::span<const pid_t> threads) {
  counts_natively_ |= !threads.empty();
  // Whichever engine counts, only the watch sees named regions that cannot reach the tool.
  const pid_t command = regions_ != nullptr ? command_->id() : 0;
  if (threads.empty() && command != 0) threads = {&command, 1};
  if (threads.empty()) return;
  if (!execs_) execs_.emplace(threads, inherit_, os::online_cpus({}));
  execs_->add(threads);
  watched_regions_ |= counts_natively_ || execs_->is_watching();
}

std::vector<int> Coverage::descriptors() const {
  std::vector<int> all = execs_ ? execs_->descriptors() : std::vector<int>{};
  if (regions_ != nullptr) all.push_back(regions_->descriptor());
  return all;
}

void Coverage::keep_up() {
  // Once the command has ended, this work can wait until the run's clock has stopped.
  if (command_ != nullptr && command_->has_ended()) return;
  if (orphans_) orphans_->reap();
  if (regions_ != nullptr) regions_->serve();
  if (execs_ && execs_->is_watching()) execs_->update();
}

void Coverage::set_counting(bool on) {
  if (regions_ != nullptr) regions_->table.set_counting(on);
}

void Coverage::end(bool counting) {
  if (orphans_ && counting && inherit_) left_running_ = orphans_->survivor(counts_after_command_);
  if (!execs_) return;
  execs_->update();
  if (regions_ != nullptr && execs_->saw_private_regions()) regions_->table.count_lost_call();
}

rusage Coverage::with_orphans(const rusage& usage) const {
  return orphans_ ? add_usage(usage, orphans_->usage(), 1) : usage;
}

void Coverage::qualify(ResultSection& section) const {
  if (left_running_) section.add_flag(Flag::partial);
  if (lost_exec()) section.add_flag(Flag::partial, Engine::perf);
  // Only the soft engine can leave the library's work out.
  const bool translated = std::ranges::count(section.counts, Engine::soft, &Count::engine) > 0;
  if (regions_ != nullptr && regions_->table.used_after(0) && !translated)
    section.add_flag(Flag::perturbed);
}

void Coverage::qualify(RunResult& result) const {
  qualify(result.total);
  for (ResultSection& thread : result.threads) qualify(thread);
  if (left_running_) {
    result.note({*left_running_ + " still ran when the command ended, and the rest of its work is "
                                  "not counted; fix: have the command wait for it",
                 NoteKind::uncounted_work});
  }
  if (left_running_ || (watched_regions_ && execs_->shortfall())) {
    for (RegionResult& region : result.regions) {
      region.inclusive.add_flag(Flag::partial);
      region.exclusive.add_flag(Flag::partial);
    }
  }
  if (lost_exec()) result.note({*execs_->shortfall(), NoteKind::uncounted_work});
}

}  // namespace perftally::tool
