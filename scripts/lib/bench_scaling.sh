# shellcheck shell=bash disable=SC2154 # scripts/bench sets the variables.
# The benchmark of how `compare`, `merge` and `metrics` grow with their input.

# scaling_cost COMMAND...: the least CPU time of five runs in ms, and their peak memory in MiB.
scaling_cost() {
  local TIMEFORMAT='%3U %3S' times
  times=$(for _ in {1..5}; do { time "$@" >/dev/null 2>&1; } 2>&1; done)
  jq -s '[_nwise(2) | add * 1000 | round] | min' <<<"$times"
  report_cost 1 "$@" | cut -f 2
}

# scaling_rows COMMAND KIND COUNT: on the files in $scratch/small and $scratch/large.
scaling_rows() {
  local command=("$release/bin/perftally" "$1" a) small large status=0
  [[ $1 == metrics ]] || command+=(b)
  [[ $1 != merge ]] || command+=(--save sum)
  mapfile -t small < <(cd "$scratch/small" && scaling_cost "${command[@]}")
  mapfile -t large < <(cd "$scratch/large" && scaling_cost "${command[@]}")
  row "$1, $3 $2, CPU ms" "${large[0]}" "a tenth" "${small[0]}" ratio 13
  row "  peak MiB" "${large[1]}" "a tenth" "${small[1]}" ratio 13
  (cd "$scratch/large" && ulimit -v 300000 && "${command[@]}") >/dev/null 2>&1 || status=$?
  row "  exit status under ulimit -v 300000" "$status" refusal 2 value 2
}

bench_scaling() {
  configure_release
  quietly build "$release" perftally_cli
  mkdir "$scratch/small" "$scratch/large"
  local input kind count seed command
  for input in regions:20000 modules:5000 functions:200000 events:100000 csv-events:100000 \
    csv-intervals:100000; do
    kind=${input%:*} count=${input#*:}
    for seed in 1:a 2:b; do
      "$root/bench/many_counts" "$kind" $((count / 10)) "${seed%:*}" >"$scratch/small/${seed#*:}"
      "$root/bench/many_counts" "$kind" "$count" "${seed%:*}" >"$scratch/large/${seed#*:}"
    done
    for command in compare merge metrics; do
      [[ $kind == csv-* && $command != metrics ]] || scaling_rows "$command" "$kind" "$count"
    done
  done
}
