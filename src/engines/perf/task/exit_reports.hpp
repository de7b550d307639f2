// Splits counts by thread exactly, on kernels where inherited counters report as each thread ends.
#pragma once

#include <memory>

#include "engines/perf/task/thread_splitter.hpp"

namespace perftally::perf {

/// Tries `inherit_stat` on a forked child, because many kernels accept that flag and send nothing.
bool kernel_reports_exits(os::Kernel& kernel, const events::Machine& machine);

/// `session` must be opened on `process`, with `report_exits` set and `tied_to` every CPU, and must
/// outlive the splitter. `process` must not have run yet.
Result<std::unique_ptr<ThreadSplitter>> split_by_exit_reports(const Session& session, pid_t process,
                                                              os::Kernel& kernel,
                                                              const events::Machine& machine);

}  // namespace perftally::perf
