// The directory in which translations are kept between runs. See translator/abi/saved_code.hpp.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "os/descriptor.hpp"

namespace perftally::soft {

/// The cache only saves time, so nothing here reports a failure. It takes no lock either: a reader
/// checks each batch, and the run that finds a torn one replaces the rest of that file.
class CacheDirectory {
 public:
  static constexpr std::uint64_t most_bytes = std::uint64_t{256} << 20;

  /// Opens the directory that the environment names, and creates it if need be. Empty if the cache
  /// is turned off, or if the directory is not private to the user.
  static std::optional<CacheDirectory> open();

  [[nodiscard]] int descriptor() const { return directory_.get(); }

  /// Removes the files that were used longest ago, if `bytes` more would pass `most_bytes`.
  void make_room(std::uint64_t bytes) const;
  /// Opens the key's file for appending, after cutting it to `intact_bytes`.
  [[nodiscard]] os::Descriptor extend(std::uint64_t key, std::uint32_t intact_bytes) const;

 private:
  explicit CacheDirectory(os::Descriptor directory) : directory_(std::move(directory)) {}

  [[nodiscard]] os::Descriptor open_file(const std::string& name, int flags) const;
  /// Returns the bytes that remain.
  [[nodiscard]] std::uint64_t trim_to(std::uint64_t bytes) const;

  os::Descriptor directory_;
};

}  // namespace perftally::soft
