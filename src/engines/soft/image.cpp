#include "engines/soft/image.hpp"

namespace perftally::soft {

std::span<const std::byte> image() { return {}; }

}  // namespace perftally::soft
