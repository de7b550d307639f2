// The stubs keep only the low 32 bits of each count. The whole count is read just outside them,
// where it costs the region nothing, and far fewer than 2^32 events lie between the two reads.

#include "engines/direct/region/reader.hpp"

#include <cstddef>

namespace perftally::direct {

struct Stubs {
  void (*start)();
  void (*stop)();
};

namespace {

#define PERFTALLY_AT(type, field, offset) static_assert(offsetof(type, field) == (offset))
PERFTALLY_AT(Sequence, outer.stop_stub, SEQUENCE_OUTER_STOP_STUB);
PERFTALLY_AT(Sequence, outer.stop_argument, SEQUENCE_OUTER_STOP_ARGUMENT);
PERFTALLY_AT(Sequence, outer.start_stub, SEQUENCE_OUTER_START_STUB);
PERFTALLY_AT(Sequence, outer.start_argument, SEQUENCE_OUTER_START_ARGUMENT);
PERFTALLY_AT(Sequence, reads, SEQUENCE_READS);
PERFTALLY_AT(Sequence::Read, operand, READ_OPERAND);
PERFTALLY_AT(Sequence::Read, at_start, READ_AT_START);
PERFTALLY_AT(Sequence::Read, at_stop, READ_AT_STOP);
#undef PERFTALLY_AT
static_assert(sizeof(Sequence::Read) == READ_SIZE && SEQUENCE_COUNTERS == PMU_MAX_REQUESTS);

#ifdef __x86_64__
extern "C" const Stubs perftally_direct_stubs[SEQUENCE_COUNTERS + 1];
#else  // PmuAccess::open() has refused.
constexpr Stubs perftally_direct_stubs[SEQUENCE_COUNTERS + 1]{};
#endif

std::uint32_t low_half(std::uint64_t count) { return static_cast<std::uint32_t>(count); }

}  // namespace

Result<std::unique_ptr<RegionReader>> RegionReader::open(const events::Plan& plan,
                                                         const events::Machine& host,
                                                         const std::string& event_dir,
                                                         os::Processors& processors) {
  auto pin = Pin::here(processors);
  PERFTALLY_TRY(pin);
  auto access = PmuAccess::open((*pin)->cpu(), processors);
  PERFTALLY_TRY(access);
  PERFTALLY_TRY((*access)->check_rdpmc());
  auto session = Session::open(plan.events, host, event_dir, std::move(*access));
  PERFTALLY_TRY(session);
  for (const unsigned counter : session->counters())
    PERFTALLY_TRY(session->access().check_rdpmc_of(counter));
  return std::unique_ptr<RegionReader>{new RegionReader{std::move(*pin), std::move(*session)}};
}

RegionReader::RegionReader(std::shared_ptr<Pin> pin, Session session)
    : pin_(std::move(pin)),
      session_(std::move(session)),
      processors_(session_.access().processors()) {
  aim(true);
}

perftally_edge RegionReader::edge_inside(const perftally_edge& outer) {
  sequence_.outer = outer;
  const Stubs& ours = perftally_direct_stubs[session_.counters().size()];
  return {.stop_stub = ours.stop,
          .stop_argument = &sequence_,
          .start_stub = ours.start,
          .start_argument = &sequence_};
}

// Another type of core may lack our counters, and rdpmc would fault. Every core has counter 0.
void RegionReader::aim(bool at_our_counters) {
  reachable_ = at_our_counters;
  for (std::size_t place = 0; place < session_.counters().size(); ++place) {
    sequence_.reads[place].operand = reachable_ ? pmu_rdpmc_operand(session_.counters()[place]) : 0;
  }
}

void RegionReader::begin() {
  // If the program has widened the affinity, the scheduler could take the thread to another type
  // of core in the middle of the region.
  const bool hybrid = (session_.access().layout().traits & PMU_HYBRID) != 0;
  const bool reachable = (!hybrid && on_our_cpu()) || pin_->renew();
  if (reachable != reachable_) aim(reachable);
  switches_before_ = processors_.context_switches();
  for (std::size_t place = 0; place < session_.counters().size(); ++place) {
    before_start_[place] = os::rdpmc(sequence_.reads[place].operand);
  }
}

void RegionReader::end(std::uint64_t* result) {
  auto& header = *reinterpret_cast<RegionHeader*>(result);
  header = {.unread = reachable_ ? 0U : 1U};
  // A thread that was moved has read another CPU's counters. Ours have gone on counting.
  const bool moved = !on_our_cpu();
  if (moved && !pin_->renew()) header.unread = 1;
  if (header.unread != 0) return;

  for (std::size_t place = 0; place < session_.counters().size(); ++place) {
    const Sequence::Read& read = sequence_.reads[place];
    const std::uint64_t before = before_start_[place];
    const std::uint64_t after = os::rdpmc(read.operand);
    const std::uint64_t start = before + (read.at_start - low_half(before));
    const std::uint64_t stop = moved ? after : after - (low_half(after) - read.at_stop);
    result[1 + place] = (stop - start) & session_.mask(place);
  }
  const bool left_cpu = moved || processors_.context_switches() != switches_before_;
  header.disturbed = left_cpu ? ~0U : low_half(session_.reprogrammed());
}

}  // namespace perftally::direct
