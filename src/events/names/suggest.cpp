#include "events/names/suggest.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <tuple>
#include <vector>

#include "base/text.hpp"

namespace perftally::events {
namespace {

constexpr std::size_t most_suggestions = 3;

/// Separators are the commonest mistake, so all of them compare equal.
std::string normalise(std::string_view name) {
  std::string plain = lowercase(name);
  std::ranges::replace_if(
      plain, [](char c) { return c == '_' || c == '.' || c == ':' || c == ' '; }, '-');
  return plain;
}

/// The Damerau-Levenshtein distance: insertions, deletions, changes and swaps of neighbours.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> last(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(last.begin(), last.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] =
          std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] != b[j - 1] ? 1 : 0)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
    older.swap(last);
    last.swap(row);
  }
  return last.back();
}

/// Lower is a better suggestion. A candidate that merely contains `wrong` ranks after every
/// misspelling. Empty for an unrelated name.
std::optional<std::size_t> dissimilarity(std::string_view wrong, std::string_view candidate) {
  const std::size_t tolerance = std::clamp<std::size_t>(wrong.size() / 3, 1, 4);
  const std::size_t gap =
      std::max(wrong.size(), candidate.size()) - std::min(wrong.size(), candidate.size());
  if (gap <= tolerance) {
    const std::size_t distance = edit_distance(wrong, candidate);
    if (distance <= tolerance) return distance;
  }
  if (wrong.size() < 3 || candidate.find(wrong) == std::string_view::npos) return std::nullopt;
  return tolerance + (candidate.starts_with(wrong) ? 1 : 2);
}

}  // namespace

bool is_misspelling(std::string_view wrong, std::string_view right, std::size_t edits) {
  return wrong.size() <= right.size() + edits && edit_distance(wrong, right) <= edits;
}

std::string suggest(std::string_view wrong, std::span<const std::string> candidates,
                    std::string_view otherwise) {
  const std::string plain = normalise(wrong);
  std::vector<std::tuple<std::size_t, std::size_t, std::string_view>> near;
  for (const std::string& candidate : candidates) {
    if (const auto score = dissimilarity(plain, normalise(candidate))) {
      near.emplace_back(*score, candidate.size(), candidate);
    }
  }
  if (near.empty()) return std::string{otherwise};
  std::ranges::sort(near);
  near.erase(std::unique(near.begin(), near.end()), near.end());
  const std::size_t best = std::get<0>(near.front());
  std::erase_if(near, [&](const auto& entry) { return std::get<0>(entry) > best + 1; });
  near.resize(std::min(near.size(), most_suggestions));

  std::string question = "did you mean ";
  for (std::size_t i = 0; i < near.size(); ++i) {
    if (i > 0) question += i + 1 == near.size() ? " or " : ", ";
    question += std::get<2>(near[i]);
  }
  return question + '?';
}

}  // namespace perftally::events
