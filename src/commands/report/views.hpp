// A profile as text, JSON, folded stacks and a web page.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "profile/profile.hpp"

namespace perftally::tool {

struct ProfileView {
  std::string file;
  std::size_t max_rows = SIZE_MAX;  ///< Of each table.
  double min_percent = 0;
  profile::RowOrder order = profile::RowOrder::by_self;
  bool whole_names = false;  ///< In text, even if it is then wider than 80 columns.
};

std::string text(const profile::Profile& profile, const ProfileView& view);
std::string json(const profile::Profile& profile, const ProfileView& view);
std::string html(const profile::Profile& profile, const ProfileView& view);

/// Each with its fix, within 80 columns.
std::string warnings_text(std::span<const Error> warnings);

/// A line for each stack: its frames from the outside in, and its weight. It can be far larger
/// than the tree, so it goes to `write` in pieces.
Result<void> write_folded(const profile::CallTree& tree,
                          const std::function<Result<void>(std::string_view)>& write);

}  // namespace perftally::tool
