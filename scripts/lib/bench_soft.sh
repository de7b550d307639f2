# shellcheck shell=bash disable=SC2154 # scripts/bench sets the variables.
# The benchmarks of the translator.

cachegrind=(valgrind -q --tool=cachegrind --cache-sim=no --branch-sim=no --trace-children=yes
  --cachegrind-out-file=/dev/null)

# Sets `soft` and `clean`, which go before a command, and `names` and `command_of`.
prepare_soft() {
  [[ ! -v soft ]] || return 0
  local name command
  configure_release
  quietly build "$release" perftally_cli
  for name in peak_memory threads; do
    c++ -std=c++20 -O2 -pthread "$root/bench/$name.cpp" -o "$scratch/$name"
  done
  soft=("$release/bin/perftally" stat --engine soft -o /dev/null
    -e 'instructions,branches,conditional-branches,loads,stores,atomics')
  read -ra clean <<<"env -i $("$workloads" env)"

  "$workloads" prepare "$scratch/inputs"
  names=()
  declare -gA command_of
  while IFS=$'\t' read -r name command; do
    [[ $name != true ]] || continue
    names+=("$name")
    command_of[$name]=$command
  done < <("$workloads" list "$scratch/inputs")
}

# calculate JQ_EXPRESSION: to three decimals.
calculate() { jq -n "($1) * 1000 | round / 1000"; }

# seconds cpu|wall COMMAND...: the output goes to $scratch/output. CPU time is user and system.
seconds() {
  local TIMEFORMAT=%3R sum
  [[ $1 == wall ]] || TIMEFORMAT='%3U + %3S'
  sum=$({ time "${clean[@]}" "${@:2}" </dev/null >"$scratch/output" 2>"$scratch/log"; } 2>&1) || {
    cat "$scratch/log" >&2
    fail "this failed: ${*:2}" "see its message above"
  }
  calculate "$sum"
}

# A time means nothing unless the translated run did the work, and counted all of it.
check_translated() {
  cmp -s "$scratch"/{output,expected} ||
    fail "$1 has another output when translated" "run scripts/test host"
  check_counts "$1"
}

check_counts() {
  jq -e 'all(.counts[]; (.status | IN("exact", "modelled")) and .flags == [])' \
    "$scratch/saved" >/dev/null ||
    fail "$1 was not counted exactly and in full" "run scripts/test host"
}

# least_times NAME COMMAND...: sets `native` and `ours` to the least CPU seconds of the rounds.
least_times() {
  local round
  native='' ours=''
  for ((round = 0; round < rounds; ++round)); do
    native+=,$(seconds cpu "${@:2}")
    mv "$scratch"/{output,expected}
    ours+=,$(seconds cpu "${soft[@]}" --save "$scratch/saved" "${@:2}")
    check_translated "$1"
  done
  native=$(calculate "[${native#,}] | min") ours=$(calculate "[${ours#,}] | min")
}

# time_workload NAME: adds to the lists in `ratios`.
time_workload() {
  local command native ours peer words theirs
  read -ra command <<<"${command_of[$1]}"
  least_times "$1" "${command[@]}"
  row "$1, CPU seconds" "$ours" native "$native" ratio 1.7
  ratios[soft]+=",$ours / $native"
  for peer in "${peers[@]}"; do
    read -ra words <<<"${peer#*=}"
    theirs=$(seconds cpu "${words[@]}" "${command[@]}")
    row "  over native" "$(calculate "$ours / $native")" "${peer%%=*}" \
      "$(calculate "$theirs / $native")"
    ratios[$peer]+=",$theirs / $native"
  done
}

geometric_mean() { calculate "[${1#,}] | map(log) | add / length | exp"; }

bench_soft_time() {
  local name peer mean peers=("${peers[@]}")
  local -A ratios
  prepare_soft
  local clean=("${clean[@]}" "PERFTALLY_CACHE=$scratch/cache")
  ! $with_cachegrind || peers+=("Cachegrind=${cachegrind[*]}")
  for name in "${names[@]}"; do time_workload "$name"; done
  mean=$(geometric_mean "${ratios[soft]}")
  row "CPU time over native, geometric mean" "$mean" native 1 ratio 1.3
  for peer in "${peers[@]}"; do
    row "" "$mean" "${peer%%=*}" "$(geometric_mean "${ratios[$peer]}")"
  done
}

# The times include the tool's, which reads the symbols.
bench_soft_functions() {
  local name command round whole split all=''
  prepare_soft
  for name in "${names[@]}"; do
    read -ra command <<<"${command_of[$name]}"
    whole='' split=''
    for ((round = 0; round < rounds; ++round)); do
      whole+=,$(seconds cpu "${soft[@]}" --save "$scratch/saved" "${command[@]}")
      mv "$scratch"/{output,expected}
      split+=,$(seconds cpu "${soft[@]}" --by function --save "$scratch/saved" "${command[@]}")
      check_translated "$name"
    done
    whole=$(calculate "[${whole#,}] | min") split=$(calculate "[${split#,}] | min")
    row "$name --by function, CPU seconds" "$split" without "$whole" ratio 1.25
    all+=",$split / $whole"
  done
  row "  geometric mean" "$(geometric_mean "$all")" without 1 ratio 1.25
}

# agreement_row EVENT COLUMN: beside the sum of Cachegrind's misses of reads and of writes.
agreement_row() {
  local ours theirs
  ours=$(jq ".counts[] | select(.event == \"$1\").value" "$scratch/saved")
  theirs=$(awk -v read="$2" '/^summary:/ { print $read + $(read + 3) }' "$scratch/cachegrind")
  row "  $1, % from Cachegrind's" "$(calculate "($ours / $theirs - 1) * 100 | fabs")" \
    of "$theirs" value 5
}

bench_soft_models() {
  local name command round native ours theirs over_native='' over_theirs=''
  local models=(-e 'l1d-misses,llc-misses,dtlb-misses,branch-misses')
  local simulation=(--cache-sim=yes --branch-sim=yes '--I1=32768,8,64' '--D1=32768,8,64'
    '--LL=8388608,16,64' --cachegrind-out-file="$scratch/cachegrind")
  prepare_soft
  for name in "${names[@]}"; do
    read -ra command <<<"${command_of[$name]}"
    native='' ours=''
    for ((round = 0; round < rounds; ++round)); do
      native+=,$(seconds cpu "${command[@]}")
      mv "$scratch"/{output,expected}
      ours+=,$(seconds cpu "${soft[@]}" "${models[@]}" --save "$scratch/saved" "${command[@]}")
      check_translated "$name"
    done
    # Cachegrind runs once, so the least of our times would flatter us.
    native=$(calculate "[${native#,}] | min")
    ours=$(calculate "[${ours#,}] | sort | .[length / 2 | floor]")
    row "$name with all models, CPU seconds" "$ours" native "$native"
    over_native+=",$ours / $native"
    $with_cachegrind || continue
    theirs=$(seconds cpu "${cachegrind[@]}" "${simulation[@]}" "${command[@]}")
    row "" "$ours" Cachegrind "$theirs"
    over_theirs+=",$ours / $theirs"
    [[ $name == @(gzip|xz|sqlite) ]] || continue
    agreement_row l1d-misses 6
    agreement_row llc-misses 7
  done
  row "with all models, geometric mean" "$(geometric_mean "$over_native")" native 1
  ! $with_cachegrind || row "" "$(geometric_mean "$over_theirs")" Cachegrind 1 ratio 0.1
}

# median_ms RUNS COMMAND...
median_ms() {
  local words=("${@:2}")
  quietly "${clean[@]}" "$(command -v hyperfine)" --shell=none --warmup 2 --runs "$1" \
    --export-json "$scratch/start" "${words[*]@Q}" || fail "this failed: ${*:2}" "see above"
  calculate "$(jq '.results[0].median' "$scratch/start") * 1000"
}

bench_soft_start() {
  local ours theirs peer words
  prepare_soft
  ours=$(median_ms 200 "${soft[@]}" /bin/true)
  theirs=$(median_ms 200 /bin/true)
  row "/bin/true, ms" "$ours" native "$theirs"
  for peer in "${peers[@]}"; do
    read -ra words <<<"${peer#*=}"
    theirs=$(median_ms 10 "${words[@]}" /bin/true)
    row "" "$ours" "${peer%%=*}" "$theirs"
  done
  $with_cachegrind || return 0
  theirs=$(median_ms 10 "${cachegrind[@]}" /bin/true)
  row "" "$ours" Cachegrind "$theirs" ratio 0.0666
}

# Two cores may be two halves of one, so the same slowdown of native threads is the peer.
bench_soft_threads() {
  local round threads native=() ours=()
  prepare_soft
  for ((round = 0; round < rounds; ++round)); do
    for threads in 1 2; do
      native[threads]+=,$(seconds wall "$scratch/threads" 1 "$threads" 200000000)
      ours[threads]+=,$(seconds wall "${soft[@]}" "$scratch/threads" 1 "$threads" 200000000)
    done
  done
  row "wall time of two busy threads over one" \
    "$(calculate "([${ours[2]#,}] | min) / ([${ours[1]#,}] | min)")" \
    native "$(calculate "([${native[2]#,}] | min) / ([${native[1]#,}] | min)")" ratio 1.15
}

# mebibytes COMMAND...
mebibytes() { "${clean[@]}" "$scratch/peak_memory" "$@" || fail "this failed: $*" "see above"; }

# growth_row WHAT FEW MANY COMMAND...: the command takes FEW or MANY in place of the word N.
growth_row() {
  local command=("${@:4}") few many
  few=$(mebibytes "${soft[@]}" "${command[@]/#N/$2}")
  many=$(mebibytes "${soft[@]}" "${command[@]/#N/$3}")
  row "$1" "$(calculate "$many - $few")" from "$few" value 4
}

bench_soft_memory() {
  local name command native ours what
  prepare_soft
  local clean=("${clean[@]}" "PERFTALLY_CACHE=$scratch/memory-cache")
  for name in "${names[@]}"; do
    read -ra command <<<"${command_of[$name]}"
    native=$(mebibytes "${command[@]}")
    for what in "$name, peak MiB more than native" "  after that run"; do
      ours=$(mebibytes "${soft[@]}" "${command[@]}")
      row "$what" "$(calculate "$ours - $native")" native "$native" value 54
    done
  done
  growth_row "MiB of growth with ten times the run time" 100000000 1000000000 \
    "$scratch/threads" 1 2 N
  growth_row "  from 2,000 ended threads to 40,000" 1000 20000 "$scratch/threads" N 2 100
  # shellcheck disable=SC2016 # For the inner shell.
  growth_row "  from 100 ended processes to 1,000" 100 1000 \
    sh -c 'for i in $(seq "$0"); do /bin/true; done' N
}
