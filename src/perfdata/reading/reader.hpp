// Reads perf.data, whoever wrote it, in memory that does not grow with the file.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/result.hpp"
#include "perfdata/listener.hpp"
#include "perfdata/recording.hpp"

namespace perftally::perfdata {

struct ReadSummary {
  std::uint64_t samples = 0;  ///< Sample records.
  std::uint64_t exact_samples = 0;
  std::uint64_t lost = 0;  ///< Records and samples that the kernel or the hardware dropped.
  std::uint64_t throttles = 0;
  bool cut_off = false;
  /// What makes the samples less than they seem: a cut-off file, stale registers.
  std::vector<Error> warnings;
};

/// Bytes of the input. `total` is 0 for a pipe.
using Progress = std::function<void(std::uint64_t done, std::uint64_t total)>;

class Reader {
 public:
  /// "-" is standard input.
  static Result<Reader> open(const std::string& path);
  /// `bytes` must outlive the reader.
  static Result<Reader> open(std::span<const std::byte> bytes);

  Reader(Reader&& other) noexcept;
  Reader& operator=(Reader&& other) noexcept;
  ~Reader();

  /// It stays at one address. In pipe mode it fills in during read(), each event before its
  /// samples.
  [[nodiscard]] const Recording& recording() const;
  /// Once only.
  Result<ReadSummary> read(Listener& listener, const Progress& progress = {});

 private:
  class State;
  explicit Reader(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace perftally::perfdata
