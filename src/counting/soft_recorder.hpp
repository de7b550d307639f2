// A Recorder on the soft engine: the translator's edges around those of the kernel's counters.
#pragma once

#include "counting/recorder.hpp"
#include "engines/soft/region/reader.hpp"

namespace perftally::counting {

struct SoftInterpreter;

class SoftRecorder final : public Recorder {
 public:
  /// Where the translator has nothing to count, or cannot, the result is a plain Recorder.
  static Result<std::unique_ptr<Recorder>> open(const events::Plan& plan, const Options& options,
                                                detail::Trampoline empty_body, os::Kernel& kernel,
                                                const events::Machine& machine);
  SoftRecorder(const SoftRecorder&) = delete;
  SoftRecorder& operator=(const SoftRecorder&) = delete;
  ~SoftRecorder() override;

  const perftally_edge* begin(std::uint64_t* record) override;
  bool end() override;
  void rest() override;
  void forget_edges(std::uint64_t* record) override;
  [[nodiscard]] bool has_both_edges(perf::Record record) const override;
  bool call(std::uint64_t* record, detail::Trampoline body, void* argument) override;
  [[nodiscard]] std::vector<std::uint64_t> new_record() const override;

 private:
  SoftRecorder(std::unique_ptr<perf::RegionReader> kernel_reader,
               std::unique_ptr<soft::RegionReader> reader, Scope scope,
               const std::shared_ptr<SoftInterpreter>& interpreter);

  perftally_edge edge_around(const perftally_edge& inner) override;
  void prepare(std::uint64_t* record, bool stays_paused);
  void collect();
  translator::EventCounts find_bias(detail::Trampoline body);
  void calibrate_all(Scope scope, detail::Trampoline empty_body);

  std::unique_ptr<soft::RegionReader> translator_;
  SoftInterpreter& meaning_;
  std::uint64_t* filling_ = nullptr;  ///< The record of the region that is open.
  bool calibrating_ = false;
};

}  // namespace perftally::counting
