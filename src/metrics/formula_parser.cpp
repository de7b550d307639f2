// A recursive-descent parser for metric formulas.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <limits>

#include "base/text.hpp"
#include "events/names/syntax.hpp"
#include "metrics/formula.hpp"

namespace perftally::metrics {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_one_of(char c, std::string_view these) { return std::ranges::count(these, c) > 0; }
bool is_in_name(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || is_one_of(c, "_.:@?");
}

/// The length of the name that `text` starts with. Between two @, `-,=` need no backslash.
std::size_t name_length(std::string_view text) {
  bool between = false;
  std::size_t length = 0;
  for (; length < text.size(); ++length) {
    const char c = text[length];
    if (c == '\\' && length + 1 < text.size()) {
      ++length;
    } else if (!is_in_name(c) && !(between && is_one_of(c, "-,="))) {
      break;
    }
    if (c == '@') between = !between;
  }
  return length;
}

std::string unescaped(std::string_view name) {
  std::string plain;
  plain.reserve(name.size());
  for (std::size_t i = 0; i < name.size(); ++i) {
    const bool is_escape = name[i] == '\\';
    if (is_escape) ++i;
    plain += name[i] == '@' && !is_escape ? '/' : name[i];
  }
  return plain;
}

}  // namespace

/// On a syntax error, each rule returns false and leaves `rest_` at the error.
class Formula::Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), rest_(text) {
    formula_.postfix_.reserve(8);
    formula_.inputs_.reserve(2);
  }

  Result<Formula> run() && {
    if (text_.size() > max_length) {
      return events::malformed(fmt::format("the formula {} is too long", events::quote(text_)),
                               fmt::format("use at most {} characters", max_length));
    }
    if (conditional(0) && (at_end() || fail("put an operator there"))) return std::move(formula_);
    return events::malformed(fmt::format("cannot read the formula {} at column {}",
                                         events::quote(text_), text_.size() - rest_.size() + 1),
                             fix_);
  }

 private:
  struct Infix {
    std::string_view sign;
    int precedence;
    Operation operation;
  };
  static constexpr Infix infixes[] = {
      {"|", 1, Operation::either},   {"^", 2, Operation::differ},    {"&", 3, Operation::both},
      {"<=", 4, Operation::at_most}, {">=", 4, Operation::at_least}, {"<", 4, Operation::less},
      {">", 4, Operation::greater},  {"+", 5, Operation::add},       {"-", 5, Operation::subtract},
      {"*", 6, Operation::multiply}, {"/", 6, Operation::divide},    {"%", 6, Operation::remainder},
  };

  bool fail(std::string fix) {
    fix_ = std::move(fix);
    return false;
  }

  bool at_end() {
    while (!rest_.empty() && is_one_of(rest_.front(), " \t\r\n")) rest_.remove_prefix(1);
    return rest_.empty();
  }

  bool take(char sign) {
    if (at_end() || rest_.front() != sign) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool expect(char sign) { return take(sign) || fail(fmt::format("put '{}' there", sign)); }

  std::string_view next_word() { return at_end() ? rest_ : rest_.substr(0, name_length(rest_)); }

  bool take(std::string_view word) {
    if (at_end() || !rest_.starts_with(word) || next_word() != word) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  bool emit(Instruction instruction) {
    formula_.postfix_.push_back(instruction);
    return true;
  }

  bool conditional(int depth) {
    if (!binary(depth)) return false;
    if (!take("if")) return true;
    return binary(depth) && (take("else") || fail("give every `if` an `else`")) &&
           conditional(depth + 1) && emit({Operation::choose});
  }

  /// Parses operands joined by operators that bind at least as tightly as `precedence`.
  bool binary(int depth, int precedence = 1) {
    if (!operand(depth)) return false;
    while (!at_end()) {
      const auto* infix = std::ranges::find_if(infixes, [&](const Infix& one) {
        return rest_.front() == one.sign.front() && rest_.starts_with(one.sign);
      });
      if (infix == std::end(infixes) || infix->precedence < precedence) break;
      rest_.remove_prefix(infix->sign.size());
      if (!binary(depth, infix->precedence + 1)) return false;
      emit({infix->operation});
    }
    return true;
  }

  bool operand(int depth) {
    if (depth > max_depth) return fail(fmt::format("nest at most {} levels", max_depth));
    if (take('(')) return conditional(depth + 1) && expect(')');
    if (take('-')) return operand(depth + 1) && emit({Operation::negate});
    if (take('#')) return input(Input::Kind::literal);
    const std::string_view word = next_word();
    if (number(word)) return true;
    const auto is = [&](std::string_view keyword) { return word == keyword && take(keyword); };
    if (is("NaN")) return emit({.number = std::numeric_limits<double>::quiet_NaN()});
    if (is("min")) return call(Operation::least, depth);
    if (is("max")) return call(Operation::most, depth);
    if (is("d_ratio")) return call(Operation::ratio, depth);
    if (is("has_event")) return query(Input::Kind::has_event);
    if (is("source_count")) return query(Input::Kind::source_count);
    if (is("strcmp_cpuid_str")) return query(Input::Kind::cpu_id);
    return input(Input::Kind::name);
  }

  bool call(Operation operation, int depth) {
    return expect('(') && conditional(depth + 1) && expect(',') && conditional(depth + 1) &&
           expect(')') && emit({operation});
  }

  bool query(Input::Kind kind) { return expect('(') && input(kind) && expect(')'); }

  /// A name may start with a digit too. As in perf, the longer token wins.
  bool number(std::string_view word) {
    if (word.empty() || !is_one_of(word.front(), "0123456789.")) return false;
    double value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    const auto length = static_cast<std::size_t>(end - rest_.data());
    if (error != std::errc{} || length < word.size()) return false;
    rest_.remove_prefix(length);
    return emit({.number = value});
  }

  bool input(Input::Kind kind) {
    const std::string_view word = next_word();
    if (word.empty() || word == "if" || word == "else") return fail("put a number or a name there");
    const std::string name = kind == Input::Kind::literal ? lowercase(word) : unescaped(word);
    const std::size_t index = formula_.index_of({kind, name});
    if (index == max_inputs) return fail(fmt::format("use at most {} names", max_inputs));
    rest_.remove_prefix(word.size());
    return emit({.operation = Operation::input, .input = index});
  }

  std::string_view text_;
  std::string_view rest_;
  std::string fix_;
  Formula formula_;
};

Result<Formula> Formula::parse(std::string_view text) { return Parser{text}.run(); }

}  // namespace perftally::metrics
