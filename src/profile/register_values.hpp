// Finds the most common values of a register in each function, for `report --values`.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "perfdata/sample.hpp"
#include "profile/accumulators.hpp"
#include "profile/symbols/symbolizer.hpp"

namespace perftally::profile {

/// The true number of samples with this value is between `at_least` and `at_most`.
struct CommonValue {
  std::uint64_t value = 0;
  std::uint64_t at_least = 0;
  std::uint64_t at_most = 0;

  [[nodiscard]] bool exact() const { return at_least == at_most; }
};

struct FunctionValues {
  const Function* function = nullptr;
  std::uint64_t samples = 0;
  std::vector<CommonValue> values;  ///< The commonest first.
};

struct RegisterValues {
  std::string name;
  std::uint64_t samples = 0;
  std::uint64_t samples_without = 0;
  std::vector<FunctionValues> functions;  ///< The most sampled first.
};

class RegisterValuesBuilder {
 public:
  /// Once a function has this many values, a new value replaces the rarest (Metwally's Space-Saving
  /// algorithm). A value seen in more than 1/max_values of the samples is never lost.
  static constexpr std::size_t max_values = 256;

  explicit RegisterValuesBuilder(unsigned number) : number_(number) {}

  void add(const perfdata::Sample& sample, const Function& function);
  RegisterValues finish(std::string name) &&;

 private:
  unsigned number_;
  PairIndex function_ids_;
  RegisterValues found_;
};

}  // namespace perftally::profile
