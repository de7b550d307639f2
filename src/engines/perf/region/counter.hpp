// The perf engine's RegionCounter: reads perf_event counters with rdpmc, mrs or read(2).
#pragma once

#include <perftally/counters.hpp>

#include "engines/perf/region/resetter.hpp"
#include "os/mapping.hpp"

namespace perftally::perf {

class PerfRegionCounter final : public RegionCounter {
 public:
  /// `writer` and `kernel` must outlive the counter.
  static Result<std::unique_ptr<PerfRegionCounter>> open(events::Plan plan, Scope scope,
                                                         Reads reads, RecordWriter& writer,
                                                         os::Kernel& kernel,
                                                         const events::Machine& machine);
  ~PerfRegionCounter() override;

  [[nodiscard]] std::vector<CountedEvent> events() const override {
    return layout_->counted_events();
  }
  [[nodiscard]] std::vector<std::string> notes() const override { return session_.notes(); }
  [[nodiscard]] bool reads_in_user_space() const override { return !pages_.empty(); }
  perftally_edge edges(const perftally_edge& /*others*/) override { return edge_; }
  /// Also chooses between user-space reads and read(2).
  std::shared_ptr<const RegionDecoder> calibrate(const EmptyRegions& empty) override;

  /// Only top-down has work outside the edges.
  [[nodiscard]] bool works_outside_edges() const override { return decoder_.reference.has_value(); }
  void before_start(std::uint64_t* record, bool /*paused*/) override {
    resetter_->before_start(decoder_, record);
  }
  void after_stop(std::uint64_t* record) override {
    if (!steps_.forked()) resetter_->after_stop(decoder_, record, writer_->clock());
  }

  [[nodiscard]] const PerfRegionDecoder& decoder() const { return decoder_; }
  [[nodiscard]] const Session& session() const { return session_; }

 private:
  struct MappedPage {
    std::size_t counter = 0;
    perf_event_mmap_page* address = nullptr;
  };
  struct ReadTrial {
    std::uint64_t median_ns = 0;
    bool mostly_user_space = false;
  };

  PerfRegionCounter(Session session, os::WipedOnFork steps, RecordWriter& writer,
                    os::Kernel& kernel);
  [[nodiscard]] ReadStep* steps() const { return steps_.as<ReadStep>(); }
  void hide_reference();
  void map_pages();
  void unmap_pages();
  /// Builds the steps, the edges and the decoder. Without pages, each group takes one read(2).
  void lay_out(bool with_pages);
  void lay_out_topdown(const ReadStep* outermost, std::size_t& record_words);
  /// False makes the stubs act as if the pages forbade rdpmc. The layout of records is unchanged.
  void use_pages(bool use);
  [[nodiscard]] BiasesByStyle sample_biases(const EmptyRegions& empty) const;
  ReadTrial try_reads(const EmptyRegions& empty, bool with_pages);

  os::Kernel* kernel_;
  RecordWriter* writer_;
  std::size_t first_word_;  ///< Where our part of the record begins.
  Scope scope_ = Scope::thread;
  Reads reads_ = Reads::automatic;
  os::WipedOnFork steps_;
  Session session_;
  std::shared_ptr<const perf_event::Layout> layout_;
  std::optional<std::size_t> reference_;  ///< Top-down's reference counter, if it is usable.
  /// The mmap pages of the innermost steps, in order. Top-down adds pages for slots and one share.
  std::vector<MappedPage> pages_;
  perftally_edge edge_{};
  PerfRegionDecoder decoder_;
  TopdownStep topdown_step_{};
  std::unique_ptr<TopdownResetter> resetter_;
};

}  // namespace perftally::perf
