// A model of how Linux builds a sample on x86-64 from two moments: that of the event, which PEBS or
// IBS notes, and that of the interrupt. See setup_pebs_adaptive_sample_data in
// arch/x86/events/intel/ds.c, and perf_ibs_handle_irq in arch/x86/events/amd/ibs.c.
#pragma once

#include <asm/perf_regs.h>

#include <array>
#include <cstring>

#include "perfdata/perf_file_builder.hpp"

namespace perftally::testing {

/// A thread between two instructions.
struct Moment {
  std::uint64_t ip = 0;
  std::uint64_t sp = 0;
  std::uint64_t bp = 0;
  std::uint64_t memory_start =
      0;  ///< Of `memory`, which holds all that the program has of a stack.
  std::array<char, 512> memory{};

  [[nodiscard]] std::string_view bytes_at(std::uint64_t address, std::size_t most) const {
    const std::string_view all{memory.data(), memory.size()};
    return address - memory_start < all.size() ? all.substr(address - memory_start, most) : "";
  }
};

enum class Precise { pebs, ibs };

inline std::vector<std::uint64_t> walk_frame_pointers(const Moment& moment) {
  std::vector<std::uint64_t> chain{PERF_CONTEXT_USER, moment.ip};
  std::array<std::uint64_t, 2> frame{moment.bp, 0};
  while (moment.bytes_at(frame[0], sizeof frame).size() == sizeof frame) {
    std::memcpy(frame.data(), moment.bytes_at(frame[0], sizeof frame).data(), sizeof frame);
    chain.push_back(frame[1]);
  }
  return chain;
}

inline FakeSample skidded_sample(const perf_event_attr& event, Precise hardware,
                                 const Moment& at_event, const Moment& at_interrupt) {
  // The registers are the interrupt's but for the IP, unless PEBS was asked for its own.
  const bool has_own = hardware == Precise::pebs && event.sample_regs_intr != 0;
  const Moment& registers = has_own ? at_event : at_interrupt;
  const auto values = [&](std::uint64_t mask) {
    std::vector<std::uint64_t> all;
    for (unsigned number = 0; number < 64; ++number) {
      if ((mask >> number & 1) == 0) continue;
      all.push_back(number == PERF_REG_X86_IP   ? at_event.ip
                    : number == PERF_REG_X86_SP ? registers.sp
                    : number == PERF_REG_X86_BP ? registers.bp
                                                : 0);
    }
    return all;
  };
  FakeSample sample{.misc = PERF_RECORD_MISC_USER | PERF_RECORD_MISC_EXACT_IP, .ip = at_event.ip};
  if (event.type == PERF_TYPE_SOFTWARE) sample.misc = PERF_RECORD_MISC_USER;
  if (!event.exclude_callchain_user) sample.call_chain = walk_frame_pointers(at_interrupt);
  sample.user_registers = values(event.sample_regs_user);
  sample.interrupt_registers = values(event.sample_regs_intr);
  sample.stack = at_interrupt.bytes_at(registers.sp, event.sample_stack_user);
  return sample;
}

}  // namespace perftally::testing
