// Parses and evaluates perf's language for metric formulas, as in `d_ratio(cpu@X\,cmask\=1@,
// cycles) if #smt_on else 0`.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace perftally::metrics {

inline constexpr double unknown_value = std::numeric_limits<double>::quiet_NaN();

/// A name or query in a formula, whose value the caller supplies.
struct Input {
  enum class Kind : std::uint8_t {
    name,          ///< An event or a metric, unescaped, with each @ turned into a slash.
    literal,       ///< #NAME, in lower case and without the #.
    has_event,     ///< has_event(NAME)
    source_count,  ///< source_count(NAME)
    cpu_id,        ///< strcmp_cpuid_str(NAME)
  };
  Kind kind = Kind::name;
  std::string name;

  /// The input as it is written in a formula, but without escapes.
  [[nodiscard]] std::string text() const;
  friend bool operator==(const Input&, const Input&) = default;
};

class Formula {
 public:
  static constexpr std::size_t max_length = 64 << 10;
  static constexpr std::size_t max_inputs = 1024;
  /// The limit on the nesting of parentheses, calls, signs and `else`.
  static constexpr int max_depth = 128;

  static Result<Formula> parse(std::string_view text);

  /// Each input once, in the order of first use.
  [[nodiscard]] const std::vector<Input>& inputs() const { return inputs_; }

  /// A copy with constants folded: the inputs for which `constant` gives a value are replaced, and
  /// dead branches are removed.
  [[nodiscard]] Formula folded(
      const std::function<std::optional<double>(const Input&)>& constant) const;

  /// `values` has one value for each of inputs(), or NaN if that is unknown. The result is empty if
  /// it depends on an unknown value or a division by zero, or is not finite.
  [[nodiscard]] std::optional<double> evaluate(std::span<const double> values) const;

 private:
  class Parser;
  // The operations are ordered by their number of operands, which operand_count() relies on.
  enum class Operation : std::uint8_t {
    number,
    input,
    negate,
    add,
    subtract,
    multiply,
    divide,
    remainder,
    ratio,
    least,
    most,
    less,
    greater,
    at_most,
    at_least,
    both,
    either,
    differ,
    choose,
  };
  struct Instruction {
    Operation operation = Operation::number;
    double number = 0;
    std::size_t input = 0;
  };

  static std::size_t operand_count(Operation operation);
  static double apply(Operation operation, std::span<const double> operands);
  std::size_t index_of(const Input& input);

  /// Postfix code and not a tree, so that a long formula cannot overflow the stack.
  std::vector<Instruction> postfix_;
  std::vector<Input> inputs_;
};

}  // namespace perftally::metrics
