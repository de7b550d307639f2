// Whether the counts of two results may be added up or compared.
#pragma once

#include "results/saved_result.hpp"

namespace perftally::tool {

struct NamedControls {
  const std::string& name;
  const SavedControls& controls;
};

/// Fails if they cover different parts of a run, or differ in the geometry of a model that both
/// have.
Result<void> check_same_meaning(const NamedControls& one, const NamedControls& other);

}  // namespace perftally::tool
