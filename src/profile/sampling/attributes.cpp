// Builds the perf_event_attr of a planned event. The kernel batches samples (large PEBS) only with
// a fixed period, no wakeup_events, no clockid, and only fields that a PEBS record holds. So
// nothing else is set here unless the user asked for it.

#include "engines/perf_event/attributes.hpp"

#include <algorithm>

#include "perfdata/registers.hpp"
#include "profile/sampling/plan.hpp"

namespace perftally::sampling {
namespace {

bool is_tracepoint(const PlannedEvent& event) {
  return event.encoding.kind == events::PmuKind::tracepoint;
}

/// The fields that all events share, so that any record can be read before its event is known.
std::uint64_t common_fields(const SamplingPlan& plan) {
  std::uint64_t fields = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
  if (plan.events.size() > 1) fields |= PERF_SAMPLE_IDENTIFIER;
  if (plan.request.cpu || !plan.target.cpus.empty() ||
      std::ranges::any_of(plan.events, is_tracepoint)) {
    fields |= PERF_SAMPLE_CPU;
  }
  return fields;
}

std::uint64_t read_format(const SamplingPlan& plan) {
  std::uint64_t format = PERF_FORMAT_ID;
  if (plan.features.lost_counts) format |= PERF_FORMAT_LOST;
  if (std::ranges::any_of(plan.events, &PlannedEvent::reads_group)) {
    format |= PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  }
  return format;
}

void set_rate(perf_event_attr& attributes, const SamplingPlan& plan, const PlannedEvent& event) {
  attributes.freq = event.period == 0;
  attributes.sample_period = event.period == 0 ? plan.frequency : event.period;
  // With PERF_SAMPLE_PERIOD, a software event ignores its fixed period and samples every time.
  if (event.period == 0 || (event.period == 1 && is_tracepoint(event))) {
    attributes.sample_type |= PERF_SAMPLE_PERIOD;
  }
  if (event.period != 0 && plan.uses_ibs(event)) {
    attributes.sample_period = std::max<std::uint64_t>(event.period / 16, 1) * 16;
  }
}

void add_call_graph(perf_event_attr& attributes, const CallGraph& graph) {
  if (graph.method == CallGraph::none) return;
  attributes.sample_type |= PERF_SAMPLE_CALLCHAIN;
  attributes.exclude_callchain_user = graph.method != CallGraph::frame_pointers;
  if (graph.method == CallGraph::dwarf) {
    attributes.sample_type |= PERF_SAMPLE_STACK_USER;
    attributes.sample_stack_user = graph.stack_bytes;
    attributes.sample_regs_user |= perfdata::general_registers({});
  } else if (graph.method == CallGraph::lbr) {
    attributes.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
                                    PERF_SAMPLE_BRANCH_NO_CYCLES | PERF_SAMPLE_BRANCH_NO_FLAGS;
  }
}

/// The kernel's call chain omits a frameless function's caller, so sample data that reveals it.
void add_leaf_caller(perf_event_attr& attributes, const SamplingPlan& plan) {
  attributes.sample_regs_user |= plan.link_register;
  // Copy no stack if registers are sampled: perf would mistake the copy for a DWARF call graph, and
  // a PEBS sample's copy would start from an outdated stack pointer.
  const bool has_registers = attributes.sample_regs_user != 0 || attributes.sample_regs_intr != 0;
  if (!plan.return_address_on_stack || has_registers) return;
  // Room for the six registers that a function may push, padding, and the return address.
  constexpr std::uint32_t bytes = 64;
  attributes.sample_type |= PERF_SAMPLE_STACK_USER;
  attributes.sample_stack_user = bytes;
}

void add_fields(perf_event_attr& attributes, const SamplingPlan& plan, const PlannedEvent& event) {
  const SamplingRequest& request = plan.request;
  attributes.sample_regs_user = request.user_registers;
  attributes.sample_regs_intr = request.interrupt_registers;
  attributes.branch_sample_type = request.branches;
  add_call_graph(attributes, request.call_graph);
  if (request.call_graph.method != CallGraph::none) attributes.sample_max_stack = plan.max_stack;
  if (request.call_graph.method == CallGraph::frame_pointers) add_leaf_caller(attributes, plan);
  // User registers come from the interrupt, which may be a whole batch of samples later.
  if (event.precision.level > 0) attributes.sample_regs_intr |= attributes.sample_regs_user;

  const auto add_if = [&](bool wanted, std::uint64_t fields) {
    if (wanted) attributes.sample_type |= fields;
  };
  add_if(attributes.sample_regs_user != 0, PERF_SAMPLE_REGS_USER);
  add_if(attributes.sample_regs_intr != 0, PERF_SAMPLE_REGS_INTR);
  add_if(attributes.branch_sample_type != 0, PERF_SAMPLE_BRANCH_STACK);
  add_if(request.address, PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC);
  add_if(request.latency,
         plan.features.weight_struct ? PERF_SAMPLE_WEIGHT_STRUCT : PERF_SAMPLE_WEIGHT);
  add_if(event.reads_group, PERF_SAMPLE_READ);
  add_if(is_tracepoint(event), PERF_SAMPLE_RAW);
}

void set_precision(perf_event_attr& attributes, const SamplingPlan& plan,
                   const PlannedEvent& event) {
  attributes.precise_ip = static_cast<unsigned>(event.precision.level) & 3;
  if (plan.uses_ibs(event) && event.modifiers.names_a_level())
    attributes.config2 |= plan.ibs_filter;
  // While a guest runs, the CPU would write its PEBS records to guest addresses.
  if (plan.uses_pebs(event) && !event.modifiers.guest) attributes.exclude_guest = true;
}

void add_tracking(perf_event_attr& attributes, const SamplingPlan& plan) {
  attributes.mmap = attributes.mmap2 = true;
  attributes.comm = attributes.comm_exec = attributes.task = true;
  attributes.build_id = plan.features.build_ids;
  attributes.mmap_data = plan.request.address || plan.request.call_graph.method == CallGraph::dwarf;
}

}  // namespace

perf_event_attr attributes_of(const SamplingPlan& plan, std::size_t index) {
  const PlannedEvent& event = plan.events[index];
  const SamplingTarget& target = plan.target;
  const bool on_exec =
      event.role == EventRole::tracks ? target.awaits_exec : target.samples_from_exec;
  perf_event_attr attributes = perf_event::attributes_for(
      event.encoding, event.modifiers,
      {.inherit = target.inherit,
       .start = on_exec ? perf_event::Start::on_exec : perf_event::Start::on_request},
      event.leader == index);
  attributes.sample_type = common_fields(plan);
  attributes.read_format = read_format(plan);
  attributes.sample_id_all = true;
  if (event.excludes_guests) attributes.exclude_guest = true;
  attributes.use_clockid = plan.clock != perf_clock;
  if (attributes.use_clockid) attributes.clockid = plan.clock;
  // The kernel wakes us at half a ring anyway, but with this flag it skips a test in each sample.
  attributes.watermark = true;
  // Newer kernels treat a call chain as a request for kernel addresses unless this is set.
  attributes.exclude_callchain_kernel = attributes.exclude_kernel;
  if (index == plan.tracker) add_tracking(attributes, plan);

  if (event.role == EventRole::samples) {
    set_rate(attributes, plan, event);
    set_precision(attributes, plan, event);
    add_fields(attributes, plan, event);
  } else {
    // perf shows each counted group member as a sample of its own, and needs these fields for it.
    attributes.sample_type |= PERF_SAMPLE_PERIOD;
    if (plan.request.call_graph.method != CallGraph::none && event.role == EventRole::counts) {
      attributes.sample_type |= PERF_SAMPLE_CALLCHAIN;
    }
  }
  return attributes;
}

}  // namespace perftally::sampling
