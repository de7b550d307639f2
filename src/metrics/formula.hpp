// Arithmetic over named inputs, such as `100 * branch\-misses / branches`.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace perftally::metrics {

/// Numbers, names, + - * / and parentheses. As in perf, a backslash makes the next character part
/// of a name.
class Formula {
 public:
  static Result<Formula> parse(std::string_view text);

  /// Each name once, in the order of first use.
  [[nodiscard]] const std::vector<std::string>& inputs() const { return inputs_; }
  /// `values` go with inputs(). Empty when the formula divides by zero.
  [[nodiscard]] std::optional<double> evaluate(std::span<const double> values) const;

 private:
  class Parser;
  enum class Operation { number, input, add, subtract, multiply, divide };
  struct Instruction {
    Operation operation = Operation::number;
    double number = 0;
    std::size_t input = 0;
  };

  std::vector<Instruction> postfix_;
  std::vector<std::string> inputs_;
};

}  // namespace perftally::metrics
