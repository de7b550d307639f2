// The two memory files of one translated run: the translator's image, and the ledger.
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
  /// Both files close at exec. A program finds them again through Ledger::link.
  static Result<LedgerFile> create();

  [[nodiscard]] translator::Ledger& ledger() const {
    return *reinterpret_cast<translator::Ledger*>(header_.bytes().data());
  }
  [[nodiscard]] std::uint32_t chunks() const { return chunks_; }
  [[nodiscard]] int descriptor() const { return file_.get(); }

  /// Lets processes take the table of named regions into a sandbox. Before the launch.
  Result<void> share_regions(int table) const;

  /// Has the translator say where counts arise. Before the launch.
  Result<void> count_by_function();
  [[nodiscard]] bool by_function() const { return by_function_; }

  /// A stretch of a counter page, and of its table.
  struct Slots {
    std::size_t first = 0;
    std::span<const std::uint64_t> counters;
    std::span<const translator::BlockEvents> weights;
  };
  /// Returns false if it has failed.
  using SlotVisitor = std::function<bool(const Slots&)>;

  /// What a counter page is worth, or nothing if it cannot be read. Touches none of the file's
  /// holes. `visit` gets the very values that are added up.
  [[nodiscard]] std::optional<translator::EventCounts> add_up(std::uint32_t counter_page,
                                                              std::uint32_t table,
                                                              const SlotVisitor& visit = {}) const;
  [[nodiscard]] bool read(std::uint32_t chunk, std::size_t offset, std::span<std::byte> to) const;
  /// Gives a chunk's memory back, after which it reads as zeros. False if that failed.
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

/// The text in one of the ledger's arrays, which may lack its terminator.
std::string text_in(std::span<const char> array);

}  // namespace perftally::soft
