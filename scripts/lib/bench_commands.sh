# shellcheck shell=bash disable=SC2154 # scripts/bench sets the variables.
# The benchmarks of every command, and of every call of the library, on a small and a large input.

# lone_row WHAT OURS: for a figure that has no peer.
lone_row() { columns "$1" "$2" "" "" ""; }

# command_ms RUNS WORDS: the mean CPU time of a command and its children, run in $scratch/commands.
command_ms() {
  (cd "$scratch/commands" && export PATH=$release/bin:$PATH PERFTALLY_CACHE=$PWD/cache &&
    quietly hyperfine --shell=none --warmup 1 --runs "$1" --export-json times.json "$2") ||
    fail "this failed: $2" "see its message above"
  jq '.results[0] | (.user + .system) * 1e4 | round / 10' "$scratch/commands/times.json"
}

# command_row WHAT RUNS OUR_ARGUMENTS [PEER'S_WORDS [LIMIT_OF_THE_RATIO]]
command_row() {
  local ours theirs
  ours=$(command_ms "$2" "perftally $3")
  if (($# < 4)); then
    lone_row "$1, CPU ms" "$ours"
    return
  fi
  theirs=$(command_ms "$2" "$4")
  row "$1, CPU ms" "$ours" "${4%% *}" "$theirs" ${5:+ratio "$5"}
}

# Makes the inputs in the working directory.
make_command_inputs() {
  local seed
  c++ -std=c++20 -O2 -g -fno-omit-frame-pointer "$root/bench/documents.cpp" -o documents
  local record=(perf record --no-buildid-cache -e cpu-clock -c 50000 -g)
  quietly "${record[@]}" -o small.data -- ./documents 0.02
  quietly "${record[@]}" -o large.data -- ./documents 2
  for seed in 1 2; do
    "$root/bench/many_counts" regions 2 "$seed" >"small$seed"
    "$root/bench/many_counts" regions 5000 "$seed" >"large$seed"
  done
  "$root/bench/many_counts" csv-intervals 20000 >intervals
  jq -n '{Events: [range(2000) | {EventName: "EVENT.N\(.)", EventCode: "\(. % 250 + 1)",
    UMask: "\(. / 250 | floor)", BriefDescription: "One of many."}]}' >events.json
}

counting_commands() {
  local events='-e task-clock,page-faults' forks="sh -c 'for i in \$(seq 100); do /bin/true; done'"
  command_row "stat, /bin/true" 20 "stat --engine perf $events /bin/true" \
    "perf stat $events /bin/true" 1
  command_row "  100 processes" 5 "stat --engine perf $events $forks" "perf stat $events $forks"
  command_row "  -r 100" 3 "stat --engine perf -r 100 $events /bin/true" \
    "perf stat -r 100 $events /bin/true"
  command_row "record, /bin/true" 2 "record -o new.data /bin/true" \
    "perf record --no-buildid -o new.data /bin/true" 1
  command_row "  100 processes" 2 "record -g -o new.data $forks" \
    "perf record --no-buildid -g -o new.data $forks"
  [[ $(uname -m) == x86_64 ]] || return 0

  local soft='--engine soft -e instructions'
  command_row "stat --engine soft, /bin/true" 10 "stat $soft /bin/true"
  command_row "  100 processes" 2 "stat $soft $forks"
  command_row "  --by function, /bin/true" 3 "stat $soft --by function /bin/true"
  command_row "run, /bin/true" 10 "run /bin/true"
  command_row "  100 processes" 2 "run $forks"
  command_row "compare, /bin/true with itself" 2 "compare $soft /bin/true /bin/true"
  command_row "  20 runs of each" 2 "compare $soft -r 20 /bin/true /bin/true"
  command_row "selftest" 2 "selftest --engine soft"
}

reading_commands() {
  command_row "report, 400 samples" 3 "report -i small.data" "perf report --stdio -i small.data"
  command_row "  40,000 samples" 2 "report -i large.data" \
    "perf report --stdio -g none --no-inline -i large.data"
  command_row "script, 400 samples" 3 "script --no-inline -i small.data" \
    "perf script --no-inline -i small.data"
  command_row "  40,000 samples" 2 "script --no-inline -i large.data" \
    "perf script --no-inline -i large.data" 1
  # jq only parses the same files.
  command_row "compare, 2 regions" 10 "compare small1 small2" "jq empty small1 small2" 1
  command_row "  5,000 regions" 3 "compare large1 large2" "jq empty large1 large2"
  command_row "merge, 2 regions" 10 "merge small1 small2" "jq empty small1 small2" 1
  command_row "  5,000 regions" 3 "merge large1 large2" "jq empty large1 large2"
  command_row "metrics, 2 regions" 10 "metrics small1" "jq empty small1" 1
  command_row "  5,000 regions" 3 "metrics large1" "jq empty large1"
  command_row "  20,000 intervals of perf's CSV" 3 "metrics intervals"
}

describing_commands() {
  command_row "list" 10 list "perf list" 1
  command_row "  with a table of 2,000 events" 5 "list --event-dir events.json"
  command_row "plan, 2 events" 10 "plan -e instructions,cycles"
  command_row "  200 events of that table" 5 \
    "plan --event-dir events.json -e $(seq -f EVENT.N%g -s , 200)"
  command_row "doctor" 5 doctor
}

bench_commands() {
  configure_release
  quietly build "$release" perftally_cli
  mkdir "$scratch/commands"
  (cd "$scratch/commands" && make_command_inputs)
  counting_commands
  reading_commands
  describing_commands
}

# What counts whole CPUs needs privilege, so it runs in the lab.
bench_wide() {
  local what ours theirs
  "$root/scripts/lab" --add "$root/bench/system_wide_costs" -- ./system_wide_costs \
    >"$scratch/figures"
  while IFS=$'\t' read -r what ours theirs; do
    if [[ -n $theirs ]]; then row "$what" "$ours" perf "$theirs"; else lone_row "$what" "$ours"; fi
  done <"$scratch/figures"
}

bench_calls() {
  configure_release
  quietly build "$release" perftally perftally_sampler
  c++ -std=c++20 -O2 -pthread -I"$root/include" "$root/bench/call_costs.cpp" -o "$scratch/calls" \
    -L"$release/lib" -Wl,-rpath,"$release/lib" -lperftally -lperftally-sampler
  local size name ns
  local -A of
  for size in small large; do
    "$scratch/calls" "$size" "$scratch" >"$scratch/figures"
    while IFS=$'\t' read -r name ns; do
      of[$name]=$ns
      case $name in
        bare*) ;;
        Counters::open* | perftally_open*) row "$name, $size, ns" "$ns" bare "${of[bare open]}" ;;
        "  with a metric") row "$name" "$ns" without "${of[Counters::open and closing]}" ratio 10 ;;
        "start and stop" | perftally_start* | *measure)
          row "$name, $size, ns" "$ns" bare "${of[bare pair]}" ;;
        *) lone_row "$name, $size, ns" "$ns" ;;
      esac
    done <"$scratch/figures"
  done
}
