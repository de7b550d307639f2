// A map from address ranges to values. As with mmap, a new range replaces whatever it overlaps.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>

namespace perftally::profile {

/// `start + length`, or the last address if that would wrap.
constexpr std::uint64_t end_of(std::uint64_t start, std::uint64_t length) {
  return start + length < start ? UINT64_MAX : start + length;
}

/// A persistent treap: copies share all nodes except those on the path to a change, so copying the
/// map for a forked process costs almost nothing. Ranges can be split, so a value must not depend
/// on where its range starts.
template <class Value>
class RangeMap {
 public:
  void assign(std::uint64_t start, std::uint64_t end, const Value& value) {
    if (start < end) replace(start, end, std::make_shared<Node>(Node{start, end, value}));
  }

  void erase(std::uint64_t start, std::uint64_t end) {
    if (start < end) replace(start, end, nullptr);
  }

  [[nodiscard]] const Value* find(std::uint64_t address) const {
    const Node* found = first_ending_after(address);
    return found != nullptr && found->start <= address ? &found->value : nullptr;
  }

  [[nodiscard]] bool overlaps(std::uint64_t start, std::uint64_t end) const {
    const Node* found = first_ending_after(start);
    return found != nullptr && found->start < end;
  }

 private:
  struct Node;
  using Tree = std::shared_ptr<Node>;
  struct Node {
    std::uint64_t start;
    std::uint64_t end;
    Value value;
    Tree lower;
    Tree higher;
  };

  /// The salt varies between runs, so a crafted file cannot make the tree degenerate into a list.
  static std::uint64_t priority(const Node& node) {
    static const char salt = 0;
    std::uint64_t bits = node.start ^ reinterpret_cast<std::uintptr_t>(&salt);
    for (int round = 0; round < 3; ++round) bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15;
    return bits;
  }

  static Node& to_change(Tree& tree) {
    if (tree.use_count() > 1) tree = std::make_shared<Node>(*tree);
    return *tree;
  }

  static Tree joined(Tree low, Tree high) {
    Tree whole;
    Tree* open = &whole;
    while (low && high) {
      const bool low_on_top = priority(*low) > priority(*high);
      Tree& rest = low_on_top ? low : high;
      *open = std::exchange(rest, nullptr);
      Node& top = to_change(*open);
      open = low_on_top ? &top.higher : &top.lower;
      rest.swap(*open);
    }
    *open = std::move(low ? low : high);
    return whole;
  }

  /// Splits a tree into the ranges below `address` and the rest. A range that spans it is cut.
  static std::pair<Tree, Tree> split(Tree rest, std::uint64_t address) {
    Tree low;
    Tree high;
    Tree cut_off;
    Tree* open_low = &low;
    Tree* open_high = &high;
    while (rest) {
      Node& top = to_change(rest);
      const bool below = top.start < address;
      if (below && top.end > address)
        cut_off = std::make_shared<Node>(Node{address, std::exchange(top.end, address), top.value});
      Tree*& open = below ? open_low : open_high;
      open->swap(rest);
      open = below ? &top.higher : &top.lower;
      rest.swap(*open);
    }
    return {std::move(low), joined(std::move(cut_off), std::move(high))};
  }

  void replace(std::uint64_t start, std::uint64_t end, Tree piece) {
    auto [low, rest] = split(std::move(root_), start);
    root_ = joined(joined(std::move(low), std::move(piece)), split(std::move(rest), end).second);
  }

  [[nodiscard]] const Node* first_ending_after(std::uint64_t address) const {
    const Node* found = nullptr;
    for (const Node* node = root_.get(); node != nullptr;) {
      if (node->end > address) found = node;
      node = (node->end > address ? node->lower : node->higher).get();
    }
    return found;
  }

  Tree root_;
};

}  // namespace perftally::profile
