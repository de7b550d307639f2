// Supplies the edges that read a session's counters around a region of the calling thread.
#pragma once

#include <perftally/edge.h>

#include <memory>
#include <vector>

#include "engines/perf/region_decoder.hpp"
#include "engines/perf/session.hpp"
#include "os/mapping.hpp"

namespace perftally::perf {

class RegionReader {
 public:
  /// Reads in user space where `target` asks for that and the counters' pages allow it.
  static Result<std::unique_ptr<RegionReader>> open(events::Plan plan, Target target,
                                                    os::Kernel& kernel,
                                                    const events::Machine& machine);
  RegionReader(const RegionReader&) = delete;
  RegionReader& operator=(const RegionReader&) = delete;
  ~RegionReader();

  /// Before the start edge: the stubs will fill `record`, of decoder().record_words.
  void begin(std::uint64_t* record) {
    record_ = record;
    record[offsetof(RecordHeader, retried) / sizeof *record] = 0;
    record[offsetof(RecordHeader, began) / sizeof *record] = clock();
  }
  /// After the stop edge. Any further stop edge leaves the record alone.
  void end() {
    record_[offsetof(RecordHeader, ended) / sizeof *record_] = clock();
    record_ = spare_record_.data();
  }

  /// Has the stubs use, or pass over, the pages. The layout of records stays the same.
  void use_pages(bool use);
  /// Gives the pages up for good, so that each group is read with one system call.
  /// edge() and decoder() change.
  void drop_pages();

  [[nodiscard]] bool has_pages() const { return !pages_.empty(); }
  /// In a forked child the counters are still the parent's, and the pages are gone.
  [[nodiscard]] bool forked() const { return steps_.forked(); }
  [[nodiscard]] const perftally_edge& edge() const { return edge_; }
  [[nodiscard]] const RegionDecoder& decoder() const { return decoder_; }
  [[nodiscard]] const Session& session() const { return session_; }

 private:
  struct Page {
    std::size_t counter = 0;
    perf_event_mmap_page* address = nullptr;
  };

  RegionReader(Session session, os::WipedOnFork steps, os::Kernel& kernel);
  void map_pages();
  void unmap_pages();
  void lay_out_steps();

  [[nodiscard]] std::uint64_t clock() const {
    if (!clock_is_ticks_) return kernel_->now_ns();
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    std::uint64_t ticks = 0;
    asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
  }

  std::uint64_t* record_ = nullptr;
  bool clock_is_ticks_ = false;
  os::Kernel* kernel_;
  os::WipedOnFork steps_;
  Session session_;
  std::vector<Page> pages_;  ///< Those of the innermost steps, in order.
  std::vector<std::uint64_t> spare_record_;
  perftally_edge edge_{};
  RegionDecoder decoder_;
};

}  // namespace perftally::perf
