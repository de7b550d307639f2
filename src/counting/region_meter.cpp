#include "counting/region_meter.hpp"

#include <algorithm>

#include "counting/library_call.hpp"
#include "counting/valgrind.hpp"
#include "engines/direct/region/counter.hpp"
#include "engines/perf/region/counter.hpp"
#include "engines/soft/events.hpp"
#include "engines/soft/region/counter.hpp"
#include "engines/soft/region/snapshot_counter.hpp"

namespace perftally::counting {
namespace {

Result<std::unique_ptr<RegionCounter>> open_counter(const EngineShare& share,
                                                    const RegionPlan& plan, const Options& options,
                                                    RecordWriter& writer, os::Kernel& kernel,
                                                    const events::Machine& machine) {
  const auto as_base = [](auto opened) -> Result<std::unique_ptr<RegionCounter>> {
    PERFTALLY_TRY(opened);
    return {std::move(*opened)};
  };
  if (share.engine == Engine::soft) {
    std::unique_ptr<RegionCounter> counter;
    if (options.scope == Scope::thread) counter = soft::SnapshotCounter::open(share.events, writer);
    if (counter != nullptr) return counter;
    return as_base(soft::SoftRegionCounter::open(share.events, options.scope, writer));
  }
  if (share.engine == Engine::direct) {
    return as_base(
        direct::DirectRegionCounter::open(share.events, options, writer, os::Processors::host()));
  }
  // Beside another engine, perf has only the kernel's events, which rdpmc cannot read.
  const Reads reads = plan.assignment.engine() == Engine::perf ? options.reads : Reads::system_call;
  return as_base(
      perf::PerfRegionCounter::open(plan.for_perf, options.scope, reads, writer, kernel, machine));
}

std::vector<CountedEvent> refused_by_soft(const EngineShare& share, const Error& error) {
  std::vector<CountedEvent> all;
  for (const events::Event& event : share.events)
    all.emplace_back(soft::counted(event)).traits.unavailable = error.message();
  return all;
}

}  // namespace

Result<std::unique_ptr<RegionMeter>> RegionMeter::open(const RegionPlan& plan,
                                                       const Options& options,
                                                       detail::Trampoline empty_body,
                                                       os::Kernel& kernel,
                                                       const events::Machine& machine) {
  auto wiped_on_fork = os::WipedOnFork::allocate(sizeof(std::uint64_t));
  PERFTALLY_TRY(wiped_on_fork);
  std::unique_ptr<RegionMeter> meter{
      new RegionMeter{options.scope, std::move(*wiped_on_fork), kernel}};
  meter->interpreter_.events.resize(plan.events.size());
  meter->interpreter_.origins.resize(plan.events.size());
  // Valgrind cannot run our translator or rdpmc, and the kernel would count Valgrind's own work.
  if (running_on_valgrind()) {
    meter->interpreter_.events = unavailable_events(
        plan.events, "the program runs under Valgrind; fix: run it by itself to count");
    meter->nest_edges();
    return meter;
  }

  // Reverse order puts perf first. Its edges require that, and it opens before translation starts.
  std::vector<const EngineShare*> opened;
  for (auto share = plan.assignment.shares.rbegin(); share != plan.assignment.shares.rend();
       ++share) {
    const bool is_soft = share->engine == Engine::soft;
    if (is_soft && share->events.empty()) continue;
    auto counter = open_counter(*share, plan, options, meter->writer_, kernel, machine);
    if (!counter && !is_soft) return counter.error();
    if (!counter) {  // The kernel's events can still count.
      meter->place_events(refused_by_soft(*share, counter.error()), share->positions, nullptr);
      continue;
    }
    meter->counters_.push_back(std::move(*counter));
    meter->uses_translator_ = is_soft;
    opened.push_back(&*share);
  }
  meter->calibrate(opened, empty_body);
  if (meter->uses_translator_ && !plan.assignment.note.empty())
    meter->notes_.push_back(plan.assignment.note);
  return meter;
}

RegionMeter::RegionMeter(Scope scope, os::WipedOnFork wiped_on_fork, os::Kernel& kernel)
    : writer_(kernel),
      wiped_on_fork_(std::move(wiped_on_fork)),
      owner_(scope == Scope::process ? any_thread : assign_thread_serial()) {
  if (owner_ == any_thread) ++process_scope_meters;
}

RegionMeter::~RegionMeter() {
  release_thread();
  if (owner_ == any_thread) --process_scope_meters;
  if (edge_->below == nullptr) return;
  if (owner_ == thread_serial) {
    remove_edge(*edge_);
  } else {
    // The edge is on another thread's stack, which we cannot change. Leave it there, doing nothing.
    StackedEdge* const left_behind = edge_.release();
    left_behind->stop_stub = idle_edge.stop_stub;
    left_behind->writer = nullptr;
  }
}

/// Puts one engine's events in the order that was asked for.
void RegionMeter::place_events(std::vector<CountedEvent> events,
                               std::span<const std::size_t> positions,
                               const std::shared_ptr<const RegionDecoder>& decoder) {
  for (std::size_t index = 0; index < events.size(); ++index) {
    // Events that perf's planner added have no position, and are the last of the list.
    const std::size_t position = index < positions.size()
                                     ? positions[index]
                                     : interpreter_.events.size() - (events.size() - index);
    // Only the soft engine leaves the translator's own work out.
    const bool perturbed = calibrated_translated_ && events[index].label->engine != Engine::soft;
    interpreter_.origins[position] = {decoder, index, perturbed ? Flag::perturbed : Flags{}};
    interpreter_.events[position] = std::move(events[index]);
  }
}

void RegionMeter::nest_edges() {
  perftally_edge& edges = *edge_;
  edges = idle_edge;
  working_outside_.clear();
  for (const auto& counter : counters_) {
    edges = counter->edges(edges);
    if (counter->works_outside_edges()) working_outside_.push_back(counter.get());
  }
}

/// `shares` is parallel to `counters_`.
void RegionMeter::calibrate(std::span<const EngineShare* const> shares,
                            detail::Trampoline empty_body) {
  const soft::Pause pause{uses_translator_};
  if (uses_translator_ && counters_.back()->works_outside_edges()) close_quick_paths();
  calibrated_translated_ = soft::thread_is_translated();

  std::vector<std::uint64_t> record;
  EmptyRegions empty{.styles = {RegionStyle::start_stop}};
  if (empty_body != nullptr) empty.styles.push_back(RegionStyle::measure);
  empty.run = [&](RegionStyle style) {
    nest_edges();  // An engine may try several ways to read.
    record.resize(writer_.words());
    if (style == RegionStyle::measure) {
      call(record.data(), empty_body, record.data());
    } else {
      run_bare_edges(begin(record.data()));
      end();
    }
    return RecordView{record.data(), writer_.clock(), style};
  };
  for (std::size_t index = 0; index < counters_.size(); ++index) {
    RegionCounter& counter = *counters_[index];
    const auto decoder = counter.calibrate(empty);
    place_events(counter.events(), shares[index]->positions, decoder);
    std::ranges::move(counter.notes(), std::back_inserter(notes_));
  }
  nest_edges();
  interpreter_.clock = writer_.clock();
  if (writer_.uses_ticks() && working_outside_.empty())
    quick_owner() = uses_translator_ ? ~owner_ : owner_;
  release_thread();
}

bool RegionMeter::perturbed_by_other_thread() const {
  return owner_ == any_thread && process_perturbations != process_perturbations_at_begin_;
}

inline bool RegionMeter::before_start(std::uint64_t* record, bool paused) {
  if (uses_translator_) perturb_open_regions();
  for (RegionCounter* counter : working_outside_) counter->before_start(record, paused);
  last_begun_ = record;
  process_perturbations_at_begin_ = process_perturbations;
  return !calibrated_translated_ && soft::thread_is_translated();
}

inline void RegionMeter::after_stop(std::uint64_t* record) {
  for (RegionCounter* counter : working_outside_) counter->after_stop(record);
}

const perftally_edge* RegionMeter::begin(std::uint64_t* record) {
  // `paused` is false: any stop edge may run our stop stub, and would not know to resume counting.
  const bool newly_translated = before_start(record, false);
  // A region of the whole process may be stopped by another thread, so it is on no stack.
  if (owner_ != any_thread && edge_->below == nullptr) push_edge(*edge_);
  writer_.begin(record, writer_.now());
  if (newly_translated) writer_.mark_perturbed();
  return edge_.get();
}

bool RegionMeter::end() {
  const bool on_top = perftally_open_edge == edge_.get();
  if (!on_top) reinterpret_cast<void (*)(const void*)>(edge_->stop_stub)(edge_->stop_argument);
  std::uint64_t* const record = writer_.current();
  if (perturbed_by_other_thread()) writer_.mark_perturbed();
  writer_.end(writer_.now());
  if (edge_->below != nullptr) remove_edge(*edge_);
  after_stop(record);
  return on_top || owner_ == any_thread;
}

void RegionMeter::release_thread() {
  if (!uses_translator_) return;
  last_begun_ = nullptr;
  // On another thread, or in a forked child, this would release a thread that another meter holds.
  if (refusal() != nullptr) return;
  for (RegionCounter* counter : working_outside_) counter->release_thread();
}

bool RegionMeter::call(std::uint64_t* record, detail::Trampoline body, void* argument) {
  // Releases the thread even if the body throws, unless the body has left its own region open.
  struct ReleaseAfterwards {
    RegionMeter& meter;
    const std::uint64_t* record;
    ~ReleaseAfterwards() {
      if (meter.last_begun_ == record) meter.release_thread();
    }
  };
  // The body must stay cancellable, so only the engines' work is guarded. With the translator no
  // guard is needed: the Pause below covers that work, which then makes no cancellable call.
  const auto guarded = [&](const auto& work) {
    return working_outside_.empty() || uses_translator_ ? work() : library_call(work);
  };
  const soft::Pause pause{uses_translator_ && !working_outside_.empty()};
  const ReleaseAfterwards release{*this, record};
  if (edge_->below != nullptr) remove_edge(*edge_);
  const bool newly_translated = guarded([&] { return before_start(record, pause.took_effect()); });
  if (!call_with_clock(record, body, argument, [&] { return writer_.now(); })) return false;
  if (last_begun_ != record) return false;
  if (!working_outside_.empty() && !forked()) guarded([&] { after_stop(record); });
  if (newly_translated || perturbed_by_other_thread())
    reinterpret_cast<RecordHeader*>(record)->flags |= Flags{Flag::perturbed}.bits();
  return true;
}

void RegionMeter::forget_edges(std::uint64_t* record) {
  for (const auto& counter : counters_) counter->forget_edges(record);
}

bool RegionMeter::has_both_edges(const std::uint64_t* record) const {
  return std::ranges::all_of(counters_, [&](auto& one) { return one->has_both_edges(record); });
}

bool RegionMeter::reads_in_user_space() const {
  return std::ranges::any_of(counters_, &RegionCounter::reads_in_user_space);
}

}  // namespace perftally::counting
