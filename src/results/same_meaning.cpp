#include "results/same_meaning.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace perftally::tool {
namespace {

std::string extent_of(const NamedControls& result) {
  const std::string function = control_of(result.controls, "only_in");
  return function.empty() ? "the whole program" : fmt::format("only '{}'", function);
}

std::string manner_of(const NamedControls& result) {
  const std::string flags = control_of(result.controls, "limited_by");
  return flags.empty() ? "in full" : "with " + flags;
}

}  // namespace

Result<void> check_same_meaning(const NamedControls& one, const NamedControls& other) {
  if (extent_of(one) != extent_of(other)) {
    return Error{Errc::invalid_argument,
                 fmt::format("{} counts {}, and {} {}", one.name, extent_of(one), other.name,
                             extent_of(other)),
                 "count both with the same --only-in"};
  }
  if (manner_of(one) != manner_of(other)) {
    return Error{Errc::invalid_argument,
                 fmt::format("{} was counted {}, and {} {}", one.name, manner_of(one), other.name,
                             manner_of(other)),
                 "save both with the same flags"};
  }
  const std::string ours = control_of(one.controls, "geometry");
  const std::string theirs = control_of(other.controls, "geometry");
  for (const std::string_view part : split(ours, ',')) {
    const std::string_view model = part.substr(0, part.find('=') + 1);
    for (const std::string_view rival : split(theirs, ',')) {
      if (model.empty() || !rival.starts_with(model) || rival == part) continue;
      return Error{Errc::invalid_argument,
                   fmt::format("{} models {}, and {} {}", one.name, part, other.name, rival),
                   "count both with the same --geometry"};
    }
  }
  return {};
}

}  // namespace perftally::tool
