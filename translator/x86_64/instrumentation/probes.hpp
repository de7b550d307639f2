// Emits the code with which a block fills the logs of logs.hpp.
#pragma once

#include "translator/core/trace.hpp"
#include "translator/x86_64/fragment_writer.hpp"
#include "translator/x86_64/instrumentation/log_writer.hpp"

namespace perftally::translator {

/// What a block writes to the logs.
struct LogOptions {
  bool accesses;
  bool marks_stores;  ///< Sets AccessRecord::only_stores.
  bool branches;
  unsigned line_size;          ///< A longer access is logged as a run of lines.
  std::uint32_t branch_sites;  ///< For BranchRecord::site_of().
  /// Returns the tag for the records of the instruction at `pc`: see Log::to_tag. May be null.
  Word (*tag_of)(const Locked& lock, Address pc);
};

/// The logging code of one block. A block moves the cursors once, after its last record, so a block
/// that a signal interrupts may log nothing.
///
/// A conditional branch is logged at that point too, ahead of time, as taken. Its fall-through path
/// corrects the record. So nothing comes between the comparison and the branch, which the CPU
/// fuses.
class Probes {
 public:
  Probes(const Locked& lock, FragmentWriter& code, const LogOptions& options,
         const Instruction* first, const Instruction* end);

  /// Emits, at the top of the block, an exit to the dispatcher that is taken if a log is full.
  void write_room_check();
  /// Call these before and after emitting each of the block's instructions.
  void before(const Instruction& instruction);
  void after(const Instruction& instruction);

  /// The effect of the RecoveryStep that contains the instruction itself.
  [[nodiscard]] RecoveryStep::Effect effect_of(const Instruction& instruction) const;

  /// Logs an indirect branch, once its target is in r11. rcx must be spilled.
  void write_target();
  /// Sends an indirect branch through the dispatcher if a log is full. rcx must be spilled.
  void write_late_room_check();

 private:
  [[nodiscard]] bool logs_accesses(const Instruction& instruction) const;
  [[nodiscard]] bool needs_room_check() const;
  [[nodiscard]] bool checks_late() const;

  void lend(RegisterSet wanted);
  void reclaim(RegisterSet wanted);

  void write_access(const Instruction& instruction, const Access& access);
  void write_record(const Instruction& instruction, const Access& access,
                    const AccessHeader& header, Word further);
  void write_constant(LogPlace place, Word value);
  void write_address(const Instruction& instruction, const Access& access, Word offset,
                     Word further);
  void move_cursor();
  void write_branch(Register cursor, BranchRecord::Kind kind);
  void finish_records();
  void write_not_taken();

  const Locked& lock_;
  FragmentWriter& code_;
  LogWriter log_{code_};
  const LogOptions& options_;
  const Instruction* first_;
  const Instruction* end_;
  const Instruction* finish_at_;  ///< The instruction before which the last record is written.
  bool logs_[Trace::most_block_bytes] = {};  ///< Whether each instruction logs its accesses.
  bool logs_direction_;
  Word written_ = 0;                ///< Bytes logged past the cursor since it last moved.
  RegisterSet lent_ = 0;            ///< Which of r10 and r11 hold the program's values at present.
  RegisterSet changed_ = 0;         ///< Which of those the program may have changed.
  bool cursors_saved_ = false;      ///< Thread::cursors is up to date.
  bool has_branch_cursor_ = false;  ///< r11 holds the branch cursor from before it moved.
};

}  // namespace perftally::translator
