// `perftally stat` as JSON.
#pragma once

#include "commands/metrics/offline.hpp"
#include "launch/environment/parallel_job.hpp"
#include "results/views/rows.hpp"

namespace perftally::tool {

/// -j: one object a line, with perf's keys and then ours.
std::string json_lines(std::span<const Row> rows, std::optional<double> per);

/// --save: the saved result, format 1.
std::string saved_result(const RunResult& result, const ResultOrigin& origin = {});

/// What `perftally metrics` found, with rows as in a saved result.
std::string as_json(const Evaluation& evaluation);

}  // namespace perftally::tool
