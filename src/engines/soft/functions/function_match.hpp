// Which functions a name that the user gives stands for.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engines/soft/functions/name_tokens.hpp"

namespace perftally::tool {

/// Whether `name` is `symbol`, but for any of its template arguments, tags and unnamed namespaces.
bool is_called(std::string_view symbol, std::string_view name);

/// Whether they end alike, but for their scopes and the parameters of `name`.
bool has_last_name_of(std::string_view symbol, std::string_view name);

/// Equal for all instances of a template, and for all overloads.
std::string without_arguments(std::string_view symbol);

class FunctionPattern {
 public:
  /// A name is `shortened` if it leaves out what its source may, such as a namespace that it is in.
  /// It can then fit functions that have nothing to do with each other.
  enum class Match { none, shortened, full };

  explicit FunctionPattern(std::string_view name);

  /// A quick test that every match passes. Demangling all symbols would be slow.
  [[nodiscard]] bool may_match(std::string_view mangled) const;
  [[nodiscard]] Match match(std::string_view mangled, bool in_go_program) const;

 private:
  struct Name {
    std::string text;
    Tokens tokens;
    std::string word;          ///< A part that the mangled form holds too.
    bool is_absolute = false;  ///< It started with "::".
  };
  static Match match_one(const Name& name, std::string_view mangled, bool in_go_program);

  std::vector<Name> names_;  ///< Several for "a or b", as --by function shows folded functions.
};

}  // namespace perftally::tool
