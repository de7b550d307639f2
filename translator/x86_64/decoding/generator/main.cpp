// Usage: perftally_opcode_table FILE
// Writes the bytes of the OpcodeTable that the translator embeds.

#include <fstream>
#include <iostream>

#include "translator/x86_64/decoding/generator/opcode_table_builder.hpp"

int main(int count, char** arguments) {
  static perftally::translator::OpcodeTable table;
  if (!fill_opcode_table(table)) {
    std::cerr << "the opcode table is too small: enlarge its arrays in opcode_table.hpp\n";
    return 1;
  }
  std::ofstream file{count == 2 ? arguments[1] : "", std::ios::binary};
  return file.write(reinterpret_cast<const char*>(&table), sizeof table).flush() ? 0 : 1;
}
