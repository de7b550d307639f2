#include "counting/regions/thread_regions.hpp"

#include <sys/mman.h>

#include <algorithm>

namespace perftally::counting {
namespace {

/// The flags of a count that may lack some of its region's work, and include some of another's.
constexpr Flags misattributed = Flags{Flag::partial} |= Flag::disturbed;

Result<std::unique_ptr<RegionMeter>> open_meter(const RegionSetup& setup) {
  PERFTALLY_TRY(setup.plan);
  return RegionMeter::open(*setup.plan, setup.options, nullptr, os::Kernel::host(), setup.machine);
}

/// Replaces a segment that is left out. It has 1 ns, since 0 would read as "never scheduled".
RegionUsage dropped_segment(Flags why) {
  return {.usage = {.enabled_ns = 1, .running_ns = 1}, .flags = why};
}

}  // namespace

void* ThreadRegions::PageResource::do_allocate(std::size_t size, std::size_t /*alignment*/) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc{};
  return start;
}

void ThreadRegions::PageResource::do_deallocate(void* start, std::size_t size,
                                                std::size_t /*alignment*/) {
  munmap(start, size);
}

ThreadRegions::ThreadRegions(RegionSetup& setup, const Inherited& inherited)
    : totals_(setup.totals()),
      opened_(open_meter(setup)),
      events_(opened_ ? meter_->interpreter().events
                      : unavailable_events(setup.events, opened_.error().message())),
      last_serial_(inherited.last_serial),
      unowned_open_(inherited.unowned_open) {
  if (meter_ != nullptr) record_ = meter_->new_record();
}

bool ThreadRegions::forked() const {
  return meter_ != nullptr ? meter_->forked() : getpid() != process_;
}

const perftally_edge* ThreadRegions::start() {
  if (meter_ == nullptr) return &idle_edge;
  if (calls_.empty()) {
    meter_->release_thread();
    return &idle_edge;
  }
  switches_at_start_ = table_.switches();
  meter_->forget_edges(record_.data());
  return meter_->begin(record_.data());
}

/// What to add for each event in place of the record, if the record cannot be used.
std::optional<RegionUsage> ThreadRegions::unusable_segment() const {
  if (table_.switches() != switches_at_start_) return dropped_segment(Flag::partial);
  if (!RegionTable::is_on(switches_at_start_)) return RegionUsage{};
  // A signal handler with a region of its own may run between an edge and its bookkeeping. It then
  // adds the segment itself, and leaves us a record with only one edge, or with the two reversed.
  if (!meter_->has_both_edges(record_.data())) return dropped_segment(Flag::disturbed);
  return std::nullopt;
}

void ThreadRegions::stop(Flags flags) {
  if (!calls_.empty() && meter_ != nullptr) {
    const bool as_calibrated = meter_->end();
    const Call& innermost = calls_.innermost();
    flags |= innermost.origin.flags;
    if (interrupted_) flags |= Flag::disturbed;
    const RecordInterpreter& interpreter = meter_->interpreter();
    const RecordView record{record_.data(), interpreter.clock, RegionStyle::start_stop,
                            as_calibrated};
    const std::optional<RegionUsage> substitute = unusable_segment();
    for (std::size_t event = 0; event < event_count_; ++event) {
      RegionUsage usage = substitute ? *substitute : interpreter.usage(event, record);
      if (usage.usage.fault == Fault::went_backwards) usage = dropped_segment(misattributed);
      usage.flags |= flags;
      innermost.name->exclusive[event] += usage;
      sum_.add(event, usage);
    }
  }
  interrupted_.store(false, std::memory_order_relaxed);
  perturb_open_regions();
}

ThreadRegions::NameTotals ThreadRegions::new_name(const std::optional<RegionTable::Entry>& entry) {
  return {.entry = entry,
          .inclusive_since = {.sums = std::pmr::vector<RegionUsage>(event_count_, &memory_)},
          .exclusive = std::pmr::vector<RegionUsage>(event_count_, &memory_)};
}

ThreadRegions::NameTotals& ThreadRegions::find_name(std::string_view name) {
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

std::uint64_t ThreadRegions::begin(std::string_view name, const CallOrigin& origin) {
  NameTotals& entered = find_name(name);
  const std::uint32_t switches = table_.switches();
  calls_.push({.name = &entered, .serial = ++last_serial_, .origin = origin, .switches = switches});
  if (RegionTable::is_on(switches)) count_entering(entered.entry);
  if (entered.open_calls++ == 0) sum_.mark(entered.inclusive_since);
  if (origin.stack != nullptr) ++unowned_open_;
  return last_serial_;
}

/// Closes the call, and adds its counts to the table. Returns false if they could not be added.
bool ThreadRegions::add_to_table(Call& open_call, Flags flags) {
  const Call call = open_call;
  const Overlap overlap = calls_.end(open_call);
  NameTotals& name = *call.name;
  --name.open_calls;
  if (!RegionTable::is_on(call.switches)) {
    if (table_.switches() == call.switches) return false;
    count_entering(name.entry);
  }
  if (!name.entry) return false;

  // The inclusive count is kept per name, not per call, so recursion counts nothing twice.
  sum_.since(name.inclusive_since, inclusive_);
  if (name.open_calls != 0) sum_.mark(name.inclusive_since);
  if (overlap == Overlap::all) flags |= misattributed;
  for (std::size_t event = 0; event < event_count_; ++event) {
    inclusive_[event].flags |= flags;
    if (overlap == Overlap::exclusive) name.exclusive[event].flags |= misattributed;
  }
  RegionTable::add_counts(*name.entry, inclusive_, name.exclusive);
  std::ranges::fill(name.exclusive, RegionUsage{});
  return true;
}

void ThreadRegions::finish(Call& call, Flags flags) {
  const NameTotals& name = *call.name;
  if (add_to_table(call, flags)) RegionTable::count_leaving(*name.entry);
}

void ThreadRegions::end(std::uint64_t serial, bool on_another_thread) {
  if (Call* call = calls_.find(serial)) finish(*call, on_another_thread ? misattributed : Flags{});
}

// The end of an unowned region does not say which call it ends, but its stack pointer is a hint. If
// the pointer matches an outer call, a longjmp or a fiber switch may have abandoned the innermost
// call. That call is then ended as a "suspect", and stays `partial` until the outer call ends too.
void ThreadRegions::end_innermost(const void* stack) {
  if (unowned_open_ == 0) {
    // There are more ends than beginnings, so an earlier end has cut a call short.
    if (last_unowned_ != nullptr && last_unowned_->entry)
      RegionTable::add_flags(*last_unowned_->entry, Flag::partial);
    return;
  }
  --unowned_open_;
  Call* call = calls_.find_innermost([](const Call& one) { return one.origin.stack != nullptr; });
  if (call == nullptr) return;  // The call was open at a fork, and is the parent's.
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
  if (!add_to_table(*call, flags)) return;
  Call& waiting = *calls_.find(outer_serial);
  waiting.suspect = suspect.name;
  waiting.suspects_stack = suspect.origin.stack;
}

}  // namespace perftally::counting
