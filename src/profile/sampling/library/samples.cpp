#include "profile/sampling/library/samples.hpp"

#include "perfdata/reading/reader.hpp"
#include "perfdata/registers.hpp"
#include "perfdata/writing/writer.hpp"
#include "profile/symbols/symbolizer.hpp"

namespace perftally {
namespace {

std::optional<std::uint64_t> register_in(const perfdata::Registers& registers,
                                         std::string_view name) {
  const auto number = perfdata::register_number({}, name);
  return number ? registers.at(*number) : std::nullopt;
}

/// The kernel writes 0 for a field that the event does not supply.
std::optional<std::uint64_t> unless_zero(std::uint64_t value) {
  return value == 0 ? std::nullopt : std::optional{value};
}

class SampleVisitor final : public profile::Symbolizer {
 public:
  using Handler = std::function<void(const perfdata::Sample&, Symbolizer&)>;

  SampleVisitor(const perfdata::Recording& recording, Handler handler)
      : Symbolizer(recording, {.inlines = false, .lines = false}), handler_(std::move(handler)) {}
  void on_sample(const perfdata::Sample& sample) override { handler_(sample, *this); }

 private:
  Handler handler_;
};

}  // namespace

struct Sample::View {
  const perfdata::Sample& sample;
  const perfdata::Recording& recording;
  profile::Symbolizer& symbolizer;
};

std::string_view Sample::event() const { return view_->recording.events[view_->sample.event].name; }
std::uint64_t Sample::ip() const { return view_->sample.ip; }
bool Sample::exact() const { return view_->sample.exact_ip(); }
bool Sample::in_kernel() const { return view_->sample.mode() == PERF_RECORD_MISC_KERNEL; }
int Sample::thread() const { return view_->sample.tid; }
std::uint64_t Sample::time_ns() const { return view_->sample.time_ns; }
std::uint64_t Sample::period() const { return view_->sample.period; }

std::optional<std::uint64_t> Sample::user_register(std::string_view name) const {
  return register_in(view_->sample.user_registers(), name);
}

std::optional<std::uint64_t> Sample::interrupt_register(std::string_view name) const {
  return register_in(view_->sample.at_sample, name);
}

std::optional<std::uint64_t> Sample::address() const { return unless_zero(view_->sample.address); }
std::optional<std::uint64_t> Sample::latency() const { return unless_zero(view_->sample.latency); }

std::optional<std::uint64_t> Sample::data_source() const {
  const std::uint64_t source = view_->sample.data_source;
  return (source & PERF_MEM_S(OP, NA)) != 0 ? std::nullopt : unless_zero(source);
}

std::vector<Sample::Branch> Sample::branches() const {
  std::vector<Branch> all;
  for (const perfdata::Branch& branch : view_->sample.branches) {
    all.push_back({branch.from, branch.to, branch.mispredicted()});
  }
  return all;
}

std::vector<Sample::Total> Sample::totals() const {
  const perfdata::GroupCounts& counts = view_->sample.counts;
  std::vector<Total> all;
  for (std::size_t member = 0; member < counts.size; ++member) {
    if (const auto event = view_->recording.event_with(counts[member].id))
      all.push_back({view_->recording.events[*event].name, counts[member].value});
  }
  return all;
}

std::string_view Sample::function() const {
  return view_->symbolizer.site(view_->sample).function->name;
}

std::vector<std::uint64_t> Sample::call_chain() const {
  std::vector<std::uint64_t> addresses;
  for (const auto& call : view_->symbolizer.stack(view_->sample)) addresses.push_back(call.address);
  return addresses;
}

std::vector<std::string_view> Sample::call_chain_functions() const {
  std::vector<std::string_view> names;
  for (const auto& call : view_->symbolizer.stack(view_->sample)) {
    names.emplace_back(call.site->function->name);
  }
  return names;
}

std::uint64_t Samples::size() const { return contents_->counts.samples; }
std::uint64_t Samples::lost() const { return contents_->counts.lost(); }
std::uint64_t Samples::throttles() const { return contents_->counts.throttles; }

Result<void> Samples::visit(const std::function<void(const Sample&)>& visitor) const {
  const SamplerCall call;
  auto reader = perfdata::Reader::open(std::as_bytes(std::span{contents_->stream}));
  PERFTALLY_TRY(reader);
  const perfdata::Recording& recording = reader->recording();
  SampleVisitor listener{recording,
                         [&](const perfdata::Sample& sample, profile::Symbolizer& symbolizer) {
                           const Sample::View view{sample, recording, symbolizer};
                           visitor(Sample{view});
                         }};
  PERFTALLY_TRY(reader->read(listener));
  return {};
}

Result<void> Samples::save(const std::string& path) const {
  const SamplerCall call;
  auto writer = perfdata::Writer::open(path);
  PERFTALLY_TRY(writer);
  PERFTALLY_TRY(writer->begin(*contents_->description));
  PERFTALLY_TRY(
      writer->append(std::string_view{contents_->stream}.substr(contents_->preamble_size)));
  PERFTALLY_TRY(writer->finish(contents_->counts.build_ids));
  return writer->publish();
}

}  // namespace perftally
