// Reads what translator/abi/block_description.hpp adds to the ledger.
#pragma once

#include "engines/soft/ledger/block_index.hpp"
#include "engines/soft/ledger/file.hpp"

namespace perftally::soft {

struct CodeModule {
  std::string path;  ///< Empty for anonymous memory.
  translator::Module record{};
};

struct CodeGenerator {
  std::vector<std::string> jitdumps;
  translator::JitProcess record{};
};

// These two return false if the ledger makes no sense.

[[nodiscard]] bool add_passes(Passes& passes, BlockIndex& index, const LedgerFile& file,
                              std::uint32_t table, const LedgerFile::Slots& slots);
/// No counter page has these, so they are added to `total` too.
[[nodiscard]] bool add_singles(Passes& passes, translator::EventCounts& total, BlockIndex& index,
                               const LedgerFile& file);

/// Nothing for one that the translator could not look up.
std::optional<CodeModule> read_module(const LedgerFile& file, std::uint32_t index);
CodeGenerator read_generator(const LedgerFile& file, std::uint32_t index);
/// By their indexes.
std::vector<translator::JitWindow> read_sightings(const LedgerFile& file);

}  // namespace perftally::soft
