// Renders a profile as text, as JSON, as folded stacks or as a web page.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "profile/profile.hpp"

namespace perftally::tool {

struct ProfileView {
  std::string file;
  std::size_t max_rows = SIZE_MAX;  ///< The limit for each table.
  double min_percent = 0;
  profile::RowOrder order = profile::RowOrder::by_self;
  bool whole_names = false;  ///< --wide: do not shorten names to fit text into 80 columns.
};

std::string text(const profile::Profile& profile, const ProfileView& view);
std::string json(const profile::Profile& profile, const ProfileView& view);
std::string html(const profile::Profile& profile, const ProfileView& view);

/// Each warning followed by its fix, wrapped to 80 columns.
std::string warnings_text(std::span<const Error> warnings);

/// Writes one line for each stack: its frames, outermost first, and then its weight. The output can
/// be far larger than the tree, so it is passed to `write` in chunks.
Result<void> write_folded(const profile::CallTree& tree,
                          const std::function<Result<void>(std::string_view)>& write);

}  // namespace perftally::tool
