// Two ways to tell what an instruction does. Neither shares code with the translator.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "oracle/events.hpp"

namespace perftally::testing {

/// Gives the traits of the instruction that `code` starts with, if it knows them.
using Classifier = std::function<std::optional<Traits>(std::string_view code)>;

/// A program may declare its instructions' traits: this marker, and then Declarations up to one
/// of length 0.
inline constexpr std::string_view declarations_marker = "Declared instructions:";

struct Declaration {
  std::int32_t offset;  ///< The instruction's offset from the marker.
  std::uint16_t length;
  std::uint16_t traits;
};

/// Uses the declarations in an executable file. It recognises an instruction by its bytes, so the
/// program may copy and overwrite its code.
Classifier declared_in(std::string_view executable);

/// Uses Zydis's description of the operands.
std::optional<Traits> decoded(std::string_view code);

}  // namespace perftally::testing
