#include "engines/perf/region/resetter.hpp"

#include <algorithm>

namespace perftally::perf {
namespace {

/// A share is known to 1/255 of the slots since the last reset. Below this many slots, the error is
/// less than what the edges cost, so a reset is not worth its system call.
constexpr std::uint64_t slots_worth_a_reset = 32'768;

/// Reads the counter without checking the page's lock, since the value is only a hint. Empty while
/// the group is multiplexed out.
std::optional<std::uint64_t> peek(const volatile perf_event_mmap_page& page) {
  const std::uint32_t index = page.index;
  if (index == 0 || (page.capabilities & CAP_USER_RDPMC) == 0) return std::nullopt;
#ifdef __x86_64__
  return __builtin_ia32_rdpmc(static_cast<int>(index - 1));
#else
  return std::nullopt;
#endif
}

}  // namespace

TopdownResetter::TopdownResetter(os::Kernel& kernel, const Session& session, std::size_t leader,
                                 const perf_event_mmap_page& slots_page,
                                 const perf_event_mmap_page& reference_page)
    : kernel_(&kernel),
      session_(&session),
      leader_(leader),
      slots_page_(&slots_page),
      reference_page_(&reference_page),
      totals_(raw_read_words + session.layout()->counters[leader].format.words) {
  reset();
}

void TopdownResetter::reset() {
  auto& raw = *reinterpret_cast<RawRead*>(totals_.data());
  raw.lock = reference_page_->lock;
  const int fd = session_->is_still_ours(leader_) ? session_->descriptor(leader_) : -1;
  const long returned = kernel_->read(fd, std::span{totals_}.subspan(raw_read_words));
  raw.result = static_cast<std::uint64_t>(returned);
  due_ = false;
}

void TopdownResetter::before_start(const PerfRegionDecoder& decoder, std::uint64_t* record) {
  const auto slots = peek(*slots_page_);
  if (slots && (due_ || *slots > slots_worth_a_reset)) reset();
  std::ranges::copy(totals_, record + decoder.outer_reads.start);
}

void TopdownResetter::after_stop(const PerfRegionDecoder& decoder, std::uint64_t* record,
                                 TickRate clock) {
  const RecordView view{record, clock};
  if (decoder.lacks_totals(view)) {
    reset();
    std::ranges::copy(totals_, record + decoder.outer_reads.stop);
  } else if (decoder.path(view) != ReadPath::user_space) {
    due_ = true;  // An edge's own read(2) has reset the registers, so totals_ is out of date.
  }
}

}  // namespace perftally::perf
