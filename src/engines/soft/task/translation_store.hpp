// Owns the nameless file in which a command's processes save translations for each other, and
// copies those to the cache directory afterwards. See translator/abi/saved_code.hpp.
#pragma once

#include "engines/soft/ledger/file.hpp"
#include "engines/soft/task/cache_directory.hpp"

namespace perftally::soft {

class TranslationStore {
 public:
  /// Offers the store and the cache directory to the command, if it can. Call before the launch.
  explicit TranslationStore(const LedgerFile& ledger);

  /// Keeps the command's new translations for later runs.
  void keep() const;

 private:
  const translator::StoreIndex& index_;
  std::uint32_t slots_ = 0;
  os::Descriptor file_;
  std::optional<CacheDirectory> directory_;
  /// Takes the directory's number if there is none. A program that lists our descriptors, as the
  /// library does to find its table of regions, then counts the same with the cache on and off.
  os::Descriptor placeholder_;
};

}  // namespace perftally::soft
