#include "counting/regions/thread_regions.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "counting/same_name.hpp"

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

/// A signal handler's region may start a new segment after the stop stub has read a counter, but
/// before it has read the clock. The time then goes forwards, and the count wraps.
bool has_reversed_edges(const Usage& usage, const PlainDecoder& decoder) {
  return usage.fault == Fault::went_backwards ||
         (decoder.function == perf::plain_from_page && usage.raw >= perf::highest_plain_count &&
          usage.enabled_ns < perf::longest_plain_ns);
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
  if (meter_ == nullptr) return;
  record_ = meter_->new_record();
  edge_words_ = meter_->interpreter().edge_words();
  all_from_pages_ = edge_words_.size() == event_count_;
  for (std::size_t event = 0; event < event_count_; ++event) {
    const PlainDecoder& decoder = sums_[event].decoder = meter_->interpreter().plain(event);
    if (decoder.function == perf::plain_from_page && decoder.flags.empty()) {
      sums_[event].reads = {&record_[decoder.places[0]], &record_[decoder.places[1]]};
    } else {
      all_from_pages_ = false;
    }
  }
}

ThreadRegions::~ThreadRegions() {
  if (forked()) return;  // The parent is still using the entries.
  for (const auto& [name, totals] : names_) {
    if (totals.entry) RegionTable::release(*totals.entry);
  }
}

bool ThreadRegions::forked() const {
  return meter_ != nullptr ? meter_->forked() : getpid() != process_;
}

const perftally_edge* ThreadRegions::start() {
  if (meter_ == nullptr) return &idle_edge;
  switches_at_start_ = switches_;
  for (const auto [start, stop] : edge_words_) record_[start] = record_[stop] = not_read;
  const bool quick = all_from_pages_ && perftally_open_edge == &idle_edge &&
                     RegionTable::is_on(switches_at_start_);
  const perftally_edge* edge = &idle_edge;
  if (calls_.empty()) {
    meter_->release_thread();
  } else {
    meter_->forget_edges(record_.data());
    edge = meter_->begin(record_.data());
  }
  quick_top_ = quick ? edge : nullptr;
  return edge;
}

bool ThreadRegions::has_both_edges() const {
  const auto missed = [&](const ReadOffsets& where) {
    return record_[where.start] == not_read || record_[where.stop] == not_read;
  };
  return std::ranges::none_of(edge_words_, missed) && meter_->has_both_edges(record_.data());
}

/// What to add for each event in place of the record, if the record cannot be used.
std::optional<RegionUsage> ThreadRegions::unusable_segment() const {
  if (switches_ != switches_at_start_) return dropped_segment(Flag::partial);
  if (!RegionTable::is_on(switches_at_start_)) return RegionUsage{};
  // A signal handler with a region of its own may run between an edge and its bookkeeping. It then
  // adds the segment itself, and leaves us a record with only one edge, or with the two reversed.
  if (!has_both_edges()) return dropped_segment(Flag::disturbed);
  return std::nullopt;
}

/// Adds the record to the innermost region, and to the sum of all segments.
void ThreadRegions::add_segment(Flags flags, bool as_calibrated) {
  const RecordInterpreter& interpreter = meter_->interpreter();
  const std::optional<RegionUsage> substitute = unusable_segment();
  const bool may_be_plain = as_calibrated && !substitute && has_plain_header(record_.data());
  const auto usage_of = [&](std::size_t event) -> RegionUsage {
    const PlainDecoder& decoder = sums_[event].decoder;
    const auto [raw, time_ns] = may_be_plain ? decoder(record_.data()) : PlainUsage{};
    if (time_ns != 0)
      return {.usage = {raw, time_ns, time_ns}, .bias = decoder.bias[0], .flags = decoder.flags};
    if (substitute) return *substitute;
    const RegionUsage usage = interpreter.usage(
        event, {record_.data(), interpreter.clock, RegionStyle::start_stop, as_calibrated});
    return has_reversed_edges(usage.usage, decoder) ? dropped_segment(misattributed) : usage;
  };
  for (std::size_t event = 0; event < event_count_; ++event) {
    RegionUsage usage = usage_of(event);
    usage.flags |= flags;
    Pending& pending = calls_.innermost().name->pending[event];
    pending.exclusive += UsageNumbers::of(usage);
    sums_[event].sum += UsageNumbers::of(usage);
    const auto flaw = SegmentFlaws::Flaw::of(usage);
    if (flaw == SegmentFlaws::Flaw{}) continue;
    pending.exclusive_flaw = SegmentFlaws::Flaw::of(usage += pending.exclusive_flaw.as_usage());
    flaws_.note(event, flaw);
  }
}

void ThreadRegions::stop(Flags flags) {
  if (!calls_.empty() && meter_ != nullptr) {
    const bool as_calibrated = meter_->end();
    flags |= calls_.innermost().origin.flags;
    if (interrupted_) flags |= Flag::disturbed;
    add_segment(flags, as_calibrated);
  }
  interrupted_.store(false, std::memory_order_relaxed);
  perturb_open_regions();
}

ThreadRegions::NameTotals ThreadRegions::new_name(const std::optional<RegionTable::Entry>& entry,
                                                  std::string_view name) {
  return {
      .entry = entry, .name = name, .pending = std::pmr::vector<Pending>(event_count_, &memory_)};
}

ThreadRegions::NameTotals& ThreadRegions::find_name(std::string_view name) {
  NameTotals*& recent = recent_name(name);
  if (recent != nullptr && same_name(recent->name, name)) return *recent;
  if (const auto known = names_.find(name); known != names_.end())
    return *(recent = &known->second);
  const auto entry = table_.claim(totals_.owner, name, events_);
  if (!entry) return lost_;
  try {
    const std::string_view kept = entry->text.substr(sizeof(std::uint32_t), name.size());
    return *(recent = &names_.emplace(kept, new_name(entry, kept)).first->second);
  } catch (const std::bad_alloc&) {
    RegionTable::release(*entry);
    return lost_;
  }
}

void ThreadRegions::count_entering(const std::optional<RegionTable::Entry>& entry) {
  entry ? RegionTable::count_entering(*entry) : table_.count_lost_call();
}

// The interrupted code may be writing to this thread's entry of the name, so we claim another.
void ThreadRegions::skip(std::string_view name) {
  interrupted_ = true;
  if (!RegionTable::is_on(switches_)) return;
  const auto entry = table_.claim(totals_.owner, name, events_);
  count_entering(entry);
  if (entry) RegionTable::release(*entry);
}

std::uint64_t ThreadRegions::begin(std::string_view name, const CallOrigin& origin) {
  NameTotals& entered = find_name(name);
  const std::uint32_t switches = switches_;
  calls_.make_room();
  push_call(entered, origin, switches);
  if (RegionTable::is_on(switches)) count_entering(entered.entry);
  return last_serial_;
}

/// Closes the call, and adds its counts to the table. Returns false if they could not be added.
bool ThreadRegions::add_to_table(Call& open_call, Flags flags) {
  const Call call = open_call;
  const Overlap overlap = calls_.end(open_call);
  NameTotals& name = *call.name;
  --name.open_calls;
  if (!RegionTable::is_on(call.switches)) {
    if (switches_ == call.switches) return false;
    count_entering(name.entry);
  }
  if (!name.entry) return false;

  // The inclusive count is kept per name, not per call, so recursion counts nothing twice.
  if (overlap == Overlap::all) flags |= misattributed;
  for (std::size_t event = 0; event < event_count_; ++event) {
    Pending& pending = name.pending[event];
    inclusive_[event] = (sums_[event].sum - pending.sum_at_entry).as_usage();
    inclusive_[event].flags = flags;
    exclusive_[event] = std::exchange(pending.exclusive, {}).as_usage();
    exclusive_[event] += std::exchange(pending.exclusive_flaw, {}).as_usage();
    if (overlap == Overlap::exclusive) exclusive_[event].flags |= misattributed;
  }
  flaws_.add_since(name.flaws_at_entry, inclusive_);
  if (name.open_calls != 0) mark_entry(name);
  RegionTable::add_counts(*name.entry, inclusive_, exclusive_);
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
