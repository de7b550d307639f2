#include "metrics/formula.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace perftally::metrics {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool starts_name(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool continues_name(char c) { return starts_name(c) || is_digit(c) || c == '.' || c == '\\'; }

}  // namespace

class Formula::Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), rest_(text) {}

  Result<Formula> run() && {
    if (sum(0) && peek() == '\0' && rest_.empty()) return std::move(formula_);
    return Error{.code = Errc::invalid_argument,
                 .cause = fmt::format("cannot read the formula '{}' at column {}", text_,
                                      text_.size() - rest_.size() + 1),
                 .fix = "use numbers, names, + - * / and at most 64 levels of parentheses"};
  }

 private:
  static constexpr int max_depth = 64;

  char peek() {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    return rest_.empty() ? '\0' : rest_.front();
  }

  bool take(char expected) {
    if (peek() != expected) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool emit(Instruction instruction) {
    formula_.postfix_.push_back(instruction);
    return true;
  }

  bool sum(int depth) {
    bool good = product(depth);
    for (char sign = 0; good && (sign = peek(), take('+') || take('-'));) {
      good = product(depth) && emit({sign == '+' ? Operation::add : Operation::subtract});
    }
    return good;
  }

  bool product(int depth) {
    bool good = operand(depth);
    for (char sign = 0; good && (sign = peek(), take('*') || take('/'));) {
      good = operand(depth) && emit({sign == '*' ? Operation::multiply : Operation::divide});
    }
    return good;
  }

  bool operand(int depth) {
    if (take('(')) return depth < max_depth && sum(depth + 1) && take(')');
    return is_digit(peek()) ? number() : starts_name(peek()) && name();
  }

  bool number() {
    double value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
    return error == std::errc{} && emit({.operation = Operation::number, .number = value});
  }

  bool name() {
    std::string spelled;
    for (; !rest_.empty() && continues_name(rest_.front()); rest_.remove_prefix(1)) {
      if (rest_.front() == '\\') rest_.remove_prefix(1);
      if (rest_.empty()) return false;
      spelled += rest_.front();
    }
    auto& inputs = formula_.inputs_;
    const auto index =
        static_cast<std::size_t>(std::ranges::find(inputs, spelled) - inputs.begin());
    if (index == inputs.size()) inputs.push_back(std::move(spelled));
    return emit({.operation = Operation::input, .input = index});
  }

  std::string_view text_;
  std::string_view rest_;
  Formula formula_;
};

Result<Formula> Formula::parse(std::string_view text) { return Parser{text}.run(); }

std::optional<double> Formula::evaluate(std::span<const double> values) const {
  std::vector<double> stack;
  const auto pop = [&] {
    const double top = stack.back();
    stack.pop_back();
    return top;
  };
  for (const Instruction& instruction : postfix_) {
    const bool binary = instruction.operation > Operation::input;
    const double right = binary ? pop() : 0;
    switch (instruction.operation) {
      case Operation::number:
        stack.push_back(instruction.number);
        break;
      case Operation::input:
        stack.push_back(values[instruction.input]);
        break;
      case Operation::add:
        stack.back() += right;
        break;
      case Operation::subtract:
        stack.back() -= right;
        break;
      case Operation::multiply:
        stack.back() *= right;
        break;
      case Operation::divide:
        if (right == 0) return std::nullopt;
        stack.back() /= right;
        break;
    }
  }
  return stack.back();
}

}  // namespace perftally::metrics
