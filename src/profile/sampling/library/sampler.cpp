#include <sys/epoll.h>

#include <atomic>
#include <mutex>

#include "os/mapping.hpp"
#include "os/worker.hpp"
#include "perfdata/writing/writer_records.hpp"
#include "profile/sampling/description.hpp"
#include "profile/sampling/library/samples.hpp"

namespace perftally {
namespace {

/// Leaves `target` alone if `text` is empty.
template <class Value, class Parser>
Result<void> parse_into(Value& target, const std::string& text, const Parser& parse) {
  if (text.empty()) return {};
  const auto parsed = parse(text);
  PERFTALLY_TRY(parsed);
  target = *parsed;
  return {};
}

Result<sampling::SamplingRequest> request_for(std::string_view events,
                                              const SamplerOptions& options) {
  sampling::SamplingRequest request{.events = std::string{events},
                                    .event_dir = options.event_dir,
                                    .period = options.period,
                                    .frequency = options.frequency,
                                    .precise = options.precise,
                                    .address = options.memory,
                                    .latency = options.memory};
  const auto registers = [](std::string_view text) { return sampling::parse_registers(text); };
  PERFTALLY_TRY(parse_into(request.call_graph, options.call_graph, sampling::parse_call_graph));
  PERFTALLY_TRY(parse_into(request.user_registers, options.user_registers, registers));
  PERFTALLY_TRY(parse_into(request.interrupt_registers, options.interrupt_registers, registers));
  PERFTALLY_TRY(parse_into(request.branches, options.branches, sampling::parse_branch_filter));
  const std::string pages = options.ring_pages == 0 ? "" : std::to_string(options.ring_pages);
  PERFTALLY_TRY(parse_into(request.ring_pages, pages, sampling::parse_ring_pages));
  return request;
}

Error misuse(const char* cause, const char* fix) { return {Errc::invalid_argument, cause, fix}; }

Error cannot_start_thread() {
  return system_error(errno, "cannot start the sampler's thread", "raise `ulimit -n`");
}

}  // namespace

class Sampler::State {
 public:
  State(os::WipedOnFork marker, std::size_t memory_limit)
      : marker_(std::move(marker)), memory_limit_(memory_limit) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    if (!marker_.forked()) {
      if (session_) session_->set_sampling(false);  // A forked child may keep the events open.
      return;
    }
    drainer_.abandon();
    if (session_) session_->abandon();
    // Leaked on purpose: the draining thread may have been changing it during the fork.
    [[maybe_unused]] const Collection* leaked = collection_.release();
  }

  Result<void> open(const sampling::SamplingRequest& request, Scope scope) {
    PERFTALLY_TRY(start_drainer());  // Before the events open, or the thread would inherit them.
    const sampling::SamplingTarget target =
        scope == Scope::thread ? sampling::SamplingTarget{.threads = {gettid()}}
                               : sampling::SamplingTarget{.processes = {getpid()},
                                                          .excluded = drainer_id_.load(),
                                                          .inherit = perf_event::Inherit::threads};
    auto session = sampling::SamplingSession::open(request, target, os::Kernel::host(), machine_);
    PERFTALLY_TRY(session);
    session_.emplace(std::move(*session));
    description_ = std::make_shared<perfdata::FileDescription>(describe(*session_, machine_));
    kernel_records_ = kernel_records(session_->plan(), machine_.files);
    for (const int descriptor : session_->descriptors()) PERFTALLY_TRY(watch(descriptor));
    return {};
  }

  Result<void> start() {
    PERFTALLY_TRY(check_process());
    if (collection_) PERFTALLY_TRY(stop());
    auto preamble = perfdata::stream_preamble(*description_);
    PERFTALLY_TRY(preamble);
    auto collection = std::make_unique<Collection>();
    collection->contents = {description_, *preamble, preamble->size()};
    collection->batch = kernel_records_ + process_records(session_->plan(), machine_.files);
    session_->note_existing(collection->batch);
    keep_batch(*collection);
    {
      const std::scoped_lock lock{mutex_};
      collection_ = std::move(collection);
    }
    session_->clear_totals();
    session_->set_sampling(true);
    return {};
  }

  Result<Samples> stop() {
    PERFTALLY_TRY(check_process());
    if (!collection_) return misuse("the sampler is not running", "call start() first");
    session_->set_sampling(false);
    const std::scoped_lock lock{mutex_};
    const std::unique_ptr<Collection> collection = std::move(collection_);
    session_->drain(collection->batch);
    keep_batch(*collection);

    // A loss that was counted at one stop() is reported again by the kernel after the next start().
    const std::uint64_t total = std::max(session_->lost_in_rings(), reported_lost_);
    const std::uint64_t lost = total - std::exchange(lost_before_, total) + collection->over_limit;
    if (lost > 0) session_->put_loss(collection->batch, lost);
    Samples::Contents& contents = collection->contents;
    contents.stream += collection->batch;
    contents.counts.add(std::string_view{contents.stream}.substr(contents.preamble_size));
    return Samples{std::make_shared<Samples::Contents>(std::move(contents))};
  }

  [[nodiscard]] std::vector<std::string> notes() const { return session_->plan().notes; }

 private:
  struct Collection {
    Samples::Contents contents;
    std::string batch;
    std::uint64_t over_limit = 0;
  };

  [[nodiscard]] Result<void> check_process() const {
    if (marker_.forked())
      return misuse("this sampler belongs to the parent process", "open one in the child");
    if (session_->has_its_descriptors()) return {};
    return misuse("the program has closed this sampler's descriptors", "open a new sampler");
  }

  /// Starts the thread that empties the ring buffers while the program's threads are sampled.
  Result<void> start_drainer() {
    epoll_ = os::GuardedDescriptor{epoll_create1(EPOLL_CLOEXEC)};
    if (epoll_.get() < 0) return cannot_start_thread();
    PERFTALLY_TRY(drainer_.start([this] {
      pthread_setname_np(pthread_self(), "perftally");
      drainer_id_ = gettid();
      drainer_id_.notify_one();
      for (epoll_event ready{}; TEMP_FAILURE_RETRY(epoll_wait(epoll_.get(), &ready, 1, -1)) > 0 &&
                                ready.data.fd != drainer_.stop_descriptor();)
        drain();
    }));
    drainer_id_.wait(0);
    return watch(drainer_.stop_descriptor());
  }

  /// Edge-triggered, because the descriptor of an ended thread stays ready for ever.
  Result<void> watch(int descriptor) {
    epoll_event wanted{.events = EPOLLIN | EPOLLET, .data = {.fd = descriptor}};
    if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, descriptor, &wanted) == 0) return {};
    return cannot_start_thread();
  }

  void drain() {
    const std::scoped_lock lock{mutex_};
    if (!collection_) return;
    session_->drain(collection_->batch);
    keep_batch(*collection_);
  }

  /// Past the memory limit, only samples are dropped. Other records are needed to interpret them.
  void keep_batch(Collection& collection) {
    std::string& stream = collection.contents.stream;
    perfdata::walk_records(collection.batch, [&](const auto& header, std::string_view body) {
      if (header.type == PERF_RECORD_LOST) {
        reported_lost_ += perf_event::field<std::uint64_t>(std::as_bytes(std::span{body}), 8);
      } else if (header.type == PERF_RECORD_SAMPLE && stream.size() + header.size > memory_limit_) {
        ++collection.over_limit;
      } else {
        stream.append(body.data() - sizeof header, header.size);
      }
    });
    collection.batch.clear();
  }

  os::WipedOnFork marker_;
  std::size_t memory_limit_;
  events::Machine machine_ = events::Machine::host();
  std::optional<sampling::SamplingSession> session_;
  std::shared_ptr<const perfdata::FileDescription> description_;
  std::string kernel_records_;
  std::uint64_t reported_lost_ = 0;
  std::uint64_t lost_before_ = 0;

  std::mutex mutex_;
  std::unique_ptr<Collection> collection_;  ///< Null unless sampling is running.
  os::GuardedDescriptor epoll_;
  std::atomic<pid_t> drainer_id_ = 0;
  os::Worker drainer_;  ///< Declared last, so that its thread ends before the rest is destroyed.
};

Result<Sampler> Sampler::open(std::string_view events, const SamplerOptions& options) {
  const SamplerCall call;
  const auto request = request_for(events, options);
  PERFTALLY_TRY(request);
  auto marker = os::WipedOnFork::allocate(0);
  PERFTALLY_TRY(marker);
  auto state = std::make_unique<State>(std::move(*marker), options.memory_limit);
  PERFTALLY_TRY(state->open(*request, options.scope));
  return Sampler{std::move(state)};
}

Sampler::Sampler(std::unique_ptr<State> state) : state_(std::move(state)) {}
Sampler::Sampler(Sampler&& other) noexcept = default;

Sampler& Sampler::operator=(Sampler&& other) noexcept {
  const SamplerCall call;
  state_ = std::move(other.state_);
  return *this;
}

Sampler::~Sampler() {
  const SamplerCall call;
  state_.reset();
}

Result<void> Sampler::start() {
  const SamplerCall call;
  return state_->start();
}

Result<Samples> Sampler::stop() {
  const SamplerCall call;
  return state_->stop();
}

std::vector<std::string> Sampler::notes() const { return state_->notes(); }

}  // namespace perftally
