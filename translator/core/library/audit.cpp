#include "translator/core/library/audit.hpp"

#include "translator/core/code_cache.hpp"
#include "translator/core/library/loaded_code.hpp"
#include "translator/core/stale_code.hpp"
#include "translator/linux/native_calls.hpp"
#include "translator/linux/signals/signal_actions.hpp"

namespace perftally::translator {
namespace {

/// Lets the first 16 or so audits happen at any rate, and later ones take about 1% of the time.
class AuditBudget {
 public:
  [[nodiscard]] bool allows_audit() const {
    return read_ticks() >= next_audit_.load(std::memory_order_relaxed);
  }

  void allow_audit() { next_audit_ = 0; }

  /// The cost is an estimate, since a measurement would include the time spent preempted.
  void charge(const Locked& lock, Word descriptors) {
    const Word cost = least_cost + cost_per_source * code_cache(lock).sources().size() +
                      cost_per_descriptor * descriptors;
    spent_ += cost;
    if (spent_ > 16 * least_cost) next_audit_ = read_ticks() + 100 * cost;
  }

 private:
  static constexpr Word least_cost = 200'000;
  static constexpr Word cost_per_source = 40;
  static constexpr Word cost_per_descriptor = 2000;

  std::atomic<Word> next_audit_;
  Word spent_ = 0;
};

constinit AuditBudget at_attach;
constinit AuditBudget at_end;

enum class Hooks : std::uint8_t { untried, incomplete, complete };
std::atomic<Hooks> libc_hooks;
/// The program has installed a handler without libc since the hooks were put in, or has code to do
/// so.
std::atomic<bool> bypasses_sigaction_hook;
std::atomic<Word> late_handlers;

/// Whatever has gone around the hooks once is no longer left to them.
void audit_handlers(const Locked& lock) {
  if (!wrap_signal_actions(lock)) return;
  ++late_handlers;
  if (native_calls_are_hooked()) bypasses_sigaction_hook = true;
}

void audit_code(const Locked& lock) {
  if (!is_loaded_code_trusted()) return;
  survey_loaded_code(lock);
  const Word reports = process.stale_code_reports;
  look_for_stale_code(lock);
  if (process.stale_code_reports == reports) return;
  if (native_calls_are_hooked()) distrust_loaded_code(lock);
  flush_code_cache(lock);
}

/// The hooks are no use against code that makes such calls itself, as Go's runtime does.
void look_for_own_calls(const Locked& lock) {
  const OwnCalls calls = search_new_code(lock);
  if (calls.changes_code) distrust_loaded_code(lock);
  // Code that is not trusted is no longer surveyed, so a later library could do anything.
  if (calls.sets_handlers || !is_loaded_code_trusted()) bypasses_sigaction_hook = true;
}

void install_hooks(const Locked& lock) {
  if (libc_hooks != Hooks::untried) return;
  libc_hooks = Hooks::incomplete;  // A child that is forked meanwhile must not patch again.
  keep_handlers_wrapped(lock);
  const bool is_complete = hook_native_calls(lock);
  audit_handlers(lock);
  audit_code(lock);
  look_for_writable_files(lock);
  look_for_own_calls(lock);
  if (is_complete) libc_hooks = Hooks::complete;
}

void audit(const Locked& lock, AuditBudget& budget, bool must_audit) {
  const bool is_allowed = budget.allows_audit();
  if (is_allowed || must_audit || bypasses_sigaction_hook) audit_handlers(lock);
  if (is_allowed || must_audit) audit_code(lock);
  if (is_allowed && native_calls_are_hooked()) look_for_own_calls(lock);
  if (is_allowed) budget.charge(lock, look_for_writable_files(lock));
}

}  // namespace

bool attach_needs_audit() {
  return !native_calls_are_hooked() || bypasses_sigaction_hook || at_attach.allows_audit();
}

void audit_at_attach(const Locked& lock) {
  if (!at_attach.allows_audit()) install_hooks(lock);
  audit(lock, at_attach, /*must_audit=*/!native_calls_are_hooked());
}

bool end_of_region_needs_audit() {
  return libc_hooks == Hooks::incomplete || bypasses_sigaction_hook || at_end.allows_audit();
}

void audit_at_end_of_region(const Locked& lock) {
  audit(lock, at_end, /*must_audit=*/libc_hooks == Hooks::incomplete);
}

void audit_before_system_call(const SystemCall& call) {
  const bool names_thread = call.number == SYS_tgkill || call.number == SYS_rt_tgsigqueueinfo;
  if (!names_thread && call.number != SYS_kill && call.number != SYS_tkill &&
      call.number != SYS_rt_sigqueueinfo)
    return;
  const int signal = call.integer(names_thread ? 2 : 1);
  if (signal < 1 || signal > last_signal) return;
  const Locked lock;
  if (wrap_signal_actions(lock, set_of(signal))) bypasses_sigaction_hook = true;
}

void request_audit() { at_attach.allow_audit(); }

void expect_native_threads(const Locked& lock) {
  install_hooks(lock);
  if (!native_calls_are_hooked() && is_loaded_code_trusted()) distrust_loaded_code(lock);
}

bool native_calls_are_hooked() { return libc_hooks == Hooks::complete; }

Word unseen_changes() { return late_handlers + process.stale_code_reports; }

}  // namespace perftally::translator
