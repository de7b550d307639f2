#include "engines/bpf/program.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/text.hpp"
#include "engines/bpf/libbpf.hpp"
#include "engines/perf_event/diagnosis.hpp"
#include "os/descriptor.hpp"

asm(".pushsection .rodata\n"
    ".balign 16\n"
    "perftally_bpf_begin: .incbin \"" PERFTALLY_BPF_OBJECT
    "\"\n"
    "perftally_bpf_end:\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char perftally_bpf_begin[];
extern "C" [[gnu::visibility("hidden")]] const char perftally_bpf_end[];

namespace perftally::bpf {
namespace {

constexpr std::size_t most_tasks = 65536;
constexpr std::size_t ring_bytes = 1 << 20;
constexpr std::size_t least_ring_bytes = 1 << 16;  // The largest size of a page.
constexpr std::size_t batch_size = 256;

struct Hook {
  const char* name;
  bool for_cgroups;
  bool for_tasks;
  bool optional = false;  ///< Its tracepoint exists on only one architecture.
};

// The exit hook is attached before the fork hook, so that no dead task stays in `members`.
constexpr std::array<Hook, 12> hooks{{{"tally_switch", true, true},
                                      {"tally_hotplug", true, false},
                                      {"tally_x86_call", true, false, true},
                                      {"tally_x86_broadcast", true, false, true},
                                      {"tally_arm_ipi", true, false, true},
                                      {"tally_move", true, false},
                                      {"tally_release", true, false},
                                      {"tally_rmdir", true, false},
                                      {"tally_mkdir", true, false},
                                      {"tally_exit", false, true},
                                      {"tally_exec", false, true},
                                      {"tally_fork", false, true}}};

bool applies(const Hook& hook, unsigned mode) {
  return (mode == TALLY_CGROUPS && hook.for_cgroups) || (mode == TALLY_TASKS && hook.for_tasks);
}

tally_mode mode_of(const MeterTarget& target) {
  if (target.cgroups) return TALLY_CGROUPS;
  return target.processes.empty() && target.threads.empty() ? TALLY_WHOLE_CPUS : TALLY_TASKS;
}

/// The last line of the verifier's log, or else libbpf's first warning.
std::string summary_of(std::string_view warnings) {
  const std::vector<std::string_view> lines = split(warnings, '\n');
  const auto summary = std::ranges::find_if(
      lines, [](std::string_view line) { return line.starts_with("processed "); });
  return printable(summary != lines.end() && summary != lines.begin() ? summary[-1] : lines[0]);
}

Error bpf_error(int errno_value, std::string_view action,
                const std::string& summary = summary_of(Libbpf::take_warnings())) {
  if (errno_value == EMFILE || errno_value == ENFILE) {
    return system_error(errno_value, action, "raise `ulimit -n`");
  }
  if (errno_value == ENOMEM) return system_error(errno_value, action, "ask for fewer events");
  Error error = system_error(errno_value, action,
                             errno_value == EPERM
                                 ? "allow bpf(2) in the security policy, or use --engine perf"
                                 : "use Linux 5.13 or later with BPF tracing, or --engine perf");
  if (!summary.empty()) error.cause += fmt::format(" ({})", summary);
  return error;
}

__u32 narrow(std::size_t number) { return static_cast<__u32>(number); }

}  // namespace

Result<std::unique_ptr<BpfProgram>> BpfProgram::load(const MeterTarget& target, std::size_t events,
                                                     std::size_t cpus) {
  const Result<Libbpf>& libbpf = Libbpf::load();
  PERFTALLY_TRY(libbpf);
  if (events > TALLY_MOST_EVENTS) {
    return Error{Errc::invalid_argument,
                 fmt::format("the bpf engine counts at most {} events", int{TALLY_MOST_EVENTS}),
                 "ask for fewer, or use --engine perf"};
  }
  const tally_settings settings{.mode = mode_of(target),
                                .events = narrow(std::max<std::size_t>(events, 1)),
                                .has_times = 1,
                                .inherit = target.inherit,
                                .from_exec = target.from_exec};
  std::unique_ptr<BpfProgram> program{new BpfProgram{*libbpf, settings, cpus}};
  program->wanted_ = target.processes.size() + target.threads.size();
  PERFTALLY_TRY(program->load_object());
  PERFTALLY_TRY(program->attach());
  if (settings.mode == TALLY_TASKS) PERFTALLY_TRY(program->find_tasks(target));
  return program;
}

BpfProgram::BpfProgram(const Libbpf& libbpf, const tally_settings& settings, std::size_t cpus)
    : call_(libbpf),
      settings_(settings),
      cpus_(cpus),
      keys_(batch_size),
      entries_(batch_size * settings.events) {
  settings_.crowded_at = narrow(table_capacity() / 2 + 1);
}

BpfProgram::~BpfProgram() {
  for (bpf_link* link : links_) call_.bpf_link__destroy(link);
  call_.ring_buffer__free(ring_);
  call_.bpf_object__close(object_);
}

std::size_t BpfProgram::table_capacity() const {
  return settings_.mode == TALLY_CGROUPS ? std::max<std::size_t>(4096, 256 * cpus_) : 2 * cpus_;
}

std::size_t BpfProgram::state_size() const {
  constexpr std::size_t padding = 128;  // Keeps two CPUs from writing to one cache line.
  return sizeof(tally_cpu) + settings_.events * sizeof(tally_entry) + padding;
}

int BpfProgram::map_fd(const char* name) const {
  return call_.bpf_map__fd(call_.bpf_object__find_map_by_name(object_, name));
}

void BpfProgram::size_maps() {
  const auto resize = [&](const char* name, std::size_t entries, std::size_t value_size = 0) {
    bpf_map* map = call_.bpf_object__find_map_by_name(object_, name);
    call_.bpf_map__set_max_entries(map, narrow(std::max<std::size_t>(entries, 1)));
    if (value_size > 0) call_.bpf_map__set_value_size(map, narrow(value_size));
  };
  const std::size_t charge_size = settings_.events * sizeof(tally_entry);
  resize("counters", cpus_ * settings_.events);
  resize("cpus", cpus_, state_size());
  resize("table_0", table_capacity(), charge_size);
  resize("table_1", table_capacity(), charge_size);
  resize("empty_charge", 1, charge_size);
  resize("notices", settings_.mode == TALLY_CGROUPS ? ring_bytes : least_ring_bytes);
  resize("wanted", wanted_);
  resize("members", settings_.mode == TALLY_TASKS ? most_tasks : 1);
}

Result<void> BpfProgram::load_object() {
  call_.bpf_object__close(object_);
  Libbpf::take_warnings();
  bpf_object_open_opts options{.sz = sizeof options, .object_name = "tally"};
  object_ = call_.bpf_object__open_mem(
      perftally_bpf_begin, static_cast<std::size_t>(perftally_bpf_end - perftally_bpf_begin),
      &options);
  if (object_ == nullptr) return bpf_error(errno, "libbpf cannot read the BPF program");
  size_maps();
  const auto need = [&](const char* name, bool needed) {
    call_.bpf_program__set_autoload(call_.bpf_object__find_program_by_name(object_, name), needed);
  };
  for (const Hook& hook : hooks) need(hook.name, applies(hook, settings_.mode));
  need("tally_find", settings_.mode == TALLY_TASKS);

  int status = call_.bpf_map__set_initial_value(
      call_.bpf_object__find_map_by_name(object_, ".rodata"), &settings_, sizeof settings_);
  if (status == 0) status = call_.bpf_object__load(object_);
  if (status != 0) {
    // Some 6.12 kernels, such as Debian's 6.12.122, offer this helper to no type of program. The
    // verifier's log then ends with the helper's number.
    const std::string summary = summary_of(Libbpf::take_warnings());
    const bool lacks_helper =
        summary.ends_with(fmt::format("#{}", int{BPF_FUNC_perf_event_read_value}));
    if (lacks_helper && std::exchange(settings_.has_times, 0) != 0) return load_object();
    return bpf_error(-status, "the kernel does not load the BPF program", summary);
  }
  collector_ =
      call_.bpf_program__fd(call_.bpf_object__find_program_by_name(object_, "tally_collect"));
  return {};
}

Result<void> BpfProgram::attach() {
  const auto deliver = [](void* self, void* record, std::size_t size) {
    const char* name = static_cast<const char*>(record) + sizeof(tally_notice);
    (*static_cast<BpfProgram*>(self)->on_notice_)(
        *static_cast<const tally_notice*>(record),
        {name, strnlen(name, size - sizeof(tally_notice))});
    return 0;
  };
  ring_ = call_.ring_buffer__new(notices_fd(), deliver, this, nullptr);
  if (ring_ == nullptr) return bpf_error(errno, "cannot map the BPF program's ring");
  for (const Hook& hook : hooks) {
    if (!applies(hook, settings_.mode)) continue;
    bpf_link* link =
        call_.bpf_program__attach(call_.bpf_object__find_program_by_name(object_, hook.name));
    if (link == nullptr && hook.optional && errno == ENOENT) {
      Libbpf::take_warnings();
      continue;
    }
    if (link == nullptr) return bpf_error(errno, "cannot attach the BPF program");
    links_.push_back(link);
  }
  return {};
}

Result<void> BpfProgram::find_tasks(const MeterTarget& target) {
  constexpr const char* action = "cannot find the tasks to count";
  for (const bool is_process : {true, false}) {
    for (const pid_t id : is_process ? target.processes : target.threads) {
      const tally_wanted key{.id = static_cast<__u32>(id), .is_process = is_process};
      const __u8 present = 1;
      if (call_.bpf_map_update_elem(map_fd("wanted"), &key, &present, BPF_ANY) != 0) {
        return bpf_error(errno, action);
      }
    }
  }
  bpf_link* link =
      call_.bpf_program__attach(call_.bpf_object__find_program_by_name(object_, "tally_find"));
  if (link == nullptr) return bpf_error(errno, action);
  links_.push_back(link);
  // Two passes: in the first, a thread not yet visited may create a thread at an id already passed.
  for (int pass = 0; pass < 2; ++pass) {
    const os::Descriptor iterator{call_.bpf_iter_create(call_.bpf_link__fd(link))};
    if (!iterator) return bpf_error(errno, action);
    for (char unused = 0; ::read(iterator.get(), &unused, 1) < 0;) {
      if (errno != EAGAIN && errno != EINTR) return bpf_error(errno, action);
    }
  }
  return {};
}

Result<void> BpfProgram::start(int cpu, std::span<const int> counters) {
  const int map = map_fd("counters");
  for (std::size_t event = 0; event < counters.size(); ++event) {
    const __u32 index = narrow(static_cast<std::size_t>(cpu) * settings_.events + event);
    if (counters[event] < 0) continue;
    if (call_.bpf_map_update_elem(map, &index, &counters[event], BPF_ANY) != 0) {
      return bpf_error(errno, "cannot hand a counter to the BPF program");
    }
  }
  PERFTALLY_TRY(run_on(cpu, table_));
  return {};
}

void BpfProgram::stop(int cpu) {
  const std::vector<std::byte> zeros(state_size());
  call_.bpf_map_update_elem(map_fd("cpus"), &cpu, zeros.data(), BPF_ANY);
  const int map = map_fd("counters");
  for (std::size_t event = 0; event < settings_.events; ++event) {
    const __u32 index = narrow(static_cast<std::size_t>(cpu) * settings_.events + event);
    call_.bpf_map_delete_elem(map, &index);
  }
}

Result<unsigned> BpfProgram::collect(int cpu) { return run_on(cpu, table_ ^ 1); }

Result<unsigned> BpfProgram::run_on(int cpu, unsigned next_table) {
  const __u64 argument = next_table;
  bpf_test_run_opts options;
  std::memset(&options, 0, sizeof options);  // libbpf checks the padding too.
  options.sz = sizeof options;
  options.ctx_in = &argument;
  options.ctx_size_in = sizeof argument;
  options.flags = BPF_F_TEST_RUN_ON_CPU;
  options.cpu = static_cast<__u32>(cpu);
  for (int attempt = 0; attempt < 100'000; ++attempt) {
    if (call_.bpf_prog_test_run_opts(collector_, &options) != 0) {
      if (errno == ENXIO) return Error{Errc::not_found, fmt::format("CPU {} is offline", cpu)};
      return bpf_error(errno, "cannot run the BPF program on each CPU");
    }
    if (options.retval != TALLY_BUSY) return options.retval;
  }
  return Error{Errc::io, fmt::format("the BPF program on CPU {} does not answer", cpu)};
}

Result<void> BpfProgram::drain(const OnCharge& on_charge) {
  const int map = map_fd(std::exchange(table_, table_ ^ 1) == 0 ? "table_0" : "table_1");
  __u32 bucket = 0;
  for (bool more = true; more;) {
    __u32 count = batch_size;
    more = call_.bpf_map_lookup_and_delete_batch(map, &bucket, &bucket, keys_.data(),
                                                 entries_.data(), &count, nullptr) == 0;
    if (!more && errno != ENOENT) return bpf_error(errno, "cannot read the BPF program's table");
    for (std::size_t index = 0; index < count; ++index) {
      on_charge(keys_[index], {&entries_[index * settings_.events], settings_.events});
    }
  }
  return {};
}

bool BpfProgram::take_notices(const OnNotice& on_notice) {
  on_notice_ = &on_notice;
  call_.ring_buffer__consume(ring_);
  on_notice_ = nullptr;
  const __u32 first = 0;
  tally_globals globals{};
  if (call_.bpf_map_lookup_elem(map_fd(".bss"), &first, &globals) != 0) return false;
  return std::exchange(lost_notices_, globals.lost_notices) == globals.lost_notices;
}

}  // namespace perftally::bpf
