// The translator, as it was built.
#pragma once

#include <cstddef>
#include <span>

namespace perftally::soft {

/// A static, position-independent ELF executable that relocates itself. Empty except on x86-64.
std::span<const std::byte> image();

}  // namespace perftally::soft
