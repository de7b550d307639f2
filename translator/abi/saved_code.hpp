// Saved translations, as far as `stat` knows them. See core/reuse/reuse.hpp for their use.
//
// Translations are saved in *batches*. Processes put new batches in the *store*, a nameless file of
// `stat` with one batch in each slot. After the run, `stat` appends them to the files of the cache
// directory. There is one file for each key, and its name is the key in hex plus `file_suffix`.
#pragma once

#include <sys/stat.h>

#include <atomic>
#include <cstdint>

namespace perftally::translator {

/// The start of a batch. Each batch can be used without any other.
struct BatchHeader {
  static constexpr std::uint32_t most_bytes = 16 << 10;
  static constexpr char file_suffix[] = ".code";

  std::uint64_t checksum;  ///< Of all the other bytes of the batch.
  std::uint64_t key;       ///< A hash of everything on which the translations depend.
  std::uint32_t size;      ///< In bytes, with this header.
  /// How many bytes of the key's file were intact when the process read it.
  std::uint32_t follows;

  [[nodiscard]] bool has_valid_size() const { return size > sizeof *this && size <= most_bytes; }
};

/// Says which slots of the store to read. It lies in the ledger, so it is only a hint: a process
/// that corrupts it can hide batches, but cannot forge one.
struct StoreIndex {
  static constexpr std::uint32_t most_slots = 16 << 10;

  static std::uint32_t tag_of(std::uint64_t key) { return static_cast<std::uint32_t>(key) | 1; }

  std::atomic<std::uint32_t> claimed;
  std::atomic<std::uint32_t> tags[most_slots];  ///< 0 until the slot has been written.
};

/// Whether only `user` can have written the file or directory.
inline bool is_private_to(std::uint32_t user, const struct stat& file) {
  return file.st_uid == user && (file.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

}  // namespace perftally::translator
