#include "random/writer.hpp"

#include <stdexcept>

#include "oracle/classifiers.hpp"

namespace perftally::testing {
namespace {

/// The low 32, 16 or 8 bits of a register, for the sizes 'd', 'w' and 'b'.
std::string part_of(const std::string& whole, char size) {
  if (whole[2] <= '9') return whole + size;
  const std::string name = whole.substr(2);
  if (size != 'b') return (size == 'd' ? "%e" : "%") + name;
  return '%' + (name[1] == 'x' ? name.substr(0, 1) : name) + 'l';
}

}  // namespace

const std::vector<std::string>& Writer::registers() {
  static const std::vector<std::string> names{"%rax", "%rbx", "%rcx", "%rdx", "%rsi",
                                              "%rdi", "%rbp", "%r8",  "%r9",  "%r10",
                                              "%r11", "%r12", "%r13", "%r14"};
  return names;
}

std::string Writer::any_register() { return pick(registers()); }

std::string Writer::any_memory(bool vector) {
  const int size = vector ? 64 : 8;
  const int offset = below(random_bytes / size) * size;
  const std::string place = fmt::format("{}+{}", module->data(), offset);
  const std::string base = any_register();
  const char* segment = pick({"%fs", "%gs"});
  switch (below(10)) {
    case 0:
      op(plain, "lea {}(%rip), {}", module->data(), base);
      return fmt::format("{}({})", offset, base);
    case 1:
      return fmt::format("{}:{}", segment, offset);
    case 2:
      op(plain, "mov ${}, {}", offset / 8, base);
      return fmt::format("{}:(,{},8)", segment, base);
    case 3:
      if (vector) break;
      return fmt::format("{}(%rsp)", red_zone[below(red_zone.size())]);
    case 4:
      if (!module->low()) break;
      return module->address(place);
    case 5:
      if (!module->low()) break;
      op(plain, "movabs ${} + (1 << 40), {}", module->address(place), base);
      return fmt::format("({})", part_of(base, 'd'));
    default:
      break;
  }
  return place + "(%rip)";
}

std::string Writer::fill(char mark) {
  switch (mark) {
    case 'q':
      return any_register();
    case 'd':
    case 'w':
    case 'b':
      return part_of(any_register(), mark);
    case 'x':
    case 'y':
    case 'z':
      return fmt::format("%{}mm{}", mark, below(16));
    case 'm':
    case 'v':
      return any_memory(mark == 'v');
    case 'i':
      return fmt::format("${}", static_cast<std::int32_t>(bits()));
    case 'n':
      return fmt::format("${}", below(64));
    case 'c':
      return pick(
          {"o", "no", "c", "nc", "z", "nz", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g"});
    default:
      throw std::logic_error{fmt::format("unknown mark @{}", mark)};
  }
}

void Writer::instruction(Traits traits, const std::string& text) {
  std::string filled;
  for (std::size_t at = 0; at < text.size(); ++at)
    filled += text[at] == '@' ? fill(text[++at]) : text.substr(at, 1);
  line(".Lfrom{0}: {1}; .Lto{0}:", ++instructions_, filled);
  declare_tail(traits, 0);
}

void Writer::declare_tail(Traits traits, int skipped) {
  const std::string from = fmt::format("(.Lfrom{} + {})", instructions_, skipped);
  declarations_ +=
      fmt::format(".long {0} - marker; .short .Lto{1} - {0}, {2}\n", from, instructions_, traits);
}

void Writer::fold(const std::string& source) {
  op(plain, "lea (%r15,%r15,8), %r15");
  op(plain, "lea (%r15,{}), %r15", source);
}

void Writer::system_call(int number, const std::vector<Expression>& arguments) {
  constexpr std::array places{"%rdi", "%rsi", "%rdx", "%r10", "%r8", "%r9"};
  for (std::size_t index = 0; index < arguments.size(); ++index)
    op(plain, "movabs ${}, {}", arguments[index].text, places.at(index));
  op(plain, "mov ${}, %eax", number);
  op(plain, "syscall");
  op(plain, "movzbl %r11b, %r11d");  // It holds the flags, with the oracle's trap flag.
  op(plain, "lea (%r15,%r11), %r15");
  fold("%rcx");
}

std::string Writer::finish() const {
  return fmt::format("{}marker: .ascii \"{}\"\n{}.quad 0\n", text_, declarations_marker,
                     declarations_);
}

}  // namespace perftally::testing
