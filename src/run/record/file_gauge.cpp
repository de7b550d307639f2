#include "run/record/file_gauge.hpp"

#include "os/kernel.hpp"

namespace perftally::run {
namespace {

// A SIGKILL costs what is still in the rings, but each waking may take the command's CPU. A ring
// that is half full also wakes us, so at high rates these timers add nothing.
constexpr std::uint64_t first_pause_ns = 250'000'000;
constexpr std::uint64_t pause_ns = 1'000'000'000;

constexpr std::size_t usual_batch_bytes = std::size_t{320} << 10;

}  // namespace

// The batch is filled once now, so that its page faults do not come while the command runs.
FileGauge::FileGauge(sampling::Session& session, perfdata::Writer& writer, const Watched& watched)
    : session_(session), writer_(writer), watched_(watched), batch_(usual_batch_bytes, '\0') {}

void FileGauge::count_from_start() {
  if (!session_.plan().target.samples_from_exec) set_counting(true);
}

void FileGauge::keep_up() {
  const std::uint64_t now = os::monotonic_ns();
  if (due_ == 0) {
    first_pause_ends_ = now + first_pause_ns;
    // An earlier file makes way only for a recording that has really begun.
    const Child* child = watched_.child;
    if (child != nullptr) child->await_exec(watched_.state);
    if (child == nullptr || !child->launch_failure()) check(writer_.publish());
  }
  due_ = now < first_pause_ends_ ? first_pause_ends_ : now + pause_ns;
  batch_.clear();
  session_.drain(batch_);
  write(batch_);
}

void FileGauge::write(std::string_view records) {
  if (records.empty() || failure_) return;
  const std::uint64_t before = writer_.size();
  check(writer_.append(records));
  census_.add(records.substr(0, writer_.size() - before));
}

void FileGauge::finish() {
  session_.set_sampling(false);  // This also empties the CPUs' PEBS buffers.
  keep_up();
  if (const std::uint64_t lost = session_.lost_in_rings(); lost > census_.lost_in_rings) {
    batch_.clear();
    session_.put_loss(batch_, lost - census_.lost_in_rings);
    write(batch_);
  }
  if (!failure_) check(writer_.finish(census_.build_ids));
}

void FileGauge::check(const Result<void>& step) {
  if (step || failure_) return;
  failure_ = step.error();
  session_.set_sampling(false);
}

}  // namespace perftally::run
