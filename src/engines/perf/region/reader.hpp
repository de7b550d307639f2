// Supplies the edges that read a session's counters around a region of the calling thread.
#pragma once

#include <perftally/edge.h>

#include <memory>
#include <vector>

#include "engines/perf/region/decoder.hpp"
#include "engines/perf/region/resetter.hpp"
#include "engines/perf/session.hpp"
#include "os/mapping.hpp"

namespace perftally::perf {

class RegionReader {
 public:
  /// Reads in user space where `target` asks for that and the counters' pages allow it.
  static Result<std::unique_ptr<RegionReader>> open(events::Plan plan,
                                                    perf_event::CounterTarget target,
                                                    os::Kernel& kernel,
                                                    const events::Machine& machine);
  RegionReader(const RegionReader&) = delete;
  RegionReader& operator=(const RegionReader&) = delete;
  ~RegionReader();

  /// Before the start edge: the stubs will fill `record`, of decoder().record_words.
  void begin(std::uint64_t* record, std::uint64_t now) {
    record_ = record;
    record[offsetof(RecordHeader, retried) / sizeof *record] = 0;  // and `perturbed`
    record[offsetof(RecordHeader, began) / sizeof *record] = now;
  }
  /// After the stop edge. Any further stop edge leaves the record alone.
  void end(std::uint64_t now) {
    record_[offsetof(RecordHeader, ended) / sizeof *record_] = now;
    record_ = spare_record_.data();
  }

  /// When true, every region needs prepare() before begin(), and settle() after end().
  [[nodiscard]] bool reads_topdown() const { return decoder_.witness.has_value(); }
  void prepare(std::uint64_t* record) {
    if (reads_topdown()) resetter_->before_start(decoder_, record);
  }
  void settle(std::uint64_t* record) {
    if (reads_topdown() && !forked()) resetter_->after_stop(decoder_, record);
  }
  /// Gives the next region the finest top-down shares that there are.
  void sharpen() {
    if (resetter_) resetter_->insist();
  }

  [[nodiscard]] std::uint64_t* record() const { return record_; }
  void mark_perturbed() { reinterpret_cast<RecordHeader*>(record_)->perturbed = 1; }
  [[nodiscard]] bool is_filling(const std::uint64_t* record) const { return record_ == record; }

  /// The time for begin() and end(). When the clock is ticks, ticks() gives it without a call.
  [[nodiscard]] std::uint64_t now() const { return clock_is_ticks_ ? ticks() : kernel_->now_ns(); }
  [[nodiscard]] bool clock_is_ticks() const { return clock_is_ticks_; }
  static std::uint64_t ticks() {
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    std::uint64_t count = 0;
    asm volatile("mrs %0, cntvct_el0" : "=r"(count));
    return count;
#endif
  }

  /// False has the stubs act as if the pages refused. The layout of records stays the same.
  void use_pages(bool use);
  /// Without pages, each group is read with one system call. edge() and decoder() change.
  void lay_out(bool with_pages);
  /// Gives the pages up for good. They must not be laid out.
  void drop_pages();

  [[nodiscard]] bool has_pages() const { return !pages_.empty(); }
  /// In a forked child the counters are still the parent's, and the pages are gone.
  [[nodiscard]] bool forked() const { return steps_.forked(); }
  /// A word for the caller's use, which reads 0 in a forked child if the reader has pages.
  [[nodiscard]] std::uint64_t& word_wiped_on_fork() const { return *steps_.as<std::uint64_t>(); }
  [[nodiscard]] const perftally_edge& edge() const { return edge_; }
  [[nodiscard]] const RegionDecoder& decoder() const { return decoder_; }
  [[nodiscard]] const Session& session() const { return session_; }

 private:
  struct Page {
    std::size_t counter = 0;
    perf_event_mmap_page* address = nullptr;
  };

  static Result<std::unique_ptr<RegionReader>> open_as_planned(
      events::Plan plan, bool witnessed, const perf_event::CounterTarget& target,
      os::Kernel& kernel, const events::Machine& machine);
  RegionReader(Session session, os::WipedOnFork steps, os::Kernel& kernel);
  /// They follow word_wiped_on_fork(), on the next cache line.
  [[nodiscard]] Step* steps() const { return steps_.as<Step>() + 1; }
  void hide_witness();
  void map_pages();
  void lay_out_topdown(const Step* outermost);

  std::uint64_t* record_ = nullptr;
  bool clock_is_ticks_ = false;
  os::Kernel* kernel_;
  os::WipedOnFork steps_;
  Session session_;
  std::shared_ptr<const perf_event::Layout> layout_;
  std::optional<std::size_t> witness_;
  /// Those of the innermost steps, in order. With a witness, then those of slots and of a share.
  std::vector<Page> pages_;
  std::vector<std::uint64_t> spare_record_;
  perftally_edge edge_{};
  RegionDecoder decoder_;
  TopdownStep topdown_step_{};
  std::unique_ptr<Resetter> resetter_;
};

}  // namespace perftally::perf
