// The calls into libpfm.so.4. Safe to use from several threads.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "events/catalog.hpp"

namespace perftally::events {

class Libpfm {
 public:
  /// Knows the CPU that we run on.
  static const Result<Libpfm>& for_host();
  /// Knows every CPU of our architecture, given names of the form "pmu::EVENT".
  static const Result<Libpfm>& for_any_cpu();

  struct Encoded {
    std::string pmu;
    bool is_core = false;
    std::uint32_t type = 0;
    std::uint64_t config = 0;
    std::uint64_t config1 = 0;
    bool exclude_user = false;
    bool exclude_kernel = false;
  };

  /// Fails with Errc::not_found when no event has the name.
  [[nodiscard]] Result<Encoded> encode(const std::string& name) const;
  /// The events of a PMU, once for each unit mask.
  [[nodiscard]] std::vector<Listing> events_of(std::string_view pmu) const;
  /// The core PMUs that it found on the CPU that we run on, without the architectural subset.
  [[nodiscard]] std::vector<std::string> detected_pmus() const;

 private:
  struct Functions;
  explicit Libpfm(std::shared_ptr<Functions> functions) : call_(std::move(functions)) {}
  static Result<Libpfm> initialise(void* handle);

  std::shared_ptr<Functions> call_;
};

}  // namespace perftally::events
