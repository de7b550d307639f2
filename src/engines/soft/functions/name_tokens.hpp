// Splits C++, Rust and Go function names into tokens, and lists other ways to spell them.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace perftally::soft {

using Tokens = std::vector<std::string>;
using TokenSpan = std::span<const std::string>;

/// A token is a word, "::", "->", an operator's name such as "operator<<", or one punctuation mark.
/// Spaces, the suffix of a number and the "::" in Rust's "f::<T>" are dropped.
Tokens name_tokens(std::string_view name);
bool is_word(std::string_view token);
/// The length of the bracketed group that starts `tokens`, brackets included. 0 if there is none.
std::size_t size_of_brackets(TokenSpan tokens);

/// The spellings of "<Type as Trait>::f", "m::<impl Trait for Type>::f" and the like, with
/// "Type::f" first. Empty for any other name.
std::vector<Tokens> rust_method_spellings(TokenSpan name);

/// Turns "a/b.(*T).F", and the method expression "(*a/b.T).F", into "a/b.T.F".
std::string without_go_receiver_marks(std::string_view name);
/// Short forms of a Go name: without the package's path and, for a method, without the package.
std::vector<std::string> short_go_spellings(std::string_view name);

}  // namespace perftally::soft
