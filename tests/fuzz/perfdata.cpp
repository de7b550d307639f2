// Reads the input as perf.data, and touches all that the reader hands out.
#include "fuzz/target.hpp"
#include "perfdata/reading/reader.hpp"
#include "perfdata/varied_files.hpp"

namespace perftally::fuzz {
namespace {

using namespace perfdata;

class Toucher : public Listener {
 public:
  explicit Toucher(const Recording& recording) : recording_(&recording) {}

  std::uint64_t samples = 0;

 private:
  void on_sample(const Sample& sample) override {
    ++samples;
    require(sample.event < recording_->events.size(), "a sample's event exists");
    touch(sample.call_chain, sample.branches, sample.raw, sample.user_stack);
    for (std::size_t index = 0; index < sample.counts.size; ++index) {
      sink_ = sample.counts[index].value + sample.counts[index].id;
    }
    for (unsigned number = 0; number < 64; ++number) {
      sink_ =
          sample.user_registers().at(number).value_or(0) + sample.at_sample.at(number).value_or(0);
    }
  }
  void on_mapping(const Mapping& mapping) override { touch(mapping.path, mapping.build_id); }
  void on_name(const ThreadName& name) override { touch(name.name); }
  /// Millions of records may fit in a few compressed bytes, and would teach the fuzzer nothing.
  [[nodiscard]] bool should_stop() const override { return ++asked_ > 20'000; }

  template <class... Ranges>
  void touch(const Ranges&... ranges) {
    for (const auto bytes : {std::as_bytes(std::span{ranges})...}) {
      if (!bytes.empty()) sink_ = static_cast<std::uint64_t>(bytes.front() | bytes.back());
    }
  }

  const Recording* recording_;
  mutable std::size_t asked_ = 0;
  volatile std::uint64_t sink_ = 0;
};

}  // namespace

bool try_input(std::string_view input) {
  auto reader = Reader::open(std::as_bytes(std::span{input}));
  if (!reader) return false;
  Toucher toucher{reader->recording()};
  const auto summary = reader->read(toucher);
  if (!summary) return false;
  require(summary->samples == toucher.samples, "the summary counts the samples that were told");
  require(!summary->cut_off || !summary->warnings.empty(), "a cut-off file has a warning");
  const auto& events = reader->recording().events;
  for (const RecordedEvent& event : events) require(event.leader < events.size(), "leaders exist");
  return true;
}

std::vector<std::string> seeds() {
  constexpr std::uint64_t every_field = (PERF_SAMPLE_WEIGHT_STRUCT << 1) - 1;
  std::vector<std::string> files;
  for (const testing::FileFormat& format : testing::every_format()) {
    files.push_back(testing::varied_file(format, every_field));
    files.push_back(testing::varied_file(format, PERF_SAMPLE_REGS_USER));
  }
  return files;
}

}  // namespace perftally::fuzz
