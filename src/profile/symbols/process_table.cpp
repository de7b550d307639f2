#include "profile/symbols/process_table.hpp"

#include <algorithm>

namespace perftally::profile {

AddressSpace& ProcessTable::space_to_change(std::int32_t pid) {
  AddressSpace& held = processes_[pid].space;
  held.version = ++versions_;
  if (!held.jit) held.jit = std::make_shared<JitProcess>(JitProcess{.pid = pid});
  return held;
}

void ProcessTable::map(std::int32_t pid, std::uint64_t start, std::uint64_t end,
                       const CodeMapping& mapping) {
  // Count the main thread, so that the process stays when its other threads have ended.
  if (!threads_.contains(pid)) running_thread(pid, pid);
  space_to_change(pid).mappings.assign(start, end, mapping);
}

void ProcessTable::unmap(std::int32_t pid, std::uint64_t start, std::uint64_t end) {
  if (space(pid).mappings.overlaps(start, end)) space_to_change(pid).mappings.erase(start, end);
}

void ProcessTable::add_jitdump(std::int32_t pid, std::string_view path) {
  if (!threads_.contains(pid)) running_thread(pid, pid);
  std::vector<std::string>& known = space_to_change(pid).jit->jitdumps;
  constexpr std::size_t most = 16;  // A process has one jitdump for each runtime in it.
  if (known.size() < most && std::ranges::count(known, path) == 0) known.emplace_back(path);
}

void ProcessTable::leave_process(const Thread& thread) {
  const auto process = processes_.find(thread.pid);
  if (--process->second.threads == 0) processes_.erase(process);
}

ProcessTable::Thread& ProcessTable::running_thread(std::int32_t pid, std::int32_t tid) {
  const auto [entry, added] = threads_.try_emplace(tid);
  Thread& thread = entry->second;
  if (added || thread.pid != pid) {
    if (!added) leave_process(thread);
    thread = {.pid = pid};
    ++processes_[pid].threads;
  }
  thread.exit_number = 0;
  return thread;
}

void ProcessTable::rename(const perfdata::ThreadName& name) {
  running_thread(name.pid, name.tid).name = &*names_.emplace(name.name).first;
  if (name.by_exec) processes_[name.pid].space = empty_;
}

void ProcessTable::fork(const perfdata::TaskRecord& task) {
  Thread& thread = running_thread(task.pid, task.tid);
  if (task.already_running) return;
  const auto creator = threads_.find(task.parent_tid);
  thread.name = creator == threads_.end() ? nullptr : creator->second.name;
  if (task.pid == task.parent_pid) return;
  AddressSpace& child = processes_[task.pid].space = space(task.parent_pid);
  const std::shared_ptr<JitProcess> parent = std::exchange(child.jit, nullptr);
  JitProcess& jit = *space_to_change(task.pid).jit;
  if (!parent || parent->depth == JitProcess::deepest) return;
  jit.parent = parent;
  jit.depth = parent->depth + 1;
  jit.fork = {.time_ns = task.time_ns, .min_map_size = parent->min_map_size};
}

void ProcessTable::exit(const perfdata::TaskRecord& task) {
  running_thread(task.pid, task.tid).exit_number = ++exits_;
  exited_.emplace_back(task.tid, exits_);
  if (exited_.size() <= exits_remembered) return;
  const auto [tid, number] = exited_.front();
  exited_.pop_front();
  const auto oldest = threads_.find(tid);
  if (oldest == threads_.end() || oldest->second.exit_number != number) return;  // Id reused.
  leave_process(oldest->second);
  threads_.erase(oldest);
}

const AddressSpace& ProcessTable::space(std::int32_t pid) const {
  const auto found = processes_.find(pid);
  return found != processes_.end() ? found->second.space : empty_;
}

const std::string* ProcessTable::known_name(std::int32_t tid) const {
  const auto found = threads_.find(tid);
  return found != threads_.end() ? found->second.name : nullptr;
}

const std::string& ProcessTable::thread_name(std::int32_t tid) {
  if (const std::string* name = known_name(tid)) return *name;
  return *names_.insert(tid == 0 ? "swapper" : ':' + std::to_string(tid)).first;
}

}  // namespace perftally::profile
