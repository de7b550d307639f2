// Vendors' event names from libpfm4. The library is loaded with dlopen on first use, since that
// takes milliseconds. Safe to use from several threads.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "events/catalog.hpp"

namespace perftally::events {

class Libpfm {
 public:
  /// An instance that knows the events of the CPU that we run on.
  static const Result<Libpfm>& for_host();
  /// An instance that knows every CPU of this architecture. Names must be written "pmu::EVENT".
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
  /// The events of a PMU, with one listing for each unit mask.
  [[nodiscard]] std::vector<Listing> events_of(std::string_view pmu) const;
  /// The core PMUs that libpfm detected here, except for its architectural subset "ix86arch".
  [[nodiscard]] std::vector<std::string> detected_pmus() const;

 private:
  struct Functions;
  explicit Libpfm(std::shared_ptr<Functions> functions) : call_(std::move(functions)) {}
  static Result<Libpfm> initialise(void* handle);

  std::shared_ptr<Functions> call_;
};

/// Empty if libpfm does not know the event. An error if it knows the event but rejects a unit mask
/// or qualifier.
Result<std::optional<Event>> find_in_libpfm(const Machine& machine, std::string_view text);
std::vector<Listing> list_libpfm(const Machine& machine);
/// Why libpfm could not be loaded. Empty if it was.
std::string_view libpfm_failure(const Machine& machine);

}  // namespace perftally::events
