# shellcheck shell=bash disable=SC2154 # scripts/bench sets the variables.
# The translator on generated code: Java programs of about a second.

bench_soft_java() {
  local source name command round native ours
  prepare_soft
  javac -d "$scratch/classes" "$root"/bench/java/*.java
  for source in "$root"/bench/java/*.java; do
    name=$(basename "$source" .java) native='' ours=''
    command=("$(command -v java)" -cp "$scratch/classes" "$name")
    for ((round = 0; round < rounds; ++round)); do
      native+=,$(seconds cpu "${command[@]}")
      mv "$scratch"/{output,expected}
      ours+=,$(seconds cpu "${soft[@]}" --save "$scratch/saved" "${command[@]}")
      check_translated "$name"
    done
    row "java $name, CPU seconds" "$(calculate "[${ours#,}] | min")" \
      native "$(calculate "[${native#,}] | min")" ratio 1.8
  done
}
