// Adds to the AddressMap. Each of these returns an index, or 0 if the AddressMap has no more room.
#pragma once

#include "translator/abi/block_description.hpp"

namespace perftally::translator {

/// Shared with `stat` and the command's other processes. Null unless counting by function.
inline AddressMap* address_map;

std::uint32_t add_text(const char* text);
/// That of an equal module, if there is one. Its `path` and `next` are filled in here.
std::uint32_t add_module(Module module, const char* path);
std::uint32_t add_generator(const JitProcess& generator);
std::uint32_t add_sighting(const JitWindow& sighting);

const char* path_of(std::uint32_t module);

}  // namespace perftally::translator
