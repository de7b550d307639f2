// The decoder's table is built from samples. These tests compare all of it with Zydis.

#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <memory>

#include "translator/x86_64/decoding/generator/opcode_table_builder.hpp"

namespace perftally::translator {
namespace {

using Bytes = std::vector<unsigned>;

class DecoderTable : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(fill_opcode_table(*table)); }

  /// False if the table lacks the instruction. Otherwise expects Zydis to agree with it.
  bool is_listed(const Bytes& start, std::initializer_list<unsigned> rest = {}) {
    Instruction instruction{};
    std::ranges::fill(instruction.bytes, 0x85);
    std::ranges::copy(rest, std::ranges::copy(start, instruction.bytes).out);
    if (!table->look_up(instruction)) return false;
    EXPECT_TRUE(shape_by_zydis(instruction) == instruction.shape)
        << fmt::format("{:02x}", fmt::join(instruction.bytes, " "));
    return true;
  }

  void try_all_opcodes_after(const Bytes& start) {
    for (unsigned opcode = 0; opcode < 256 && !HasFailure(); ++opcode) {
      for (unsigned modrm = 0; modrm < 256; ++modrm) {
        is_listed(start, {opcode, modrm});
        if ((modrm & 7) == 4) is_listed(start, {opcode, modrm, 0x60});
      }
    }
  }

  std::unique_ptr<OpcodeTable> table = std::make_unique<OpcodeTable>();
};

TEST_F(DecoderTable, AgreesWithZydisForEveryRexAndModrm) {
  for (const unsigned prefix : Encoding::known_prefixes) {
    for (unsigned rex = 0x3f; rex <= 0x4f; ++rex) {
      Bytes start;
      if (prefix != 0) start.push_back(prefix);
      if (rex != 0x3f) start.push_back(rex);
      try_all_opcodes_after(start);
      start.push_back(0x0f);
      try_all_opcodes_after(start);
    }
  }
}

TEST_F(DecoderTable, HoldsWhatCompilersEmitMost) {
  const Bytes common[] = {{0x48, 0x89, 0xe5},        // mov rbp, rsp
                          {0x48, 0x8b, 0x05},        // mov rax, [rip + offset]
                          {0x4c, 0x8d, 0x24, 0x07},  // lea r12, [rdi + rax]
                          {0x0f, 0xb6, 0xc4},        // movzx eax, ah
                          {0x88, 0x07},              // mov [rdi], al
                          {0x48, 0x83, 0xec},        // sub rsp, constant
                          {0x64, 0x48, 0x8b, 0x04},  // mov rax, fs:[offset]
                          {0x66, 0x0f, 0xef, 0xc0},  // pxor xmm0, xmm0
                          {0x0f, 0x1f, 0x44},        // nop
                          {0x41, 0x5c},              // pop r12
                          {0x31, 0xc0},              // xor eax, eax
                          {0xff, 0x25},              // jmp [rip + offset]
                          {0xbf},                    // mov edi, constant
                          {0x0f, 0x84},              // je
                          {0xe8},                    // call
                          {0xc3}};                   // ret
  for (const Bytes& bytes : common)
    EXPECT_TRUE(is_listed(bytes)) << fmt::format("{:02x}", fmt::join(bytes, " "));
}

}  // namespace
}  // namespace perftally::translator
