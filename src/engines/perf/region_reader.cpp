#include "engines/perf/region_reader.hpp"

#include <algorithm>

namespace perftally::perf {
namespace {

bool is_core(const CounterInfo& counter) { return counter.encoding.kind == events::PmuKind::core; }

/// Intel's slots and top-down fractions: their index points at a packed register, and a read(2)
/// resets it.
bool is_top_down(const CounterInfo& counter) {
#ifdef __x86_64__
  const std::uint64_t code = counter.encoding.config & 0xffff;
  return counter.encoding.type >= PERF_TYPE_RAW && (code == 0x0400 || (code & 0x80ff) == 0x8000);
#else
  static_cast<void>(counter);
  return false;
#endif
}

/// The core counters, if they are all one group. Groups that take turns would be read in another
/// way each time, and no one bias would fit.
std::vector<std::size_t> counters_to_map(const Layout& layout) {
  std::vector<std::size_t> chosen;
  for (std::size_t index = 0; index < layout.counters.size(); ++index) {
    const CounterInfo& counter = layout.counters[index];
    if (!is_core(counter)) continue;
    if (is_top_down(counter)) return {};
    if (!chosen.empty() && layout.counters[chosen.front()].leader != counter.leader) return {};
    chosen.push_back(index);
  }
  return chosen;
}

/// A thread that moves to another type of core between the check of the page and the read could
/// name a counter that does not exist there, and fault. So it must be confined to one type.
void confine_user_reads(Target& target, os::Kernel& kernel, const events::Machine& machine) {
  if (!target.user_reads || !machine.hybrid()) return;
  const os::CpuList allowed = kernel.affinity();
  target.user_reads = std::ranges::any_of(machine.core_pmus, [&](const events::CorePmu& pmu) {
    return !allowed.empty() && std::ranges::includes(pmu.cpus, allowed);
  });
  if (target.user_reads) target.cpus = allowed;
}

}  // namespace

Result<std::unique_ptr<RegionReader>> RegionReader::open(events::Plan plan, Target target,
                                                         os::Kernel& kernel,
                                                         const events::Machine& machine) {
  confine_user_reads(target, kernel, machine);
  auto session = Session::open(std::move(plan), target, kernel, machine);
  PERFTALLY_TRY(session);
  // With no counter at all there is still one step, which is empty.
  auto steps = os::WipedOnFork::allocate((session->layout()->counters.size() + 2) * sizeof(Step));
  PERFTALLY_TRY(steps);

  std::unique_ptr<RegionReader> reader{
      new RegionReader{std::move(*session), std::move(*steps), kernel}};
  if (target.user_reads && reader->steps_.really_wiped()) reader->map_pages();
  reader->lay_out_steps();
  return reader;
}

RegionReader::RegionReader(Session session, os::WipedOnFork steps, os::Kernel& kernel)
    : kernel_(&kernel), steps_(std::move(steps)), session_(std::move(session)) {}

RegionReader::~RegionReader() {
  // In a child, something else may be mapped where the pages were.
  if (!forked()) unmap_pages();
}

void RegionReader::map_pages() {
  for (const std::size_t counter : counters_to_map(*session_.layout())) {
    // This fails when the user's allowance of locked memory is spent.
    perf_event_mmap_page* address = kernel_->map(session_.descriptor(counter), 0);
    if (address != nullptr) pages_.push_back({counter, address});
    if (address == nullptr || !address->cap_user_rdpmc) return unmap_pages();
  }
}

void RegionReader::unmap_pages() {
  for (const Page& page : pages_) kernel_->unmap(page.address, 0);
  pages_.clear();
}

void RegionReader::use_pages(bool use) {
  static const perf_event_mmap_page refusing{};
  Step* step = steps();
  for (const Page& page : pages_) (step++)->page = use ? page.address : &refusing;
}

void RegionReader::drop_pages() {
  unmap_pages();
  lay_out_steps();
}

void RegionReader::lay_out_steps() {
  constexpr std::size_t word = sizeof(std::uint64_t);
  const auto& counters = session_.layout()->counters;
  decoder_ = {.layout = session_.layout(),
              .places = std::vector<RegionDecoder::Place>(counters.size()),
              .record_words = sizeof(RecordHeader) / word};
  Step* const steps = this->steps();
  std::size_t size = 0;

  const auto add_step = [&](std::size_t counter) {
    const std::size_t read_words = counters[counter].format.words;
    const std::size_t sample_words = sizeof(Sample) / word + read_words;
    const RegionDecoder::Place place{decoder_.record_words, decoder_.record_words + sample_words};
    decoder_.record_words += 2 * sample_words;
    steps[size] = {.record = &record_,
                   .start_sample = place.start * word,
                   .stop_sample = place.stop * word,
                   .fd = session_.descriptor(counter),
                   .read_size = read_words * word,
                   .has_inner = size > 0};
#ifdef __aarch64__
    steps[size].stop_table = reinterpret_cast<const void*>(&perftally_perf_stop_table);
#endif
    if (size > 0) steps[size - 1].has_outer = 1;
    ++size;
    return place;
  };

  for (const Page& page : pages_) {
    decoder_.places[page.counter] = add_step(page.counter);
    decoder_.mapped_counters.push_back(page.counter);
  }
  // Core counters go inside the others, so that they do not count those system calls.
  for (const bool core : {true, false}) {
    std::vector<std::optional<RegionDecoder::Place>> read_with(counters.size());
    for (std::size_t counter = 0; counter < counters.size(); ++counter) {
      const CounterInfo& info = counters[counter];
      if (is_core(info) != core || (core && has_pages())) continue;
      auto& place = read_with[info.format.reads_group() ? info.leader : counter];
      if (!place) place = add_step(counter);
      decoder_.places[counter] = *place;
    }
  }
  use_pages(true);

  // Ticks cost a few instructions where the system's clock costs fifty.
  const perf_event_mmap_page* page = has_pages() ? pages_.front().address : nullptr;
  clock_is_ticks_ = page != nullptr && page->cap_user_time;
  if (clock_is_ticks_) decoder_.clock = {.mult = page->time_mult, .shift = page->time_shift};

  spare_record_.assign(decoder_.record_words, 0);
  record_ = spare_record_.data();
  edge_ = {.stop_stub = perftally_perf_stop_stub,
           .stop_argument = steps,
           .start_stub = perftally_perf_start_stub,
           .start_argument = steps + std::max<std::size_t>(size, 1) - 1};
}

}  // namespace perftally::perf
