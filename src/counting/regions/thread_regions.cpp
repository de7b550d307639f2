#include "counting/regions/thread_regions.hpp"

#include <sys/mman.h>

#include <algorithm>

namespace perftally::counting {
namespace {

/// For a count that may lack some of its own work, and may have some of another region's.
constexpr Flags misattributed = Flags{Flag::partial} |= Flag::disturbed;

/// The events as they were opened, or with the reason why the thread could not open them.
std::shared_ptr<const perf_event::Layout> layout_of(const Result<std::unique_ptr<Recorder>>& opened,
                                                    const events::Plan& plan) {
  if (opened) return (*opened)->interpreter()->decoder.layout;
  perf_event::Layout layout;
  for (const events::Event& event : plan.events) {
    layout.events.push_back({{.label = perf_event::label_of(event, event.modifiers),
                              .traits = {.unavailable = opened.error().message()}}});
  }
  return std::make_shared<const perf_event::Layout>(std::move(layout));
}

/// A stretch whose counts are left out. With no time at all it would read as never scheduled.
Tally dropped_stretch(Flags why) {
  return {.usage = {.enabled_ns = 1, .running_ns = 1}, .flags = why};
}

}  // namespace

void* ThreadRegions::Pages::do_allocate(std::size_t size, std::size_t /*alignment*/) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc{};
  return start;
}

void ThreadRegions::Pages::do_deallocate(void* start, std::size_t size, std::size_t /*alignment*/) {
  munmap(start, size);
}

ThreadRegions::ThreadRegions(RegionSetup& setup, const Past& past)
    : totals_(setup.totals()),
      opened_(
          Recorder::open(setup.plan, setup.options, nullptr, os::Kernel::host(), setup.machine)),
      events_(layout_of(opened_, setup.plan)),
      last_serial_(past.last_serial),
      unowned_open_(past.unowned_open) {
  if (recorder_ != nullptr) {
    interpreter_ = recorder_->interpreter();
    record_ = recorder_->new_record();
  }
}

bool ThreadRegions::forked() const {
  return recorder_ != nullptr ? recorder_->forked() : getpid() != process_;
}

const perftally_edge* ThreadRegions::start() {
  if (recorder_ == nullptr) return &idle_edge;
  if (calls_.empty()) {
    recorder_->rest();
    return &idle_edge;
  }
  switches_at_start_ = table_.switches();
  recorder_->forget_edges(record_.data());
  return recorder_->begin(record_.data());
}

Tally ThreadRegions::tally_of_stretch(std::size_t event, bool on_time) const {
  if (table_.switches() != switches_at_start_) return dropped_stretch(Flag::partial);
  if (!RegionTable::is_on(switches_at_start_)) return {};
  // A signal handler that comes between an edge and its bookkeeping, and has a region of its own,
  // books the stretch itself. What it leaves for us has only one edge, or has them reversed.
  if (!recorder_->has_both_edges(record_.data())) return dropped_stretch(Flag::disturbed);
  const Tally tally = interpreter_->tally(event, record_.data(), Framing::bare, on_time);
  return tally.usage.fault == Fault::went_backwards ? dropped_stretch(misattributed) : tally;
}

void ThreadRegions::stop(Flags flags) {
  if (!calls_.empty() && recorder_ != nullptr) {
    const bool on_time = recorder_->end();
    const Call& innermost = calls_.innermost();
    flags |= innermost.origin.flags;
    if (interrupted_) flags |= Flag::disturbed;
    for (std::size_t event = 0; event < event_count_; ++event) {
      Tally tally = tally_of_stretch(event, on_time);
      tally.flags |= flags;
      innermost.name->exclusive[event] += tally;
      sum_.add(event, tally);
    }
  }
  interrupted_.store(false, std::memory_order_relaxed);
  note_intrusion();
}

ThreadRegions::Name ThreadRegions::new_name(const std::optional<RegionTable::Entry>& entry) {
  return {.entry = entry,
          .inclusive_since = {.sums = std::pmr::vector<Tally>(event_count_, &memory_)},
          .exclusive = std::pmr::vector<Tally>(event_count_, &memory_)};
}

ThreadRegions::Name& ThreadRegions::find_name(std::string_view name) {
  if (const auto known = names_.find(name); known != names_.end()) return known->second;
  const auto entry = table_.find_or_add(totals_.owner, name, events_);
  if (!entry) return lost_;
  try {
    const std::string_view kept = entry->text.substr(sizeof(std::uint32_t), name.size());
    return names_.emplace(kept, new_name(entry)).first->second;
  } catch (const std::bad_alloc&) {
    return lost_;
  }
}

void ThreadRegions::count_entering(const std::optional<RegionTable::Entry>& entry) {
  entry ? RegionTable::count_entering(*entry) : table_.count_lost_call();
}

void ThreadRegions::skip(std::string_view name) {
  interrupted_ = true;
  if (RegionTable::is_on(table_.switches()))
    count_entering(table_.find_or_add(totals_.owner, name, events_));
}

std::uint64_t ThreadRegions::begin(std::string_view name, const Origin& origin) {
  Name& entered = find_name(name);
  const std::uint32_t switches = table_.switches();
  calls_.push({.name = &entered, .serial = ++last_serial_, .origin = origin, .switches = switches});
  if (RegionTable::is_on(switches)) count_entering(entered.entry);
  if (entered.open_calls++ == 0) sum_.mark(entered.inclusive_since);
  if (origin.stack != nullptr) ++unowned_open_;
  return last_serial_;
}

/// Closes the call, and adds its counts to the table. False if it has no place there.
bool ThreadRegions::book(Call& open_call, Flags flags) {
  const Call call = open_call;
  const Doubt doubt = calls_.end(open_call);
  Name& name = *call.name;
  --name.open_calls;
  if (!RegionTable::is_on(call.switches)) {
    if (table_.switches() == call.switches) return false;
    count_entering(name.entry);
  }
  if (!name.entry) return false;

  // Counting by name, and not by call, leaves nothing counted twice in a recursion.
  sum_.since(name.inclusive_since, inclusive_);
  if (name.open_calls != 0) sum_.mark(name.inclusive_since);
  if (doubt == Doubt::all) flags |= misattributed;
  for (std::size_t event = 0; event < event_count_; ++event) {
    inclusive_[event].flags |= flags;
    if (doubt == Doubt::exclusive) name.exclusive[event].flags |= misattributed;
  }
  RegionTable::add_counts(*name.entry, inclusive_, name.exclusive);
  std::ranges::fill(name.exclusive, Tally{});
  return true;
}

void ThreadRegions::finish(Call& call, Flags flags) {
  const Name& name = *call.name;
  if (book(call, flags)) RegionTable::count_leaving(*name.entry);
}

void ThreadRegions::end(std::uint64_t serial, bool on_another_thread) {
  if (Call* call = calls_.find(serial)) finish(*call, on_another_thread ? misattributed : Flags{});
}

// Nothing says which call such an end is meant for, but the stack pointer gives a hint. If it is
// that of an outer call, a longjmp or a switch of fibers may have left the innermost one behind.
// The innermost is then a suspect: it stays `partial` until the outer call gets an end too.
void ThreadRegions::end_innermost(const void* stack) {
  if (unowned_open_ == 0) {
    // One end too many: an earlier one has cut a call short.
    if (last_unowned_ != nullptr && last_unowned_->entry)
      RegionTable::add_flags(*last_unowned_->entry, Flag::partial);
    return;
  }
  --unowned_open_;
  Call* call = calls_.find_innermost([](const Call& one) { return one.origin.stack != nullptr; });
  if (call == nullptr) return;  // It was open at a fork, and is the parent's.
  last_unowned_ = call->name;

  const bool elsewhere = stack != call->origin.stack;
  const bool swapped = elsewhere && stack == call->suspects_stack;
  if (call->suspect != nullptr) {
    if (swapped) RegionTable::add_flags(*call->suspect->entry, misattributed);
    RegionTable::count_leaving(*call->suspect->entry);
  }
  const Flags flags = swapped ? misattributed : Flags{};
  const auto began_here = [&](const Call& one) { return one.origin.stack == stack; };
  const Call* outer = elsewhere ? calls_.find_innermost(began_here, 64) : nullptr;
  if (outer == nullptr || outer->suspect != nullptr) return finish(*call, flags);

  const std::uint64_t outer_serial = outer->serial;
  const Call suspect = *call;
  if (!book(*call, flags)) return;
  Call& waiting = *calls_.find(outer_serial);
  waiting.suspect = suspect.name;
  waiting.suspects_stack = suspect.origin.stack;
}

}  // namespace perftally::counting
