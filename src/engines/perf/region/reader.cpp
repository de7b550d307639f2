#include "engines/perf/region/reader.hpp"

#include <algorithm>

#include "engines/perf/region/topdown.hpp"
#include "events/perf_metrics.hpp"

namespace perftally::perf {
namespace {

constexpr std::size_t word = sizeof(std::uint64_t);

bool is_core_counter(const perf_event::CounterInfo& counter) {
  return counter.encoding.kind == events::PmuKind::core;
}

/// For each counter, whether the kernel treats it as part of Intel's top-down. Empty if none is.
std::vector<bool> find_topdown(const perf_event::Layout& layout) {
  std::vector<bool> found;
  for (std::size_t index = 0; index < layout.counters.size(); ++index) {
    if (!events::host_perf_metrics_field(layout.counters[index].encoding)) continue;
    found.resize(layout.counters.size());
    found[index] = found[layout.counters[index].leader] = true;
  }
  return found;
}

/// The core counters, if they are all one group. Groups that take turns would be read in another
/// way each time, and no one bias would fit. Top-down needs its witness, which then comes first.
std::vector<std::size_t> counters_to_map(const perf_event::Layout& layout,
                                         std::optional<std::size_t> witness) {
  std::vector<std::size_t> chosen;
  for (std::size_t index = 0; index < layout.counters.size(); ++index) {
    const perf_event::CounterInfo& counter = layout.counters[index];
    if (!is_core_counter(counter)) continue;
    if (!chosen.empty() && layout.counters[chosen.front()].leader != counter.leader) return {};
    chosen.push_back(index);
  }
  const std::vector<bool> topdown = find_topdown(layout);
  if (topdown.empty() == witness.has_value()) return {};
  if (!witness) return chosen;

  const auto is_share = [&](std::size_t one) { return topdown[one] && one != chosen.front(); };
  const auto share = std::ranges::find_if(chosen, is_share);
  if (share == chosen.end()) return {};
  std::vector<std::size_t> ordered{*witness};
  std::ranges::copy_if(chosen, std::back_inserter(ordered),
                       [&](std::size_t one) { return !topdown[one] && one != *witness; });
  ordered.insert(ordered.end(), {chosen.front(), *share});
  return ordered;
}

/// A thread that moves to another type of core between the check of the page and the read could
/// name a counter that does not exist there, and fault. So it must be confined to one type.
void confine_user_reads(perf_event::CounterTarget& target, const events::Plan& plan,
                        os::Kernel& kernel, const events::Machine& machine) {
  if (!target.user_reads || !machine.hybrid()) return;
  const os::CpuList allowed = kernel.affinity();
  target.user_reads = std::ranges::any_of(machine.core_pmus, [&](const events::CorePmu& pmu) {
    return !allowed.empty() && std::ranges::includes(pmu.cpus, allowed) &&
           std::ranges::count(plan.groups, pmu.name, &events::Group::pmu) == 1;
  });
  if (target.user_reads) target.cpus = allowed;
}

RegionDecoder::Place make_room(std::size_t& record_words, const perf_event::ReadFormat& format) {
  const std::size_t words = sample_words + format.words;
  const RegionDecoder::Place place{record_words, record_words + words};
  record_words += 2 * words;
  return place;
}

/// Fills room for `capacity` steps: nested ones from the front, the rest of batches from the back.
class StepList {
 public:
  StepList(Step* steps, std::size_t capacity, std::uint64_t* const* record,
           std::size_t& record_words)
      : first_(steps),
        end_(steps),
        batched_(steps + capacity),
        record_(record),
        record_words_(record_words) {}

  RegionDecoder::Place add(int fd, std::uint64_t event_id, const perf_event::ReadFormat& format,
                           bool joins_batch) {
    const RegionDecoder::Place place = make_room(record_words_, format);
    Step* const step = joins_batch ? --batched_ : end_++;
    *step = {.record = record_,
             .start_sample = place.start * word,
             .stop_sample = place.stop * word,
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
    return place;
  }

  [[nodiscard]] const Step* outermost() const { return end_ == first_ ? first_ : end_ - 1; }

 private:
  Step* first_;
  Step* end_;
  Step* batched_;
  Step* last_ = nullptr;
  std::uint64_t* const* record_;
  std::size_t& record_words_;
};

}  // namespace

Result<std::unique_ptr<RegionReader>> RegionReader::open(events::Plan plan,
                                                         perf_event::CounterTarget target,
                                                         os::Kernel& kernel,
                                                         const events::Machine& machine) {
  confine_user_reads(target, plan, kernel, machine);
  if (auto witnessed = target.user_reads ? with_witness(plan) : std::nullopt) {
    // Without pages the witness would only take up a counter, and may have split the group.
    auto reader = open_as_planned(std::move(*witnessed), true, target, kernel, machine);
    if (reader && (*reader)->reads_topdown()) return reader;
  }
  return open_as_planned(std::move(plan), false, target, kernel, machine);
}

Result<std::unique_ptr<RegionReader>> RegionReader::open_as_planned(
    events::Plan plan, bool witnessed, const perf_event::CounterTarget& target, os::Kernel& kernel,
    const events::Machine& machine) {
  auto session = Session::open(std::move(plan), target, kernel, machine);
  PERFTALLY_TRY(session);
  // With no counter at all there is still one step, which is empty.
  auto steps = os::WipedOnFork::allocate((session->layout()->counters.size() + 2) * sizeof(Step));
  PERFTALLY_TRY(steps);

  std::unique_ptr<RegionReader> reader{
      new RegionReader{std::move(*session), std::move(*steps), kernel}};
  if (witnessed) reader->hide_witness();
  if (target.user_reads && reader->steps_.really_wiped()) reader->map_pages();
  reader->lay_out(true);
  return reader;
}

RegionReader::RegionReader(Session session, os::WipedOnFork steps, os::Kernel& kernel)
    : kernel_(&kernel),
      steps_(std::move(steps)),
      session_(std::move(session)),
      layout_(session_.layout()) {
  session_.identify_descriptors();
}

RegionReader::~RegionReader() {
  // A child may have put something else where the pages were, and any program where the
  // descriptors were.
  if (!forked()) drop_pages();
  session_.let_go_of_reused_descriptors();
}

/// It stays a counter, and is no longer an event. Without it the edges use read(2), as they must
/// unless the self-check has seen it and the shares count: rdpmc of a missing register faults.
void RegionReader::hide_witness() {
  perf_event::Layout layout = *layout_;
  const auto is_unproven_share = [](const perf_event::OpenEvent& open) {
    return open.event.unproven && std::ranges::any_of(open.event.encodings, [](const auto& one) {
             return events::host_perf_metrics_field(one).has_value();
           });
  };
  const perf_event::OpenEvent& witness = layout.events.back();
  if (witness.counters.size() == 1 && !witness.event.unproven &&
      std::ranges::none_of(layout.events, is_unproven_share))
    witness_ = witness.counters.front();
  layout.events.pop_back();
  layout_ = std::make_shared<const perf_event::Layout>(std::move(layout));
}

void RegionReader::map_pages() {
  for (const std::size_t counter : counters_to_map(*layout_, witness_)) {
    // This fails when the user's allowance of locked memory is spent.
    perf_event_mmap_page* address = kernel_->map(session_.descriptor(counter), 0);
    if (address != nullptr) pages_.push_back({counter, address});
    if (address == nullptr || !address->cap_user_rdpmc) return drop_pages();
  }
}

void RegionReader::drop_pages() {
  resetter_.reset();
  for (const Page& page : pages_) kernel_->unmap(page.address, 0);
  pages_.clear();
}

void RegionReader::use_pages(bool use) {
  static const perf_event_mmap_page refusing{};
  for (std::size_t step = 0; step < decoder_.mapped_counters.size(); ++step) {
    steps()[step].page = use ? pages_[step].address : &refusing;
  }
}

void RegionReader::lay_out(bool with_pages) {
  const auto& counters = layout_->counters;
  decoder_ = {.layout = layout_,
              .places = std::vector<RegionDecoder::Place>(counters.size()),
              .record_words = sizeof(RecordHeader) / word,
              .topdown = find_topdown(*layout_),
              .witness = with_pages && has_pages() ? witness_ : std::nullopt};
  StepList list{steps(), counters.size(), &record_, decoder_.record_words};
  const auto add = [&](std::size_t counter, bool joins_batch) {
    return list.add(session_.descriptor(counter), session_.event_id(counter),
                    counters[counter].format, joins_batch);
  };

  for (const Page& page : with_pages ? pages_ : std::vector<Page>{}) {
    if (witness_ && decoder_.topdown[page.counter]) continue;
    decoder_.places[page.counter] = add(page.counter, false);
    decoder_.mapped_counters.push_back(page.counter);
  }
  // Core counters go inside the others, so that they do not count those system calls.
  for (const bool core : {true, false}) {
    std::vector<std::optional<RegionDecoder::Place>> read_with(counters.size());
    bool batch_begun = false;
    for (std::size_t counter = 0; counter < counters.size(); ++counter) {
      const perf_event::CounterInfo& info = counters[counter];
      if (is_core_counter(info) != core || (core && !decoder_.mapped_counters.empty())) continue;
      auto& place = read_with[info.format.reads_group() ? info.leader : counter];
      if (!place) place = add(counter, std::exchange(batch_begun, true));
      decoder_.places[counter] = *place;
    }
  }
  use_pages(true);

  // Ticks cost a few instructions where the system's clock costs fifty.
  const perf_event_mmap_page* page = with_pages && has_pages() ? pages_.front().address : nullptr;
  clock_is_ticks_ = page != nullptr && page->cap_user_time;
  if (clock_is_ticks_) decoder_.clock = {.mult = page->time_mult, .shift = page->time_shift};

  edge_ = {.stop_stub = perftally_perf_stop_stub,
           .stop_argument = steps(),
           .start_stub = perftally_perf_start_stub,
           .start_argument = list.outermost()};
  if (reads_topdown()) lay_out_topdown(list.outermost());
  spare_record_.assign(decoder_.record_words, 0);
  record_ = spare_record_.data();
}

/// Makes the innermost step, which is the witness's, read the top-down registers too.
void RegionReader::lay_out_topdown(const Step* outermost) {
  const Page& slots = pages_[pages_.size() - 2];
  const perf_event::ReadFormat& format = layout_->counters[slots.counter].format;
  for (std::size_t counter = 0; counter < decoder_.places.size(); ++counter) {
    if (decoder_.topdown[counter]) decoder_.places[counter] = decoder_.places[pages_[0].counter];
  }
  decoder_.outer_reads = make_room(decoder_.record_words, format);
  resetter_ = std::make_unique<Resetter>(*kernel_, session_, slots.counter, *slots.address,
                                         *pages_[0].address);
  topdown_step_ = {slots.address, pages_.back().address, outermost};
#ifdef __x86_64__
  steps()[0].topdown = &topdown_step_;
  steps()[1].has_inner = 0;  // The ordinary start stub ends there.
  edge_ = {.stop_stub = perftally_topdown_stop_stub,
           .stop_argument = steps(),
           .start_stub = perftally_topdown_start_stub,
           .start_argument = steps()};
#endif
}

}  // namespace perftally::perf
