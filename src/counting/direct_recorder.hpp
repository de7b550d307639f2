// A Recorder on the direct engine: its rdpmc sequences inside the edges of the kernel's counters.
#pragma once

#include "counting/recorder.hpp"
#include "engines/direct/region/reader.hpp"

namespace perftally::counting {

struct DirectInterpreter;

class DirectRecorder final : public Recorder {
 public:
  static Result<std::unique_ptr<Recorder>> open(const events::Plan& plan, const Options& options,
                                                detail::Trampoline empty_body, os::Kernel& kernel,
                                                const events::Machine& machine);

  const perftally_edge* begin(std::uint64_t* record) override;
  bool end() override;
  bool call(std::uint64_t* record, detail::Trampoline body, void* argument) override;
  [[nodiscard]] std::vector<std::uint64_t> new_record() const override;
  [[nodiscard]] bool reads_in_user_space() const override { return true; }

 private:
  DirectRecorder(std::unique_ptr<perf::RegionReader> kernel_reader,
                 std::unique_ptr<direct::RegionReader> reader,
                 const std::shared_ptr<DirectInterpreter>& interpreter);

  perftally_edge edge_around(const perftally_edge& of_kernel) override;
  std::vector<std::uint64_t> find_biases(detail::Trampoline body);

  std::unique_ptr<direct::RegionReader> reader_;
  DirectInterpreter& meaning_;
  std::uint64_t* filling_ = nullptr;  ///< The record of the bare region that is open.
};

}  // namespace perftally::counting
