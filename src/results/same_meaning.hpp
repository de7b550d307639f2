// Checks that two results counted the same thing, so that they can be added up or compared.
#pragma once

#include "results/saved_result.hpp"

namespace perftally::tool {

/// A result's controls, with the name that messages use for the result.
struct NamedControls {
  const std::string& name;
  const SavedControls& controls;
};

/// Fails if the results cover different parts of a run (--only-in, -D and the like), or if both use
/// the same cache or predictor model with different sizes.
Result<void> check_same_meaning(const NamedControls& one, const NamedControls& other);

}  // namespace perftally::tool
