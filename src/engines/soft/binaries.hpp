// The two binaries that the soft engine needs: the translator, and Zydis, its instruction decoder.
#pragma once

#include <span>
#include <string>

#include "base/result.hpp"

namespace perftally::soft {

/// The translator, embedded at build time: a static, position-independent ELF executable. Empty
/// except on x86-64.
std::span<const std::byte> image();

/// The absolute path of Zydis's shared library, or why the soft engine cannot run here.
Result<std::string> decoder_path();

}  // namespace perftally::soft
