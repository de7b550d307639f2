#include <algorithm>
#include <vector>

#include "base/text.hpp"
#include "commands/report/views.hpp"

namespace perftally::tool {

Result<void> write_folded(const profile::CallTree& tree,
                          const std::function<Result<void>(std::string_view)>& write) {
  constexpr std::size_t piece_size = 1 << 16;
  std::vector<std::string> names;
  names.reserve(tree.labels.size());
  for (const auto& label : tree.labels) {
    names.push_back(printable(as_utf8(label.name)));
    std::ranges::replace(names.back(), ';', ':');  // The format has no escapes.
  }

  std::string stack;
  std::vector<std::size_t> lengths{0};  // Of `stack`, above each depth.
  std::string piece;
  for (const auto& node : tree.nodes) {
    lengths.resize(node.depth + 1);
    stack.resize(lengths.back());
    if (node.depth > 0) stack += ';';
    stack += names[node.label];
    lengths.push_back(stack.size());
    if (node.self.samples == 0) continue;
    piece += stack;
    piece += ' ' + std::to_string(node.self.weight) + '\n';
    if (piece.size() < piece_size) continue;
    PERFTALLY_TRY(write(piece));
    piece.clear();
  }
  return write(piece);
}

}  // namespace perftally::tool
