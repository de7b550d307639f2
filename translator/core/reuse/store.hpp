// Reads and writes batches in the run's store, and reads them from the cache directory. Only
// `stat` writes to that directory. See abi/saved_code.hpp.
#pragma once

#include "translator/core/reuse/batch.hpp"

namespace perftally::translator {

/// Opens the key's file in the cache directory. Leaves `file` closed if there is none to trust.
void open_cache_file(File& file, Word key);

/// Opens the store when it is first needed.
class Store {
 public:
  /// How many slots have been claimed so far.
  static std::uint32_t size();

  /// Finds the key's next batch before `end`, and moves `slot` past it. False if there is none.
  bool read_next(Batch& batch, Word key, std::uint32_t& slot, std::uint32_t end);
  /// Returns the slot after the batch's, or 0 on failure.
  std::uint32_t write(const Batch& batch);

 private:
  bool open();

  File file_;
};

}  // namespace perftally::translator
