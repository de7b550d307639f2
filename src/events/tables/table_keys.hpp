// The keys that the entries of event tables have.
#pragma once

#include <string>
#include <string_view>

#include "base/result.hpp"

namespace perftally::events {

struct TableKey {
  enum class Role { decisive, read, ignored, unknown };

  std::string_view name;      ///< As the vendors spell it. Empty if it is unknown.
  Role role = Role::unknown;  ///< A decisive key changes what is counted or computed.

  /// Letter case, spaces, `_` and `-` make no difference.
  static TableKey find(std::string_view written);
};

/// For an unknown key: "did you mean UMask?" if it is near a decisive one, or else empty.
std::string guess_table_key(std::string_view written);

}  // namespace perftally::events
