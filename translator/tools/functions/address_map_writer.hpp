// Appends to the AddressMap. Each add_ function returns the new index, or 0 if there is no room.
#pragma once

#include "translator/abi/block_description.hpp"

namespace perftally::translator {

/// Shared with `stat` and the command's other processes. Null unless counting by function.
inline AddressMap* address_map;

std::uint32_t add_text(const char* text);
/// Reuses an equal module if there is one. Fills in Module::path and Module::next.
std::uint32_t add_module(Module module, const char* path);
std::uint32_t add_jit_process(const JitProcess& jit_process);
std::uint32_t add_jit_window(const JitWindow& window);

const char* path_of(std::uint32_t module);

}  // namespace perftally::translator
