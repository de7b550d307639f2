// Creates and reads the ledger: the shared memory file in which translated processes keep their
// counts (see translator/abi/ledger.hpp). Also owns the memory file that the translator runs from.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "os/descriptor.hpp"
#include "os/mapping.hpp"
#include "translator/abi/ledger.hpp"

namespace perftally::soft {

/// Translated programs can write to all of the ledger, so nothing in it is trusted.
class LedgerFile {
 public:
  /// Creates both memory files, close-on-exec. The translator reopens them through Ledger::link.
  static Result<LedgerFile> create();

  [[nodiscard]] translator::Ledger& ledger() const {
    return *reinterpret_cast<translator::Ledger*>(header_.bytes().data());
  }
  [[nodiscard]] std::uint32_t chunks() const { return chunks_; }
  [[nodiscard]] int descriptor() const { return file_.get(); }

  /// Lets processes keep the table of named regions open in a sandbox. Call before the launch.
  Result<void> share_regions(int table) const;

  /// Makes the translator record the address of each count. Call before the launch.
  Result<void> count_by_function();
  [[nodiscard]] bool by_function() const { return by_function_; }

  /// Consecutive block counters of a counter page. A block's weight is its events per execution.
  struct CounterRun {
    std::size_t first = 0;
    std::span<const std::uint64_t> counters;
    std::span<const translator::BlockEvents> weights;
  };
  /// Returns false on failure.
  using RunVisitor = std::function<bool(const CounterRun&)>;

  /// Sums counter times weight over a counter page. Empty if the page cannot be read. Skips the
  /// file's holes, so it allocates no memory. `visit` sees exactly the values that are summed.
  [[nodiscard]] std::optional<translator::EventCounts> add_up(std::uint32_t counter_page,
                                                              std::uint32_t table,
                                                              const RunVisitor& visit = {}) const;
  [[nodiscard]] bool read(std::uint32_t chunk, std::size_t offset, std::span<std::byte> to) const;
  /// Frees a chunk's memory, after which the chunk reads as zeros. False on failure.
  [[nodiscard]] bool erase(std::uint32_t chunk) const;

 private:
  LedgerFile(os::Descriptor image, os::Descriptor file, os::Mapping header, std::uint32_t chunks)
      : image_(std::move(image)),
        file_(std::move(file)),
        header_(std::move(header)),
        chunks_(chunks) {}

  os::Descriptor image_;
  os::Descriptor file_;
  os::Mapping header_;
  std::uint32_t chunks_;
  bool by_function_ = false;
};

/// Tells translated processes how to open one of the tool's descriptors.
Result<void> describe_own_file(translator::RuntimeFiles::File& file, int own_descriptor);

/// The text in one of the ledger's arrays, which may lack its terminator.
std::string text_in(std::span<const char> array);

}  // namespace perftally::soft
