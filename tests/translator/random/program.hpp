// Seeded random programs.
#pragma once

#include <cstdint>
#include <string>

namespace perftally::testing {

/// A static program that declares what each of its instructions does. It runs one round for each
/// word of its command line, and every round takes the same path. It writes a checksum and its
/// data to standard output, and ends by exit or by a signal.
struct RandomProgram {
  std::string assembly;
  std::uint64_t text_address;  ///< For ld's -Ttext.
};

RandomProgram random_program(unsigned seed);

}  // namespace perftally::testing
