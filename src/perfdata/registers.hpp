// Converts between register names and the numbers that the kernel uses for them in samples.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace perftally::perfdata {

// In these functions, `arch` is a name from uname. Empty means this machine's architecture.

/// perf's name in lower case, such as "ax". An unknown register gets a name like "reg40".
std::string register_name(std::string_view arch, unsigned number);
/// Accepts perf's names in either case, and assembler names such as "rax", "eax" and "pc".
Result<unsigned> register_number(std::string_view arch, std::string_view name);
/// The instruction pointer's number. For an unknown architecture it is 64, which no mask has.
unsigned ip_register(std::string_view arch);
/// The mask of the general-purpose registers, which are also the ones that unwinding needs.
std::uint64_t general_registers(std::string_view arch);

}  // namespace perftally::perfdata
