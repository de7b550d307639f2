// Writes the assembly of a random program, and declares each instruction's traits.
//
// r15 is a checksum, on which nothing else depends. The other registers hold random data.
#pragma once

#include <fmt/core.h>

#include <random>
#include <string>
#include <vector>

#include "oracle/events.hpp"

namespace perftally::testing {

inline constexpr int page = 4096;

/// Code that runs at its own address. After it come a page of data and a guard page.
struct Module {
  std::string name;
  std::uint64_t base;
  bool writable = false;

  /// An expression for the address at which `label` is while the program runs.
  [[nodiscard]] std::string address(const std::string& label) const {
    return fmt::format("({} - {}_start + {:#x})", label, name, base);
  }
  [[nodiscard]] std::string data() const { return name + "_data"; }
  [[nodiscard]] std::string guard() const { return name + "_guard"; }
  /// Whether its addresses fit a signed 32-bit field.
  [[nodiscard]] bool low() const { return base < 0x7000'0000; }
};

struct Function {
  const Module* module;
  std::string label;
  int popped_bytes;  ///< The immediate of its `ret`.
};

/// An argument of a system call.
struct Expression {
  Expression(std::string expression) : text{std::move(expression)} {}
  Expression(std::int64_t number) : text{std::to_string(number)} {}
  std::string text;
};

class Writer {
 public:
  explicit Writer(unsigned seed) : random_{seed} {}

  std::uint64_t bits() { return random_(); }
  int below(int limit) { return static_cast<int>(bits() % limit); }
  bool one_in(int chances) { return below(chances) == 0; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[bits() % choices.size()];
  }
  template <class T>
  const T& pick(const std::vector<T>& choices) {
    return choices[bits() % choices.size()];
  }

  /// Writes an instruction. These marks in it are filled at random:
  ///   @q @d @w @b  a register of 64, 32, 16 or 8 bits    @x @y @z  a vector register
  ///   @m  8 bytes of memory    @v  64 aligned bytes      @i @n  32 or 6 bits    @c  a condition
  void instruction(Traits traits, const std::string& text);

  template <class... Values>
  void op(Traits traits, fmt::format_string<Values...> text, Values&&... values) {
    instruction(traits, fmt::format(text, std::forward<Values>(values)...));
  }

  /// Declares the last instruction again, without its first bytes.
  void declare_tail(Traits traits, int skipped);

  /// Writes a label or a directive.
  template <class... Values>
  void line(fmt::format_string<Values...> text, Values&&... values) {
    text_ += fmt::format(text, std::forward<Values>(values)...) + '\n';
  }

  std::string new_label() { return fmt::format("L{}", ++labels_); }
  std::string any_register();
  /// An operand in a data page or the red zone. May first write instructions that keep the flags.
  std::string any_memory(bool vector = false);

  /// Adds a register to the checksum, and keeps the flags.
  void fold(const std::string& source);
  void system_call(int number, const std::vector<Expression>& arguments = {});

  /// The whole text, with the declarations after it.
  [[nodiscard]] std::string finish() const;

  static const std::vector<std::string>& registers();
  /// The offsets from rsp that each function fills as it starts.
  static constexpr std::array red_zone{-8, -16, -72, -128};
  /// Random instructions touch only this much of a data page.
  static constexpr int random_bytes = 512;

  const Module* home = nullptr;    ///< The module that the kernel loads.
  const Module* module = nullptr;  ///< The module that is being written.
  std::vector<Function> callable;
  bool alternate_stack = false;
  int loop_counters = 0;

 private:
  std::string fill(char mark);

  std::mt19937_64 random_;
  std::string text_;
  std::string declarations_;
  int labels_ = 0;
  int instructions_ = 0;
};

}  // namespace perftally::testing
