#include "engines/perf/region/resetter.hpp"

#include <algorithm>

#include "engines/perf/region/topdown.hpp"

namespace perftally::perf {
namespace {

/// Only a hint, so it needs no second look at the page. Empty while the group waits for its turn.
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

Resetter::Resetter(os::Kernel& kernel, const Session& session, std::size_t leader,
                   const perf_event_mmap_page& slots_page, const perf_event_mmap_page& witness_page)
    : kernel_(&kernel),
      session_(&session),
      leader_(leader),
      slots_page_(&slots_page),
      witness_page_(&witness_page),
      totals_(sample_words + session.layout()->counters[leader].format.words) {
  reset();
}

void Resetter::reset() {
  auto& sample = *reinterpret_cast<Sample*>(totals_.data());
  sample.lock = witness_page_->lock;
  const int fd = session_->is_still_ours(leader_) ? session_->descriptor(leader_) : -1;
  const long returned = kernel_->read(fd, std::span{totals_}.subspan(sample_words));
  sample.result = static_cast<std::uint64_t>(returned);
  due_ = false;
}

void Resetter::before_start(const RegionDecoder& decoder, std::uint64_t* record) {
  const auto slots = peek(*slots_page_);
  if (slots && (due_ || *slots > slots_worth_a_reset)) reset();
  std::ranges::copy(totals_, record + decoder.outer_reads.start);
}

void Resetter::after_stop(const RegionDecoder& decoder, std::uint64_t* record) {
  if (decoder.lacks_totals(record)) {
    reset();
    std::ranges::copy(totals_, record + decoder.outer_reads.stop);
  } else if (decoder.path(record) != ReadPath::user_space) {
    due_ = true;  // An edge's own read(2) has left totals_ behind.
  }
}

}  // namespace perftally::perf
