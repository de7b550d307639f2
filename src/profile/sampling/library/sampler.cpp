#include <mutex>

#include "os/mapping.hpp"
#include "perfdata/writing/writer_records.hpp"
#include "profile/sampling/description.hpp"
#include "profile/sampling/library/drainer.hpp"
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

}  // namespace

class Sampler::State {
 public:
  State(os::WipedOnFork marker, std::size_t memory_limit)
      : marker_(std::move(marker)), memory_limit_(memory_limit) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    if (!marker_.forked()) {
      if (session_) session_->set_sampling(false);  // A child may still hold the descriptors.
      return;
    }
    drainer_.abandon();
    if (session_) session_->abandon();
    // The drainer may have been changing it at the fork.
    [[maybe_unused]] const Collection* leaked = collection_.release();
  }

  Result<void> open(const sampling::SamplingRequest& request, Scope scope) {
    const auto drainer = drainer_.start();
    PERFTALLY_TRY(drainer);
    const sampling::SamplingTarget target =
        scope == Scope::thread ? sampling::SamplingTarget{.threads = {gettid()}}
                               : sampling::SamplingTarget{.processes = {getpid()},
                                                          .excluded = *drainer,
                                                          .inherit = perf_event::Inherit::threads};
    auto session = sampling::SamplingSession::open(request, target, os::Kernel::host(), machine_);
    PERFTALLY_TRY(session);
    session_.emplace(std::move(*session));
    description_ = std::make_shared<perfdata::FileDescription>(describe(*session_, machine_));
    kernel_records_ = kernel_records(session_->plan(), machine_.files);
    return drainer_.watch(session_->descriptors());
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

    // A loss that one region's end has told is told again by the kernel in the next region.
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
    if (!marker_.forked()) return {};
    return misuse("this sampler belongs to the parent process", "open one in the child");
  }

  void drain() {
    const std::scoped_lock lock{mutex_};
    if (!collection_) return;
    session_->drain(collection_->batch);
    keep_batch(*collection_);
  }

  /// Past the limit it still keeps all but samples, which would be misread without the rest.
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
  std::unique_ptr<Collection> collection_;          ///< Null between regions.
  sampling::Drainer drainer_{[this] { drain(); }};  ///< Last, so that it ends first.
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
