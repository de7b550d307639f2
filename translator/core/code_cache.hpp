// The code cache holds all translated code, links its blocks to each other, and discards them. All
// threads of a process share it.
#pragma once

#include "translator/x86_64/branch_table.hpp"
#include "translator/x86_64/exit_stubs.hpp"
#include "translator/x86_64/recovery_step.hpp"

namespace perftally::translator {

/// Indexes both the blocks and each thread's counters. 0 means none.
using BlockIndex = std::uint32_t;

struct Block {
  Address pc;
  std::uint32_t code;        ///< This and `entry` are offsets in the cache.
  std::uint32_t entry;       ///< Where indirect branches arrive. 0 until the first one does.
  BlockIndex next;           ///< The next block in the hash bucket.
  std::uint32_t first_link;  ///< The head of the list of exits that are linked to this block.
};

/// A jump out of a block. Until it is linked, it leads to a stub that enters the translator.
struct Exit {
  enum Reason : std::uint8_t {
    branch,
    fall_through,  ///< Like `branch`, but goes to the code that follows the fragment's last block.
    side_exit,     ///< Leaves a block of a hot trace half way. `target` is a SideExit.
    system_call,
    legacy_call,
    read_counter,
    request,
    loads_thread_register,
    full_log,
    rseq_section,
    loop_poll,   ///< See hot/promotion.hpp.
    table_miss,  ///< No Exit has this reason: an indirect branch did not find its target.
    stale,       ///< A code check has failed.
    // Exits with the reasons below are taken with the scratch registers spilled.
    branch_poll,  ///< Comes after the indirect branch at `target`, which went to the thread's pc.
    sets_trap_flag,
    first_for_tools,
  };

  static consteval Reason tool_reason(unsigned index) {
    return static_cast<Reason>(first_for_tools + index);
  }

  static constexpr std::uint32_t index_mask = (1 << 23) - 1;

  Address target;
  std::uint32_t site;  ///< The offset in the cache of the jump's operand.
  Reason reason : 8;
  bool linked : 1;
  std::uint32_t next_link : 23;

  [[nodiscard]] bool is_branch() const { return reason <= fall_through; }
};

/// What a side exit must count. Its block's counter stands for all of the block, so the exit has a
/// Block of its own, whose `pc` is the exit's target.
struct SideExit {
  BlockIndex block;
  /// 1 if `block` holds the instructions that have run, and the counter comes later. -1 if it holds
  /// those that will not run, and the counter has gone up already.
  std::int32_t amount;
};

/// The translation of one Trace. Code is discarded in whole fragments.
struct Fragment {
  std::uint32_t code;
  std::uint32_t first_step;
  BlockIndex first_block : 31;
  bool is_hot : 1;  ///< A hot trace, or the code of one of its side exits.
};

class CodeCache {
 public:
  /// A contiguous range of the program's bytes from which a fragment was translated.
  struct Source {
    Address start;
    Word hash;  ///< See stale_code.hpp. 0 if the fragment checks itself, or has been dropped.
    std::uint32_t size : 12;
    std::uint32_t fragment : 20;
    std::uint32_t next;  ///< The next source in the hash bucket.
  };

  void allocate(const Locked& lock);

  // A thread that is `in_cache` may call these without the lock.
  [[nodiscard]] bool contains(Address address) const { return address - start_ < code_size; }
  [[nodiscard]] Address address(std::uint32_t offset) const { return start_ + offset; }
  [[nodiscard]] const Fragment& fragment_at(Address address) const;
  [[nodiscard]] const RecoveryStep* steps(const Fragment& fragment) const {
    return &steps_[fragment.first_step];
  }
  [[nodiscard]] const Exit& exit(std::uint32_t index) const { return exits_[index]; }
  [[nodiscard]] const BranchTable& branch_table() const { return branch_table_; }
  /// Makes resume() jump to `code`: a BranchTable entry or, while the logs are on, any cached code.
  void aim(Thread& thread, Address code) const { stubs_.aim(thread, contains(code) ? code : 0); }
  /// Goes up at each flush, which invalidates all indices of blocks and exits.
  [[nodiscard]] Word generation() const { return generation_; }

  [[nodiscard]] BlockIndex find(Address pc) const;
  [[nodiscard]] const Block& block(BlockIndex index) const { return blocks_[index]; }
  [[nodiscard]] BlockIndex block_count() const { return blocks_.size(); }

  // These build a fragment, from begin_fragment() to end_fragment().
  /// Whether another fragment fits. It invalidates references to blocks, exits and fragments.
  /// `more` asks for that many more items of each kind.
  [[nodiscard]] bool has_room(std::uint32_t more = 0);
  Address begin_fragment(bool is_hot);
  /// If `code` is 0, find() does not know the block, and so nothing is linked to it.
  BlockIndex add_block(Address pc, Address code);
  void add_exit(Exit::Reason reason, Address target, Address site);
  void add_step(RecoveryStep step) { steps_.add(step); }
  void add_source(Range source, Word hash) { add_source(source, hash, fragments_.size() - 1); }
  /// Stores a constant within reach of the code, and returns its address.
  Address add_literal(Word value);
  void end_fragment(Address end);

  // These build fragments from saved code, and then link them all at once.
  /// Returns the address of the copy.
  Address add_code(std::span<const std::uint8_t> code, unsigned alignment);
  /// Returns the index of the first.
  std::uint32_t add_steps(std::span<const RecoveryStep> steps);
  void add_fragment(Address code, std::uint32_t first_step, BlockIndex first_block) {
    fragments_.add({offset_of(code), first_step, first_block & 0x7fffffff, /*is_hot=*/false});
  }
  void add_source(Range source, Word hash, std::uint32_t fragment);
  /// Aims the exits from `first` on, each at its target or else at its stub.
  void link_exits_from(std::uint32_t first);
  /// Links each exit whose target has been translated since.
  void link_waiting_exits();

  // These describe fragments that are to be saved.
  struct Extent {
    std::uint32_t index;
    std::uint32_t code_size;
    std::uint32_t first_exit;
    std::uint32_t first_source;  ///< An index of sources().
  };
  [[nodiscard]] Extent last_fragment() const;
  [[nodiscard]] std::span<const Fragment> fragments() const { return fragments_.items(); }
  [[nodiscard]] std::uint32_t step_count(const Fragment& fragment) const;
  [[nodiscard]] std::uint32_t exit_count() const { return exits_.size(); }
  [[nodiscard]] bool is_mostly_full() const {
    return blocks_.size() > slot_count / 4 * 3 || offset_of(end_of_code_) > code_size / 4 * 3;
  }

  void add_entry(BlockIndex index, Address entry);
  void link(std::uint32_t exit, BlockIndex target);
  void link_side_exit(std::uint32_t exit, Address code);
  /// Sends all that is linked to `old` to `hot`, which starts at the same address.
  void replace_block(BlockIndex old, BlockIndex hot);

  [[nodiscard]] const Fragment& fragment_of(BlockIndex block) const;
  [[nodiscard]] BlockIndex end_of(const Fragment& fragment) const {
    const Fragment* const next = &fragment + 1;
    return next != &fragments_[fragments_.size()] ? next->first_block : blocks_.size();
  }

  /// Oldest first.
  [[nodiscard]] std::span<const Source> sources() const {
    return sources_.size() > 1 ? std::span{&sources_[1], sources_.size() - 1} : std::span<Source>{};
  }
  template <class Visitor>
  void for_each_source(Range range, Visitor&& visit) {
    remove_sources_if(range, [&visit](const Source& source) {
      visit(source);
      return false;
    });
  }

  /// Discards the translations of a range. A thread in a first translation runs on to its next
  /// taken branch. A hot trace may take a lock and then run an inlined call, so this waits for its
  /// threads.
  void drop(const Locked& lock, Range source);
  /// The same for those that rely on whole `pages` being read-only. A thread in one of them gets a
  /// SIGSEGV at once, and must be ready for it.
  void drop_unchecked_at_once(const Locked& lock, Range pages);
  void drop_fragment_of(std::uint32_t exit);
  void drop_fragment(std::uint32_t index);
  /// Waits until no thread is in code that has been dropped.
  void wait_for_threads(const Locked& lock);

  /// Unlinks everything, and waits until no thread is in the cache.
  void evacuate(const Locked& lock);
  void clear(const Locked& lock);
  /// Returns the table's old memory, which may be unmapped after a flush.
  Range move_branch_table(const Locked& lock);
  /// Empties the cache for good, and unmaps most of its memory. May be called only once.
  void release(const Locked& lock);

 private:
  static constexpr std::uint32_t most_exits = slot_count * 3 / 2;
  static constexpr std::uint32_t most_fragments = slot_count / 2;
  static constexpr std::uint32_t first_code = 64;
  // One mapping holds, in this order: early memory, which starts at a huge page, the code, the
  // stubs, which start at another, and the literals.
  static constexpr std::size_t early_size = huge_page_size / 4 * 3;
  static constexpr std::size_t code_size = (32 << 20) - early_size;
  static constexpr std::size_t stubs_size = page_ceiling(most_exits * ExitStubs::stub_size);
  static constexpr std::size_t mapping_size =
      early_size + code_size + stubs_size + slot_count * sizeof(Word);
  static constexpr std::size_t block_buckets = 1 << 18;
  static constexpr std::size_t source_buckets = 1 << 13;

  [[nodiscard]] std::uint32_t offset_of(Address address) const {
    return static_cast<std::uint32_t>(address - start_);
  }
  /// Neighbouring blocks get neighbouring buckets, which share cache lines.
  [[nodiscard]] BlockIndex& bucket_of(Address pc) const {
    return buckets_->blocks[pc / 16 % block_buckets];
  }
  /// Calls `should_remove` for each source that overlaps `range`.
  template <class Predicate>
  void remove_sources_if(Range range, Predicate should_remove) {
    const Address first = range.start / page_size - 1;
    const Address pages = page_ceiling(range.end) / page_size - first;
    for (Address page = 0; page < pages && page < source_buckets; ++page) {
      for (std::uint32_t* link = &buckets_->sources[(first + page) % source_buckets]; *link != 0;) {
        Source& source = sources_[*link];
        if (range.overlaps({source.start, source.start + source.size}) && should_remove(source)) {
          source.hash = 0;
          *link = source.next;
        } else {
          link = &source.next;
        }
      }
    }
  }
  void leave_stub(std::uint32_t exit, Address code);
  void unlink(std::uint32_t exit);
  void drop_block(BlockIndex index);

  void allocate_code();
  void clear_buckets();

  Address start_ = 0;  ///< Of the code.
  Address end_of_mapping_ = 0;
  Address end_of_code_ = 0;
  Address end_of_literals_ = 0;
  Word generation_ = 0;
  std::uint32_t first_new_exit_ = 0;
  std::uint32_t first_new_source_ = 0;
  BranchTable branch_table_;
  ExitStubs stubs_;
  Arena<Block, slot_count> blocks_;
  Arena<Exit, most_exits> exits_;
  Arena<Fragment, most_fragments> fragments_;
  Arena<RecoveryStep, slot_count * 8> steps_;
  Arena<Source, slot_count> sources_;
  struct Buckets {
    BlockIndex blocks[block_buckets];
    std::uint32_t sources[source_buckets];  ///< Hashed by the page in which a source starts.
  }* buckets_ = nullptr;
  Address room_for_buckets_ = 0;  ///< Used only if the branch table has no spare memory.
};

CodeCache& code_cache(const Locked& lock);
/// Read-only access without the lock, for a thread that is `in_cache`.
const CodeCache& code_cache();

/// Waits until no thread is in the code cache, and then discards all translations.
void flush_code_cache(const Locked& lock);

}  // namespace perftally::translator
