#include "metrics/formula.hpp"

#include <algorithm>
#include <cmath>

namespace perftally::metrics {
namespace {

bool is_true(double value) { return !std::isnan(value) && value != 0; }
double truth(bool holds) { return holds ? 1 : 0; }

}  // namespace

std::string Input::text() const {
  if (kind == Kind::literal) return '#' + name;
  if (kind == Kind::has_event) return "has_event(" + name + ')';
  if (kind == Kind::source_count) return "source_count(" + name + ')';
  return kind == Kind::cpu_id ? "strcmp_cpuid_str(" + name + ')' : name;
}

std::size_t Formula::operand_count(Operation operation) {
  if (operation <= Operation::input) return 0;
  if (operation == Operation::negate) return 1;
  return operation == Operation::choose ? 3 : 2;
}

double Formula::apply(Operation operation, std::span<const double> operands) {
  const double a = operands.front();
  if (operation == Operation::negate) return -a;
  const double b = operands[1];
  if (operation == Operation::choose)
    return std::isnan(b) ? unknown_value : (b != 0 ? a : operands[2]);
  // One known operand can decide `&` and `|`, even if the other is unknown.
  if (operation == Operation::both && (a == 0 || b == 0)) return 0;
  if (operation == Operation::either && (is_true(a) || is_true(b))) return 1;
  if (std::isnan(a) || std::isnan(b)) return unknown_value;
  switch (operation) {
    case Operation::add:
      return a + b;
    case Operation::subtract:
      return a - b;
    case Operation::multiply:
      return a * b;
    case Operation::divide:
      return b == 0 ? unknown_value : a / b;
    case Operation::remainder:
      return std::fmod(std::trunc(a), std::trunc(b));
    case Operation::ratio:
      return b == 0 ? 0 : a / b;
    case Operation::least:
      return std::min(a, b);
    case Operation::most:
      return std::max(a, b);
    case Operation::less:
      return truth(a < b);
    case Operation::greater:
      return truth(a > b);
    case Operation::at_most:
      return truth(a <= b);
    case Operation::at_least:
      return truth(a >= b);
    case Operation::differ:
      return truth(is_true(a) != is_true(b));
    default:
      return truth(operation == Operation::both);
  }
}

std::size_t Formula::index_of(const Input& input) {
  const auto index = static_cast<std::size_t>(std::ranges::find(inputs_, input) - inputs_.begin());
  if (index == inputs_.size()) inputs_.push_back(input);
  return index;
}

Formula Formula::folded(const std::function<std::optional<double>(const Input&)>& constant) const {
  std::vector<double> known;
  known.reserve(inputs_.size());
  for (const Input& input : inputs_) known.push_back(constant(input).value_or(unknown_value));

  // For each operand on the stack: its value if that is constant, and where its code starts.
  std::vector<double> values;
  std::vector<std::ptrdiff_t> starts;
  std::vector<Instruction> code;
  for (const Instruction& instruction : postfix_) {
    const std::size_t count = operand_count(instruction.operation);
    const std::size_t first = values.size() - count;
    const std::ptrdiff_t start = count == 0 ? std::ssize(code) : starts[first];
    double value = instruction.number;
    if (instruction.operation == Operation::input) value = known[instruction.input];
    if (count > 0) value = apply(instruction.operation, std::span{values}.last(count));

    if (!std::isnan(value)) {
      code.erase(code.begin() + start, code.end());
      code.push_back({.number = value});
    } else if (instruction.operation != Operation::choose || std::isnan(values[first + 1])) {
      code.push_back(instruction);
    } else if (values[first + 1] != 0) {
      code.erase(code.begin() + starts[first + 1], code.end());
    } else {
      code.erase(code.begin() + start, code.begin() + starts[first + 2]);
    }
    values.resize(first);
    starts.resize(first);
    values.push_back(value);
    starts.push_back(start);
  }

  Formula result;
  for (Instruction& instruction : code) {
    if (instruction.operation == Operation::input)
      instruction.input = result.index_of(inputs_[instruction.input]);
  }
  result.postfix_ = std::move(code);
  return result;
}

std::optional<double> Formula::evaluate(std::span<const double> values) const {
  std::vector<double> stack;
  for (const Instruction& instruction : postfix_) {
    const std::size_t count = operand_count(instruction.operation);
    double value = instruction.number;
    if (instruction.operation == Operation::input) value = values[instruction.input];
    if (count > 0) value = apply(instruction.operation, std::span{stack}.last(count));
    stack.resize(stack.size() - count);
    stack.push_back(value);
  }
  if (stack.empty() || !std::isfinite(stack.back())) return std::nullopt;
  return stack.back() + 0.0;  // Never -0.
}

}  // namespace perftally::metrics
