#include "profile/symbols/symbol_table.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>

namespace perftally::profile {
namespace {

auto preference(const Symbol& symbol) {
  const auto underscores = static_cast<std::ptrdiff_t>(std::strspn(symbol.name, "_"));
  return std::tuple{symbol.sized, symbol.binding, -underscores, std::strlen(symbol.name)};
}

}  // namespace

SymbolTable::SymbolTable(std::vector<Symbol> symbols) : symbols_(std::move(symbols)) {
  if (!std::ranges::is_sorted(symbols_, {}, &Symbol::start))
    std::ranges::stable_sort(symbols_, {}, &Symbol::start);

  std::size_t kept = 0;
  std::vector<std::size_t> open;  // The kept symbols that contain this address, innermost last.
  for (std::size_t next = 0; next < symbols_.size();) {
    const std::size_t first = next;
    Symbol best = symbols_[next];
    for (++next; next < symbols_.size() && symbols_[next].start == best.start; ++next) {
      // Among symbols without sizes, perf picks the last.
      if (!best.sized || preference(symbols_[next]) > preference(best)) best = symbols_[next];
    }
    if (next - first > 1) {
      std::ranges::copy_if(std::span{symbols_}.subspan(first, next - first),
                           std::back_inserter(sharing_), &Symbol::sized);
    }
    while (!open.empty() && symbols_[open.back()].end <= best.start) open.pop_back();
    if (!best.sized && !open.empty()) continue;  // A label inside a function.
    if (!best.sized && next < symbols_.size()) best.end = std::min(best.end, symbols_[next].start);
    best.enclosing = open.empty() ? 0 : static_cast<std::uint32_t>(kept - open.back());
    open.push_back(kept);
    symbols_[kept++] = best;
  }
  symbols_.resize(kept);
}

const Symbol* SymbolTable::find(std::uint64_t address) const {
  const auto after = std::ranges::upper_bound(symbols_, address, {}, &Symbol::start);
  if (after == symbols_.begin()) return nullptr;
  const Symbol* symbol = &*(after - 1);
  while (address >= symbol->end) {
    if (symbol->enclosing == 0) return nullptr;
    symbol -= symbol->enclosing;
  }
  return symbol;
}

std::span<const Symbol> SymbolTable::names_at(std::uint64_t start) const {
  return {std::ranges::lower_bound(sharing_, start, {}, &Symbol::start),
          std::ranges::upper_bound(sharing_, start, {}, &Symbol::start)};
}

std::uint64_t SymbolTable::next_boundary(std::uint64_t address) const {
  const auto after = std::ranges::upper_bound(symbols_, address, {}, &Symbol::start);
  const Symbol* around = find(address);
  return std::min(after != symbols_.end() ? after->start : UINT64_MAX,
                  around != nullptr ? around->end : UINT64_MAX);
}

}  // namespace perftally::profile
