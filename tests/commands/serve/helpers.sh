# shellcheck shell=dash disable=SC2034 # The tests use the variables.
# For the exporter's tests, on the host and in the lab's guests.

children=
trap 'kill $children 2>/dev/null || true; wait' EXIT

# eventually COMMAND...: repeats it until it succeeds, for two minutes at least.
eventually() {
  local tries=1200
  until "$@"; do
    tries=$((tries - 1))
    [ $tries -gt 0 ] || { echo "never came true: $*" >&2; exit 1; }
    sleep 0.1
  done
}

# has_announced PID TEXT FILE: ends the script if the process has died instead.
has_announced() {
  kill -0 "$1" || { cat "$3" >&2; exit 1; }
  grep -qs "$2" "$3"
}

# start_serve TOOL FLAG...: sets $serve to its pid, $url and $port.
start_serve() {
  local tool="$1"
  shift
  rm -f announced
  "$tool" serve --listen 127.0.0.1:0 "$@" >announced &
  serve=$! children="$children $!"
  eventually has_announced $serve /metrics announced
  url=$(sed 's/^Serving //' announced)
  port=${url##*:} port=${port%/*}
}

# start_prometheus PORT...: it scrapes those ports of loopback, as jobs 1, 2 and so on. Sets $api.
start_prometheus() {
  local job=0 target
  {
    echo 'global: {scrape_interval: 1s}'
    echo 'scrape_configs:'
    for target; do
      job=$((job + 1))
      echo "- {job_name: '$job', static_configs: [{targets: ['127.0.0.1:$target']}]}"
    done
  } >prometheus.yml
  prometheus --config.file=prometheus.yml --storage.tsdb.path=data \
    --web.listen-address=127.0.0.1:0 2>prometheus.log &
  children="$children $!"
  eventually has_announced $! 'is ready to receive' prometheus.log
  eventually has_announced $! '"Listening on"' prometheus.log # They come in either order.
  api=$(sed -n 's|.*"Listening on" address=|http://|p' prometheus.log)
}

resident_kib() { awk '/^VmRSS/ { print $2 }' "/proc/$serve/status"; }
descriptors() { set -- "/proc/$serve/fd"/*; echo $#; }
