// Adds up the misses of one replay of a log. The destructor adds them to the thread's counts.
#pragma once

#include "translator/tools/counting/counting.hpp"
#include "translator/tools/functions/functions.hpp"
#include "translator/tools/models/models.hpp"
#include "translator/x86_64/instrumentation/logs.hpp"

namespace perftally::translator {

template <Event Counted>
class MissCounter {
 public:
  explicit MissCounter(Thread& thread) : thread_{thread} {}
  MissCounter(const MissCounter&) = delete;
  MissCounter& operator=(const MissCounter&) = delete;
  ~MissCounter() { count_event(thread_, Counted, sum_); }

  /// Does not branch on `missed`, unless counting by function.
  void add_at(Address tag, bool missed) {
    sum_ += static_cast<int>(missed);
    if (by_function_) [[unlikely]]
      add_at_location(thread_, tag, missed);
  }
  /// The same for a record of the log of accesses.
  void add(const Word* record, bool missed = true) {
    add_at(address_of(record) + Log::to_tag, missed);
  }
  /// Not for counting by function.
  void add_many(std::size_t misses) { sum_ += static_cast<std::int64_t>(misses); }
  [[nodiscard]] Word sum() const { return static_cast<Word>(sum_); }

 private:
  [[gnu::noinline]] static void add_at_location(Thread& thread, Address tag, bool missed) {
    if (missed) count_at(thread, *pointer<CodeLocation>(tag), 1 << Counted, 1);
  }

  Thread& thread_;
  const bool by_function_ = FunctionsTool::enabled() && models_any(1 << Counted);
  std::int64_t sum_ = 0;
};

}  // namespace perftally::translator
