#include "engines/perf/region/counter.hpp"

#include <algorithm>
#include <tuple>

#include "engines/perf/region/topdown.hpp"
#include "events/perf_metrics.hpp"

namespace perftally::perf {
namespace {

constexpr std::size_t word = sizeof(std::uint64_t);
/// The kernel rotates multiplexed events at its timer tick, and no tick is longer than this.
constexpr std::uint64_t longest_tick_ns = 12'000'000;

bool is_core_counter(const perf_event::CounterInfo& counter) {
  return counter.encoding.kind == events::PmuKind::core;
}

/// For each counter, whether the kernel treats it as Intel top-down. Empty if none is.
std::vector<bool> find_topdown(const perf_event::Layout& layout) {
  std::vector<bool> found;
  for (std::size_t index = 0; index < layout.counters.size(); ++index) {
    if (!events::host_perf_metrics_field(layout.counters[index].encoding)) continue;
    found.resize(layout.counters.size());
    found[index] = found[layout.counters[index].leader] = true;
  }
  return found;
}

/// The counters to read in user space: the core counters, if they form one group. Multiplexed
/// groups would be read in a different way each time, so no single bias would fit. With top-down,
/// the reference counter comes first, and slots and one share come last.
std::vector<std::size_t> counters_to_map(const perf_event::Layout& layout,
                                         std::optional<std::size_t> reference) {
  std::vector<std::size_t> chosen;
  for (std::size_t index = 0; index < layout.counters.size(); ++index) {
    const perf_event::CounterInfo& counter = layout.counters[index];
    if (!is_core_counter(counter)) continue;
    if (!chosen.empty() && layout.counters[chosen.front()].leader != counter.leader) return {};
    chosen.push_back(index);
  }
  const std::vector<bool> topdown = find_topdown(layout);
  if (topdown.empty() == reference.has_value()) return {};
  if (!reference) return chosen;

  const auto is_share = [&](std::size_t one) { return topdown[one] && one != chosen.front(); };
  const auto share = std::ranges::find_if(chosen, is_share);
  if (share == chosen.end()) return {};
  std::vector<std::size_t> ordered{*reference};
  std::ranges::copy_if(chosen, std::back_inserter(ordered),
                       [&](std::size_t one) { return !topdown[one] && one != *reference; });
  ordered.insert(ordered.end(), {chosen.front(), *share});
  return ordered;
}

perf_event::CounterTarget target_for(Scope scope, Reads reads, const events::Plan& plan,
                                     os::Kernel& kernel, const events::Machine& machine) {
  if (scope == Scope::process)
    return {.processes = {getpid()}, .inherit = perf_event::Inherit::threads};
  perf_event::CounterTarget target{.threads = {0}, .user_reads = reads != Reads::system_call};
  if (!target.user_reads || !machine.hybrid()) return target;
  // If the thread moved to another type of core between checking the page and rdpmc, it could name
  // a counter that does not exist there, and fault. So its affinity must cover only one type.
  const os::CpuList allowed = kernel.affinity();
  target.user_reads = std::ranges::any_of(machine.core_pmus, [&](const events::CorePmu& pmu) {
    return !allowed.empty() && std::ranges::includes(pmu.cpus, allowed) &&
           std::ranges::count(plan.groups, pmu.name, &events::Group::pmu) == 1;
  });
  if (target.user_reads) target.cpus = allowed;
  return target;
}

ReadOffsets make_room(std::size_t& record_words, const perf_event::ReadFormat& format) {
  const std::size_t words = raw_read_words + format.words;
  const ReadOffsets where{record_words, record_words + words};
  record_words += 2 * words;
  return where;
}

/// Builds the steps in an array of `capacity`. Nested steps fill it from the front, and the further
/// steps of batches from the back.
class StepList {
 public:
  StepList(ReadStep* steps, std::size_t capacity, std::uint64_t* const* record,
           std::size_t& record_words)
      : first_(steps),
        end_(steps),
        batched_(steps + capacity),
        record_(record),
        record_words_(record_words) {}

  ReadOffsets add(int fd, std::uint64_t event_id, const perf_event::ReadFormat& format,
                  bool joins_batch) {
    const ReadOffsets where = make_room(record_words_, format);
    ReadStep* const step = joins_batch ? --batched_ : end_++;
    *step = {.record = record_,
             .start_read = where.start * word,
             .stop_read = where.stop * word,
             .fd = fd,
             .read_size = static_cast<std::uint32_t>(format.words * word),
             .event_id = static_cast<std::uint32_t>(event_id)};
#ifdef __aarch64__
    step->stop_table = reinterpret_cast<const void*>(&perftally_perf_stop_table);
#endif
    if (joins_batch) {
      last_->next_in_batch = step;
    } else if (step != first_) {
      step->has_inner = step[-1].has_outer = 1;
    }
    last_ = step;
    return where;
  }

  [[nodiscard]] const ReadStep* outermost() const { return end_ == first_ ? first_ : end_ - 1; }

 private:
  ReadStep* first_;
  ReadStep* end_;
  ReadStep* batched_;
  ReadStep* last_ = nullptr;
  std::uint64_t* const* record_;
  std::size_t& record_words_;
};

}  // namespace

Result<std::unique_ptr<PerfRegionCounter>> PerfRegionCounter::open(events::Plan plan, Scope scope,
                                                                   Reads reads,
                                                                   RecordWriter& writer,
                                                                   os::Kernel& kernel,
                                                                   const events::Machine& machine) {
  const perf_event::CounterTarget target = target_for(scope, reads, plan, kernel, machine);
  const auto open_plan = [&](events::Plan chosen,
                             bool has_reference) -> Result<std::unique_ptr<PerfRegionCounter>> {
    auto session = Session::open(std::move(chosen), target, kernel, machine);
    PERFTALLY_TRY(session);
    // With no counter at all there is still one step, which is empty.
    const std::size_t step_count = session->layout()->counters.size() + 1;
    auto steps = os::WipedOnFork::allocate(step_count * sizeof(ReadStep));
    PERFTALLY_TRY(steps);

    std::unique_ptr<PerfRegionCounter> counter{
        new PerfRegionCounter{std::move(*session), std::move(*steps), writer, kernel}};
    counter->scope_ = scope;
    counter->reads_ = reads;
    if (has_reference) counter->hide_reference();
    if (target.user_reads && counter->steps_.really_wiped()) counter->map_pages();
    counter->lay_out(true);
    return counter;
  };
  if (auto extended = target.user_reads ? with_reference(plan) : std::nullopt) {
    // Without mmap pages the reference would only take up a counter, and may have split the group.
    auto counter = open_plan(std::move(*extended), true);
    if (counter && (*counter)->decoder_.reference) return counter;
  }
  return open_plan(std::move(plan), false);
}

PerfRegionCounter::PerfRegionCounter(Session session, os::WipedOnFork steps, RecordWriter& writer,
                                     os::Kernel& kernel)
    : kernel_(&kernel),
      writer_(&writer),
      first_word_(writer.words()),
      steps_(std::move(steps)),
      session_(std::move(session)),
      layout_(session_.layout()) {
  session_.identify_descriptors();
}

PerfRegionCounter::~PerfRegionCounter() {
  // In a forked child, something else may be mapped where the pages were. And any program may have
  // closed our descriptors and reused their numbers.
  if (!steps_.forked()) unmap_pages();
  session_.let_go_of_reused_descriptors();
}

/// Keeps the reference counter open, but removes it from the list of events. The reference is used
/// only if the self-check has seen both it and the shares count, because rdpmc of a missing
/// register faults. Otherwise the edges use read(2).
void PerfRegionCounter::hide_reference() {
  perf_event::Layout layout = *layout_;
  const auto is_unproven_share = [](const perf_event::OpenEvent& open) {
    return open.event.unproven && std::ranges::any_of(open.event.encodings, [](const auto& one) {
             return events::host_perf_metrics_field(one).has_value();
           });
  };
  const perf_event::OpenEvent& reference = layout.events.back();
  if (reference.counters.size() == 1 && !reference.event.unproven &&
      std::ranges::none_of(layout.events, is_unproven_share))
    reference_ = reference.counters.front();
  layout.events.pop_back();
  layout_ = std::make_shared<const perf_event::Layout>(std::move(layout));
}

void PerfRegionCounter::map_pages() {
  for (const std::size_t counter : counters_to_map(*layout_, reference_)) {
    // This fails when the user's limit on locked memory is reached.
    perf_event_mmap_page* address = kernel_->map(session_.descriptor(counter), 0);
    if (address != nullptr) pages_.push_back({counter, address});
    if (address == nullptr || !address->cap_user_rdpmc) return unmap_pages();
  }
}

void PerfRegionCounter::unmap_pages() {
  resetter_.reset();
  for (const MappedPage& page : pages_) kernel_->unmap(page.address, 0);
  pages_.clear();
}

void PerfRegionCounter::use_pages(bool use) {
  static const perf_event_mmap_page refusing{};
  for (std::size_t step = 0; step < decoder_.mapped_counters.size(); ++step) {
    steps()[step].page = use ? pages_[step].address : &refusing;
  }
}

void PerfRegionCounter::lay_out(bool with_pages) {
  const auto& counters = layout_->counters;
  with_pages = with_pages && !pages_.empty();
  decoder_.layout = layout_;
  decoder_.offsets.assign(counters.size(), {});
  decoder_.mapped_counters.clear();
  decoder_.topdown = find_topdown(*layout_);
  decoder_.reference = with_pages ? reference_ : std::nullopt;
  std::size_t record_words = first_word_;
  StepList list{steps(), counters.size(), &writer_->current(), record_words};
  const auto add = [&](std::size_t counter, bool joins_batch) {
    return list.add(session_.descriptor(counter), session_.event_id(counter),
                    counters[counter].format, joins_batch);
  };

  for (const MappedPage& page : with_pages ? pages_ : std::vector<MappedPage>{}) {
    if (reference_ && decoder_.topdown[page.counter]) continue;
    decoder_.offsets[page.counter] = add(page.counter, false);
    decoder_.mapped_counters.push_back(page.counter);
  }
  // Core counters are read innermost, so that they do not count the other counters' read(2) calls.
  for (const bool core : {true, false}) {
    std::vector<std::optional<ReadOffsets>> read_with(counters.size());
    bool batch_begun = false;
    for (std::size_t counter = 0; counter < counters.size(); ++counter) {
      const perf_event::CounterInfo& info = counters[counter];
      if (is_core_counter(info) != core || (core && !decoder_.mapped_counters.empty())) continue;
      auto& where = read_with[info.format.reads_group() ? info.leader : counter];
      if (!where) where = add(counter, std::exchange(batch_begun, true));
      decoder_.offsets[counter] = *where;
    }
  }
  use_pages(true);

  const perf_event_mmap_page* page = with_pages ? pages_.front().address : nullptr;
  std::optional<TickRate> rate;
  if (page != nullptr && page->cap_user_time) rate = {page->time_mult, page->time_shift};
  writer_->set_tick_rate(rate);

  edge_ = {.stop_stub = perftally_perf_stop_stub,
           .stop_argument = steps(),
           .start_stub = perftally_perf_start_stub,
           .start_argument = list.outermost()};
  if (decoder_.reference) lay_out_topdown(list.outermost(), record_words);
  writer_->grow_to(record_words);
}

/// Makes the innermost step, which reads the reference counter, read the top-down registers too.
void PerfRegionCounter::lay_out_topdown(const ReadStep* outermost, std::size_t& record_words) {
  const MappedPage& slots = pages_[pages_.size() - 2];
  const perf_event::ReadFormat& format = layout_->counters[slots.counter].format;
  for (std::size_t counter = 0; counter < decoder_.offsets.size(); ++counter) {
    if (decoder_.topdown[counter]) decoder_.offsets[counter] = decoder_.offsets[pages_[0].counter];
  }
  decoder_.outer_reads = make_room(record_words, format);
  resetter_ = std::make_unique<TopdownResetter>(*kernel_, session_, slots.counter, *slots.address,
                                                *pages_[0].address);
  topdown_step_ = {slots.address, pages_.back().address, outermost};
#ifdef __x86_64__
  steps()[0].topdown = &topdown_step_;
  steps()[1].has_inner = 0;  // The ordinary start stub stops before the top-down step.
  edge_ = {.stop_stub = perftally_topdown_stop_stub,
           .stop_argument = steps(),
           .start_stub = perftally_topdown_start_stub,
           .start_argument = steps()};
#endif
}

BiasesByStyle PerfRegionCounter::sample_biases(const EmptyRegions& empty) const {
  const std::size_t events = layout_->events.size();
  // What other threads do meanwhile is no part of the bias.
  const auto caller = scope_ == Scope::process ? std::optional{gettid()} : std::nullopt;
  const auto run = [&](RegionStyle style) {
    if (resetter_) resetter_->force_reset();
    return empty.run(style);
  };
  return EmptyRegions{empty.styles, run}.biases(events,
                                                {.max_wait_ns = longest_tick_ns * (2 + events / 4)},
                                                [&](std::size_t event, const RecordView& record) {
                                                  return decoder_.raw_usage(event, record, caller);
                                                });
}

/// Times empty regions. Like the bias measurement, this waits until the counters are scheduled.
PerfRegionCounter::ReadTrial PerfRegionCounter::try_reads(const EmptyRegions& empty,
                                                          bool with_pages) {
  lay_out(with_pages);
  std::vector<std::uint64_t> times;
  std::size_t in_user_space = 0;
  const auto run = [&](RegionStyle style) {
    const RecordView record = empty.run(style);
    if (times.size() == BiasSampling{}.samples) return record;
    times.push_back(record.elapsed_ns);
    in_user_space += decoder_.path(record) == ReadPath::user_space ? 1 : 0;
    return record;
  };
  std::ignore = sample_biases({{RegionStyle::start_stop}, run});
  std::ranges::sort(times);
  return {times[times.size() / 2], 2 * in_user_space > times.size()};
}

std::shared_ptr<const RegionDecoder> PerfRegionCounter::calibrate(const EmptyRegions& empty) {
  if (!pages_.empty()) {
    // Under a hypervisor rdpmc may trap, and cost more than the system call.
    const std::uint64_t system_call_ns = try_reads(empty, false).median_ns;
    const ReadTrial mapped = try_reads(empty, true);
    const bool wanted = reads_ == Reads::user_space || mapped.median_ns <= system_call_ns;
    if (!mapped.mostly_user_space || !wanted) unmap_pages();
    lay_out(true);
  }
  // The kernel can forbid user-space reads at any time, so both paths need their bias.
  use_pages(false);
  decoder_.system_call_biases = sample_biases(empty);
  use_pages(true);
  decoder_.user_space_biases = pages_.empty() ? decoder_.system_call_biases : sample_biases(empty);
  decoder_.calibrated_measure = std::ranges::count(empty.styles, RegionStyle::measure) != 0;
  return std::make_shared<const PerfRegionDecoder>(decoder_);
}

}  // namespace perftally::perf
