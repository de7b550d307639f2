// An Assembler that also records the Steps by which a signal finds the program's state.
#pragma once

#include "translator/code_cache.hpp"

namespace perftally::translator {

class FragmentWriter : public Assembler {
 public:
  explicit FragmentWriter(CodeCache& cache)
      : Assembler{cache.begin_fragment()}, cache_{cache}, step_start_{here()} {}

  /// Ends a stretch in which the program has not moved.
  void mark(Step::Effect effect = Step::none) { end_step(0, 0, effect); }

  /// Ends a stretch that completes an instruction.
  void complete(const Instruction& instruction, Step::Effect effect = Step::none) {
    end_step(instruction.shape.events, instruction.shape.length, effect);
  }

  /// Ends a stretch that leaves the program at `pc`, having completed `events`.
  void arrive(Address pc, Events events = 0) {
    end_step(events, 0, Step::goes_to);
    Step halves[2];
    __builtin_memcpy(halves, &pc, sizeof pc);
    for (const Step half : halves) cache_.add_step(half);
  }

  /// Ends a stretch, and starts one that runs before `instruction` has completed.
  void take_back(const Instruction& instruction) {
    end_step(instruction.shape.events, 0, Step::takes_back);
    arrive(instruction.pc);
  }

  [[nodiscard]] CodeCache& cache() const { return cache_; }
  [[nodiscard]] std::uint8_t parked() const { return parked_; }
  void assume_only(unsigned parked) { parked_ = static_cast<std::uint8_t>(parked); }

  template <class... Registers>
  void park(Registers... names) {
    (store(THREAD_REGISTERS + sizeof(Word) * names, names), ...);
    mark();
    assume_parked(names...);
  }

  template <class... Registers>
  void assume_parked(Registers... names) {
    ((parked_ |= Step::bit_of(names)), ...);
  }

  template <class... Registers>
  void unpark(Registers... names) {
    (load(names, THREAD_REGISTERS + sizeof(Word) * names), ...);
    mark();
    ((parked_ &= static_cast<std::uint8_t>(~Step::bit_of(names))), ...);
  }

  template <class... Bytes>
  void exit(Exit::Reason reason, Address target, Bytes... opcode) {
    cache_.add_exit(reason, target, patchable(opcode...));
  }

  void finish() {
    mark();
    cache_.end_fragment(here());
  }

 private:
  void end_step(Events events, unsigned advance, Step::Effect effect) {
    cache_.add_step({.size = static_cast<std::uint8_t>(here() - step_start_),
                     .parked = parked_,
                     .completes = events,
                     .advance = static_cast<std::uint8_t>(advance & 15),
                     .effect = static_cast<std::uint8_t>(effect & 15)});
    step_start_ = here();
  }

  CodeCache& cache_;
  Address step_start_;
  std::uint8_t parked_ = 0;
};

}  // namespace perftally::translator
