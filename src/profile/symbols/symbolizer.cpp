#include "profile/symbols/symbolizer.hpp"

#include "profile/symbols/site_table.hpp"
#include "profile/symbols/unwinding/stack_walker.hpp"

namespace perftally::profile {
namespace {

/// We have no address space for samples of a guest or a hypervisor.
bool is_foreign(const perfdata::Sample& sample) { return sample.mode() > PERF_RECORD_MISC_USER; }

}  // namespace

class Symbolizer::State {
 public:
  State(const perfdata::Recording& recording, const SymbolOptions& options)
      : images(recording, options.root),
        kernel(recording, options.kallsyms),
        sites(options, images, kernel),
        walker(recording, sites, kernel) {}

  CachedSite& leaf(const perfdata::Sample& sample, const AddressSpace& space) {
    sites.set_time(sample.time_ns);
    // Skid can give a kernel-mode sample a user address, so check the address too.
    const bool in_kernel = sample.mode() != PERF_RECORD_MISC_USER && kernel.holds(sample.ip);
    CachedSite& site = is_foreign(sample) ? sites.unmapped()
                       : in_kernel        ? sites.in_kernel(sample.ip)
                                          : sites.in_process(space, sample.ip);
    ++site.samples;
    return site;
  }

  UserImages images;
  KernelSpace kernel;
  ProcessTable processes;
  SiteTable sites;
  StackWalker walker;
};

Symbolizer::Symbolizer(const perfdata::Recording& recording, const SymbolOptions& options)
    : state_(std::make_unique<State>(recording, options)) {}

Symbolizer::~Symbolizer() = default;

void Symbolizer::on_mapping(const perfdata::Mapping& mapping) {
  const std::uint64_t end = end_of(mapping.start, mapping.length);
  if (is_jitdump_path(mapping.path)) state_->processes.add_jitdump(mapping.pid, mapping.path);
  if (mapping.kernel) {
    state_->kernel.map(mapping);
  } else if (mapping.executable) {
    state_->processes.map(mapping.pid, mapping.start, end, state_->images.mapping_of(mapping));
  } else {
    state_->processes.unmap(mapping.pid, mapping.start, end);
  }
}

void Symbolizer::on_name(const perfdata::ThreadName& name) { state_->processes.rename(name); }
void Symbolizer::on_fork(const perfdata::TaskRecord& task) { state_->processes.fork(task); }
void Symbolizer::on_exit(const perfdata::TaskRecord& task) { state_->processes.exit(task); }

const CodeSite& Symbolizer::site(const perfdata::Sample& sample) {
  return state_->leaf(sample, state_->processes.space(sample.pid));
}

const CodeSite& Symbolizer::site(const perfdata::Sample& sample, std::uint64_t address) {
  if (is_foreign(sample)) return state_->sites.unmapped();
  state_->sites.set_time(sample.time_ns);
  if (state_->kernel.holds(address)) return state_->sites.in_kernel(address);
  return state_->sites.in_process(state_->processes.space(sample.pid), address);
}

std::span<const StackEntry> Symbolizer::stack(const perfdata::Sample& sample) {
  const AddressSpace& space = state_->processes.space(sample.pid);
  return state_->walker.walk(sample, space, state_->leaf(sample, space));
}

bool Symbolizer::stack_is_truncated() const { return state_->walker.was_truncated(); }

const std::string& Symbolizer::thread_name(const perfdata::Sample& sample) {
  return state_->processes.thread_name(sample.tid);
}

const std::string* Symbolizer::process_name(const perfdata::Sample& sample) const {
  return state_->processes.known_name(sample.pid);
}

std::vector<Error> Symbolizer::warnings() const {
  std::vector<Error> all = state_->sites.warnings();
  if (auto truncated = state_->walker.truncation_warning()) all.push_back(std::move(*truncated));
  return all;
}

}  // namespace perftally::profile
