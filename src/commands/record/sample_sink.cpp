#include "commands/record/sample_sink.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <array>

#include "base/text.hpp"
#include "os/kernel.hpp"

namespace perftally::tool {
namespace {

// How often to drain the rings. A SIGKILL loses what is still in them, but each wake-up may preempt
// the command. A half-full ring wakes us too, so at high rates these timers add nothing.
constexpr std::uint64_t first_pause_ns = 250'000'000;
constexpr std::uint64_t pause_ns = 1'000'000'000;

constexpr std::size_t usual_batch_bytes = std::size_t{320} << 10;
/// Above this backlog, records stay in the rings, and the kernel counts those that it drops.
constexpr std::size_t max_backlog_bytes = std::size_t{64} << 20;
/// After we are told to stop, give up on a reader that has read nothing for this long.
constexpr std::uint64_t patience_ns = 3'000'000'000;

}  // namespace

// The buffer is filled once now, so that its page faults do not happen while the command runs.
SampleSink::SampleSink(sampling::SamplingSession& session, perfdata::Writer& writer,
                       const Watched& watched)
    : session_(session), writer_(writer), watched_(watched), batch_(usual_batch_bytes, '\0') {}

Result<void> SampleSink::begin(const perfdata::FileDescription& description,
                               std::string_view records) {
  backlog_ = PipeBacklog::create(writer_.stream(), writer_.name());
  if (backlog_) {
    writer_.redirect([this](std::string_view bytes) {
      const bool is_header = writer_.size() == 0;
      backlog_->add(bytes, !is_header);
      return Result<void>{};
    });
  }
  PERFTALLY_TRY(writer_.begin(description));
  write(records);
  if (failure_) return *failure_;
  return {};
}

std::vector<int> SampleSink::descriptors() const {
  std::vector<int> all = session_.descriptors();
  if (backlog_) all.push_back(backlog_->descriptor());
  return all;
}

std::uint64_t SampleSink::size() const {
  return writer_.size() - (backlog_ ? backlog_->size() : 0);
}

void SampleSink::count_from_start() {
  if (!session_.plan().target.samples_from_exec) set_counting(true);
}

void SampleSink::keep_up() {
  const std::uint64_t now = os::monotonic_ns();
  if (due_ == 0) {
    first_pause_ends_ = now + first_pause_ns;
    if (const auto timeout = watched_.schedule.timeout)
      timeout_at_ = now + static_cast<std::uint64_t>(std::chrono::nanoseconds{*timeout}.count());
    // Replace an earlier file only once the recording has really begun.
    const Child* child = watched_.child;
    if (child != nullptr) child->await_exec(watched_.state);
    if (child == nullptr || !child->launch_failure()) check(writer_.publish());
  }
  due_ = now < first_pause_ends_ ? first_pause_ends_ : now + pause_ns;
  if (backlog_) check(backlog_->send());
  const bool full = backlog_ && backlog_->size() >= max_backlog_bytes && !failure_;
  held_up_ |= full;
  if (!full) drain();
}

void SampleSink::drain() {
  batch_.clear();
  session_.drain(batch_);
  write(batch_);
}

void SampleSink::write(std::string_view records) {
  if (failure_) return;
  const std::uint64_t before = writer_.size();
  if (!records.empty()) check(writer_.append(records));
  counts_.add(records.substr(0, writer_.size() - before));
  if (backlog_) check(backlog_->send());
}

void SampleSink::finish() {
  session_.set_sampling(false);  // This also empties the CPUs' PEBS buffers.
  drain();
  if (const std::uint64_t lost = session_.lost_in_rings(); lost > counts_.lost_in_rings) {
    batch_.clear();
    session_.put_loss(batch_, lost - counts_.lost_in_rings);
    write(batch_);
  }
  if (!failure_) check(writer_.finish(counts_.build_ids));
  if (!backlog_) return;
  wait_for_reader();
  counts_.take_back(backlog_->unsent_records());
}

/// Waits until the backlog is written, or until the reader stalls after a signal or --timeout.
void SampleSink::wait_for_reader() {
  std::array<pollfd, 2> sources{{{.fd = backlog_->descriptor(), .events = POLLIN},
                                 {.fd = watched_.state.signals(), .events = POLLIN}}};
  for (std::uint64_t progress_at = os::monotonic_ns(); backlog_->size() > 0 && !failure_;) {
    constexpr int look_every_ms = 100;
    poll(sources.data(), sources.size(), look_every_ms);
    while (watched_.state.next_interruption()) {
    }
    const std::size_t before = backlog_->size();
    check(backlog_->send());
    const std::uint64_t now = os::monotonic_ns();
    if (backlog_->size() < before) progress_at = now;
    const bool told_to_stop = watched_.state.interrupted_by() != 0 || now >= timeout_at_;
    if (!told_to_stop || now - progress_at < patience_ns) continue;
    check(Error{Errc::resources,
                fmt::format("the reader of {} has stopped reading, so the last {} bytes are lost",
                            backlog_->name(), group_digits(backlog_->size())),
                "see why it stalls, or record to a file"});
  }
}

void SampleSink::check(const Result<void>& step) {
  if (step || failure_) return;
  failure_ = step.error();
  session_.set_sampling(false);
}

}  // namespace perftally::tool
